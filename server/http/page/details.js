/** The panel for the chosen job: its facts, and why it waits. */

import { html, note, show, throttled } from "./dom.js";
import { counted, duration, ending, moment, number, problem } from "./format.js";
import { TONES } from "./rows.js";
import { badge, progress } from "./table.js";

/** @import {SlurmStatus} from "./slurm-status.js" */
/** @import {Row, Tally} from "./rows.js" */

/** @param {Row} row */
function facts({ job, tally }) {
  const pairs = [
    ["Result", job.message || (job.final && !tally && ending(job))],
    ["Owner", job.user],
    ["Account", job.account],
    ["Partition", job.partition],
    ["Nodes", job.nodes],
    ["Submitted", job.submit_time && moment(job.submit_time)],
    ["Started", job.start_time && moment(job.start_time)],
    ["Ended", job.end_time && moment(job.end_time)],
    [
      "Time limit",
      job.time_limit_minutes && duration(job.time_limit_minutes * 60).replace(" 0s", ""),
    ],
    ["Requeued", job.restarts && counted(job.restarts, "time")],
    ["Flags", job.flags?.join(", ")],
  ];
  const items = pairs
    .filter(([, value]) => value)
    .map(([name, value]) =>
      html("div", {}, html("dt", {}, String(name)), html("dd", {}, String(value))),
    );
  return html("dl", { class: "facts" }, ...items);
}

/** @param {Tally} tally */
function legend(tally) {
  const keys = TONES.filter((name) => tally[name] > 0).map((name) =>
    html("span", { class: `key ${name}` }, `${number(tally[name])} ${name}`),
  );
  return html("p", { class: "legend" }, ...keys);
}

/** @param {any} evidence */
function evidenceLine({ name, scope, unit, needed, available, limit }) {
  const amount = (/** @type {number} */ value) => `${number(value)} ${unit}`.trim();
  const text = `needs ${amount(needed)}; ${number(available)} of ${amount(limit)} free`;
  return html("li", {}, `${scope ? `${name} in ${scope}` : name}: ${text}`);
}

/** @param {any} finding */
function findingBlock({ text, evidence, advice }) {
  return html(
    "div",
    { class: "finding" },
    html("p", {}, text),
    evidence.length > 0 && html("ul", {}, ...evidence.map(evidenceLine)),
    advice && html("p", { class: "advice" }, advice),
  );
}

/** @param {any} why */
function explanation(why) {
  const remarks = [
    why.estimated_start_time && `Slurm expects it to start at ${moment(why.estimated_start_time)}.`,
    why.jobs_ahead && `${counted(why.jobs_ahead, "job")} ahead of it.`,
    ...why.scheduler_notes.map((/** @type {any} */ setting) => setting.text),
    ...why.caveats,
  ];
  return html(
    "div",
    { class: `why ${why.never_starts ? "failed" : "pending"}` },
    html("h3", {}, why.never_starts ? "Why it cannot start" : "Why it waits"),
    ...why.findings.map(findingBlock),
    ...remarks.filter(Boolean).map(note),
  );
}

/** @param {Row} row */
function waits({ job, tally }) {
  return tally ? tally.pending > 0 : job.state === "PENDING";
}

export class Details {
  #client;
  #element;
  /** @type {Row | undefined} */
  #row;
  /** @type {HTMLElement | undefined} */
  #why;
  #look = "";

  /** @param {SlurmStatus} client @param {HTMLElement} element */
  constructor(client, element) {
    this.#client = client;
    this.#element = element;
  }

  /** @param {Row | undefined} row */
  show(row) {
    const look = JSON.stringify(row?.job ?? null);
    if (look === this.#look) return;
    if (row?.key !== this.#row?.key) this.#why = undefined;
    this.#look = look;
    this.#row = row;
    this.#draw();
    this.explain();
  }

  explain = throttled(400, async () => {
    const row = this.#row;
    if (!row || !waits(row)) return;
    const id = row.job.kind === "ARRAY_RANGE" ? String(row.job.parent_id) : row.job.id;
    const why = await this.#client
      .query("why", { id })
      .then(explanation, (error) => note(`No explanation now. ${problem(error)}`));
    if (this.#row?.key !== row.key || why.isEqualNode(this.#why ?? null)) return;
    this.#why = why;
    this.#draw();
  });

  #draw() {
    const row = this.#row;
    if (!row) {
      show(this.#element, html("h2", {}, "Details"), note("Choose a job to see why it waits."));
      return;
    }
    const title = html("h2", {}, html("bdi", {}, row.job.name), html("small", {}, row.job.id));
    show(
      this.#element,
      html("header", {}, title, badge(row.job)),
      row.tally && html("div", {}, progress(row.tally), legend(row.tally)),
      waits(row) && (this.#why ?? note("Finding out why it waits…")),
      facts(row),
    );
  }
}
