/** The table of what pending jobs want. */

import { html, note } from "./dom.js";
import { number } from "./format.js";

/** @param {any} partition */
function partitionRow({ partition, jobs_wanting_capacity, jobs_blocked, nodes_needed, blocked }) {
  const causes = blocked.map((/** @type {any} */ { why, jobs }) => `${why}: ${number(jobs)}`);
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, partition),
    html("td", {}, number(jobs_wanting_capacity)),
    html("td", { title: causes.join(", ").replaceAll("_", " ") }, number(jobs_blocked)),
    html("td", {}, number(nodes_needed)),
  );
}

/** @param {any} response A GetDemandResponse. */
export function demandView({ demand }) {
  const busy = demand.partitions.filter(
    (/** @type {any} */ one) => one.jobs_wanting_capacity + one.jobs_blocked > 0,
  );
  const heads = [
    ["Partition", ""],
    ["Need room", "Jobs that wait only for capacity"],
    ["Blocked", "Jobs that more nodes would not start"],
    ["Nodes short", "Nodes to add to start every job that needs room"],
  ].map(([text, title]) => html("th", { scope: "col", title }, text));
  return [
    busy.length === 0
      ? note("No job is waiting.")
      : html(
          "table",
          {},
          html("thead", {}, html("tr", {}, ...heads)),
          html("tbody", {}, ...busy.map(partitionRow)),
        ),
    demand.partial && note("Only jobs that you may see are counted."),
  ];
}
