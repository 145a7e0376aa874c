/** The job table. Only the rows in sight exist as elements, so its size does not matter. */

import { html, show } from "./dom.js";
import { elapsed, ending, number, stateLabel, stateTone } from "./format.js";
import { TONES, total } from "./rows.js";

/** @import {Job} from "./slurm-status.js" */
/** @import {Row, Tally} from "./rows.js" */

const SPARE_ROWS = 6;

/** @param {Job} job */
export function badge(job) {
  return html("span", { class: `badge ${stateTone(job)}` }, stateLabel(job));
}

/** @param {Tally} tally */
export function progress(tally) {
  const parts = TONES.filter((name) => tally[name] > 0).map((name) => {
    const part = html("i", { class: name });
    part.style.flexGrow = String(tally[name]);
    return part;
  });
  const done = tally.completed + tally.failed + tally.cancelled;
  return html(
    "span",
    { class: "progress" },
    html("span", { class: "bar", "aria-hidden": "true" }, ...parts),
    `${number(done)} of ${number(total(tally))} done`,
  );
}

/** @param {Row} row */
function detail({ job, tally }) {
  if (tally) return progress(tally);
  if (job.state === "PENDING") return job.reason;
  return (job.final && ending(job)) || job.nodes;
}

export class JobTable {
  /** @type {Row[]} */
  #rows = [];
  /** @type {Map<string, {element: HTMLElement, look: string}>} */
  #drawn = new Map();
  #grid;
  #body;
  #listener;
  selectedKey = "";
  showsUsers = false;

  /**
   * @param {HTMLElement} grid The element that scrolls. @param {HTMLElement} body
   * @param {{select: (row: Row) => void, activate: () => void, toggle: (row: Row) => void}} listener
   */
  constructor(grid, body, listener) {
    this.#grid = grid;
    this.#body = body;
    this.#listener = listener;
    grid.addEventListener("scroll", () => this.draw(), { passive: true });
    grid.addEventListener("keydown", (event) => this.#press(event));
    body.addEventListener("click", (event) => this.#click(event));
    new ResizeObserver(() => this.draw()).observe(grid);
  }

  get selected() {
    return this.#rows.find((row) => row.key === this.selectedKey);
  }

  get #rowHeight() {
    return Number.parseFloat(getComputedStyle(this.#grid).getPropertyValue("--row-height"));
  }

  /** @param {Row[]} rows */
  setRows(rows) {
    // Jobs arrive at the top. Someone who has scrolled down keeps their place.
    const height = this.#rowHeight;
    const top = this.#grid.scrollTop;
    const before = Math.floor(top / height);
    const after = top > 0 ? rows.findIndex((row) => row.key === this.#rows[before]?.key) : -1;
    this.#rows = rows;
    this.#body.style.height = `${rows.length * height}px`;
    if (after >= 0 && after !== before) this.#grid.scrollTop = top + (after - before) * height;
    this.#grid.setAttribute("aria-rowcount", String(rows.length + 1));
    this.draw();
  }

  draw() {
    const height = this.#rowHeight;
    this.#body.style.height = `${this.#rows.length * height}px`;
    const first = Math.max(0, Math.floor(this.#grid.scrollTop / height) - SPARE_ROWS);
    const count = Math.ceil(this.#grid.clientHeight / height) + 2 * SPARE_ROWS;
    const previous = this.#drawn;
    this.#drawn = new Map();
    this.#grid.removeAttribute("aria-activedescendant");
    const elements = this.#rows.slice(first, first + count).map((row, i) => {
      const element = this.#rowElement(row, previous.get(row.key));
      element.style.top = `${(first + i) * height}px`;
      element.ariaRowIndex = String(first + i + 2);
      element.ariaSelected = String(row.key === this.selectedKey);
      if (row.key === this.selectedKey)
        this.#grid.setAttribute("aria-activedescendant", element.id);
      return element;
    });
    const children = this.#body.children;
    if (elements.length !== children.length || elements.some((one, i) => one !== children[i])) {
      show(this.#body, ...elements);
    }
  }

  /**
   * An element is kept while its row looks the same, so that a click or a selection survives.
   * @param {Row} row @param {{element: HTMLElement, look: string}} [drawn]
   */
  #rowElement(row, drawn) {
    const look = JSON.stringify([row, this.showsUsers]);
    const element = drawn?.look === look ? drawn.element : this.#build(row);
    this.#drawn.set(row.key, { element, look });
    const time = /** @type {Element} */ (element.lastElementChild);
    const text = elapsed(row.job, Date.now() / 1000);
    if (time.textContent !== text) time.textContent = text;
    return element;
  }

  /** @param {Row} row */
  #build(row) {
    const { job } = row;
    /** @param {string} name @param {import("./dom.js").Child[]} children */
    const cell = (name, ...children) =>
      html("span", { role: "gridcell", class: name }, ...children);
    const element = html(
      "div",
      { role: "row", class: "row", id: `row-${row.key}`, "data-key": row.key },
      cell("id", html("span", { class: "twisty", "aria-hidden": "true" }), job.id),
      cell("name", html("bdi", {}, job.name), this.showsUsers && html("small", {}, job.user)),
      cell("state", badge(job)),
      cell("detail", detail(row)),
      cell("partition", job.partition),
      cell("time"),
    );
    element.setAttribute("aria-level", row.nested ? "2" : "1");
    if (row.tally) element.ariaExpanded = String(row.open);
    return element;
  }

  /** @param {number} index */
  #select(index) {
    const at = Math.max(0, Math.min(this.#rows.length - 1, index));
    const row = this.#rows[at];
    if (!row) return;
    const height = this.#rowHeight;
    const lowest = this.#body.offsetTop + (at + 1) * height - this.#grid.clientHeight;
    this.#grid.scrollTop = Math.min(at * height, Math.max(this.#grid.scrollTop, lowest));
    this.selectedKey = row.key;
    this.draw();
    this.#listener.select(row);
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const target = /** @type {Element} */ (event.target);
    const key = target.closest(".row")?.getAttribute("data-key");
    const index = this.#rows.findIndex((row) => row.key === key);
    if (index < 0) return;
    this.#select(index);
    if (this.#rows[index].tally && target.closest(".id")) this.#listener.toggle(this.#rows[index]);
    else this.#listener.activate();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const at = this.#rows.findIndex((row) => row.key === this.selectedKey);
    const row = this.#rows[at];
    const page = Math.floor(this.#grid.clientHeight / this.#rowHeight) - 1;
    /** @type {Record<string, number>} */
    const moves = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      PageDown: at + page,
      PageUp: at - page,
      Home: 0,
      End: this.#rows.length - 1,
    };
    if (event.key in moves) this.#select(moves[event.key]);
    else if (event.key === "Enter" && row) this.#listener.activate();
    else if (row?.tally && [" ", row.open ? "ArrowLeft" : "ArrowRight"].includes(event.key)) {
      this.#listener.toggle(row);
    } else return;
    event.preventDefault();
  }
}
