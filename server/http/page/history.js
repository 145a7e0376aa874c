/** The chart of running and pending jobs over time. */

import { html, note, svg } from "./dom.js";
import { duration, moment, number } from "./format.js";

/**
 * @typedef {object} Point
 * @property {number} time
 * @property {boolean} covered
 * @property {number} running
 * @property {number} pending
 * @property {number} not_eligible
 * @property {number} suspended
 */

const [WIDTH, HEIGHT] = [380, 132];
const [LEFT, TOP, BOTTOM] = [38, 8, 20];

/** @param {Point} point */
function waiting(point) {
  return point.pending + point.not_eligible + point.suspended;
}

/** A round number, at least `peak`, whose half is whole. @param {number} peak */
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= peak) ?? 10);
}

/** @param {Point[]} points @param {number} step */
function chart(points, step) {
  const peak = Math.max(...points.map((point) => point.running + waiting(point)));
  const top = ceiling(peak);
  const pitch = (WIDTH - LEFT) / points.length;
  const y = (/** @type {number} */ jobs) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - jobs / top);
  const compact = new Intl.NumberFormat(undefined, { notation: "compact" });

  const grid = [0, top / 2, top].flatMap((jobs) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(jobs), y2: y(jobs) }),
    svg("text", { x: LEFT - 8, y: y(jobs) + 4, "text-anchor": "end" }, compact.format(jobs)),
  ]);
  const columns = points.map((point, i) => {
    /** @param {string} name @param {number} from @param {number} to */
    const block = (name, from, to) => {
      const place = { x: LEFT + i * pitch, y: y(to), width: pitch * 0.8, height: y(from) - y(to) };
      return svg("rect", { class: name, ...place });
    };
    const counts = `${number(point.running)} running, ${number(waiting(point))} pending`;
    return svg(
      "g",
      {},
      svg("title", {}, `${moment(point.time)}: ${point.covered ? counts : "not recorded"}`),
      block(point.covered ? "blank" : "gap", 0, top),
      block("running", 0, point.running),
      block("pending", point.running, point.running + waiting(point)),
    );
  });
  const [first, last] = [points[0].time, points[points.length - 1].time];
  const label = `Jobs every ${duration(step)} since ${moment(first)}: at most ${number(peak)}`;
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    ...grid,
    ...columns,
    svg("text", { x: LEFT, y: HEIGHT - 3 }, moment(first)),
    svg("text", { x: WIDTH, y: HEIGHT - 3, "text-anchor": "end" }, moment(last)),
  );
}

/** @param {any} history A GetHistoryResponse with one series. */
export function historyView({ series, coverage, step_seconds }) {
  /** @type {Point[]} */
  const points = series[0]?.points ?? [];
  const { waits } = series[0] ?? {};
  const remark = coverage?.problem
    ? `History is not advancing: ${coverage.problem}`
    : coverage?.filling && `Reading older history: ${coverage.filled_percent}% done.`;
  if (!points.some((point) => point.covered)) {
    return [note(remark || "Nothing is recorded for this period yet.")];
  }
  /** @param {string} name @param {string} text */
  const key = (name, text) => html("span", { class: `key ${name}` }, text);
  const legend = html(
    "p",
    { class: "legend" },
    key("running", "Running"),
    key("pending", "Pending"),
    points.some((point) => !point.covered) && key("gap", "Not recorded"),
    waits?.started > 0 && html("span", {}, `Median wait ${duration(waits.p50_seconds)}`),
  );
  return [chart(points, step_seconds), legend, remark && note(remark)];
}
