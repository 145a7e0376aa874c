/** The page: signs in, follows the jobs, and ties the panels together. */

import { showStatus } from "./banner.js";
import { demandView } from "./demand.js";
import { Details } from "./details.js";
import { byId, control, html, note, show, throttled } from "./dom.js";
import { number, problem } from "./format.js";
import { historyView } from "./history.js";
import { buildRows, tallyOf, total } from "./rows.js";
import { SlurmStatus } from "./slurm-status.js";
import { JobTable } from "./table.js";

/** @import {Job, JobWatch, WatchStatus} from "./slurm-status.js" */

const TOKEN_KEY = "slurm-status-token";
const PANEL_REFRESH_MS = 60_000;
/** A query that reaches the present waits for the journal to catch up. */
const HISTORY_LAG_SECONDS = 15;

/** Moves a sign-in link's token out of the address bar, and so out of copied links. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  sessionStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

takeToken();
const client = new SlurmStatus({ token: sessionStorage.getItem(TOKEN_KEY) ?? "" });
const tiles = [...byId("tiles").querySelectorAll("button")];
const details = new Details(client, byId("details"));
/** @type {Map<number, Job>} */
const summaries = new Map();
/** Arrays whose summaries are out of date. @type {Set<number>} */
const outdated = new Set();
/** @type {Set<string>} */
const open = new Set();
/** @type {JobWatch} */
let watch;
let chosenTone = "";
let statusReceived = 0;
let panelsLoaded = 0;

const table = new JobTable(byId("jobs"), byId("rows"), {
  select: (row) => details.show(row),
  activate: () => byId("details").scrollIntoView({ block: "nearest" }),
  toggle: (row) => {
    if (!open.delete(row.key)) open.add(row.key);
    draw();
  },
});

function mine() {
  return control("scope").value === "mine";
}

function drawTiles() {
  const tally = tallyOf(watch.jobs.values());
  for (const tile of tiles) {
    const count = tile.value ? tally[tile.value] : total(tally);
    tile.ariaPressed = String(tile.value === chosenTone);
    show(/** @type {Element} */ (tile.querySelector("b")), number(count));
  }
  document.title = `${number(tally.running)} running, ${number(tally.pending)} pending · Slurm`;
}

/** @param {Job[]} jobs */
function offerPartitions(jobs) {
  const select = /** @type {HTMLSelectElement} */ (byId("partition"));
  const lists = new Set(jobs.map((job) => job.partition ?? ""));
  for (const name of new Set([...lists].flatMap((list) => list.split(",")))) {
    const next = [...select.options].find((option) => option.value >= name);
    if (next?.value === name) continue;
    select.insertBefore(html("option", { value: name }, name), next ?? null);
  }
}

function emptyText() {
  if (watch.jobs.size > 0) return "No job matches these filters.";
  if (watch.status.phase === "live") return "No jobs. Submit one and it appears here.";
  return "Waiting for the list of jobs…";
}

function draw() {
  const [text, partition] = [control("search").value, control("partition").value];
  const rows = buildRows(watch.jobs.values(), summaries, open, {
    text,
    partition,
    tone: chosenTone,
  });
  table.setRows(rows);
  details.show(table.selected);
  drawTiles();
  byId("empty").textContent = rows.length > 0 ? "" : emptyText();
}

const drawSoon = throttled(150, draw);

const loadSummaries = throttled(500, async () => {
  const ids = [...outdated];
  outdated.clear();
  const results = await client.jobs(ids.map(String)).catch(() => []);
  for (const [i, id] of ids.entries()) {
    const result = results[i];
    if (result?.kind === "SUMMARY") summaries.set(id, result);
    if (!result || result.outcome === "UNAVAILABLE") outdated.add(id);
  }
  if (ids.length > 0) drawSoon();
});

/** @param {string} id @param {Promise<import("./dom.js").Child[]>} content */
async function fillPanel(id, content) {
  show(byId(id), ...(await content.catch((error) => [note(problem(error))])));
}

const loadHistory = throttled(300, () => {
  const to_time = Math.floor(Date.now() / 1000) - HISTORY_LAG_SECONDS;
  const span = Number(control("period").value);
  const parameters = { from_time: to_time - span, to_time, step_seconds: span / 60 };
  const partition = control("partition").value || undefined;
  const answer = client.query("history", { ...parameters, partition });
  return fillPanel("history", answer.then(historyView));
});

const loadDemand = throttled(10_000, () =>
  fillPanel("demand", client.query("demand").then(demandView)),
);

async function loadIdentity() {
  const status = await client.query("status").catch(() => undefined);
  if (!status) return;
  byId("cluster").textContent = status.cluster;
  byId("caller").textContent = status.caller;
}

/** @param {Job[]} changed @param {Job[]} removed */
function onChange(changed, removed) {
  for (const job of [...changed, ...removed]) if (job.parent_id) outdated.add(job.parent_id);
  offerPartitions(changed);
  drawSoon();
  loadDemand();
}

/** @param {WatchStatus} status */
function onStatus(status) {
  statusReceived = Date.now();
  showStatus(status, statusReceived);
  if (watch.jobs.size === 0) drawSoon();
  if (status.phase === "unauthenticated") {
    const hadToken = sessionStorage.getItem(TOKEN_KEY) !== null;
    byId("refusal").textContent = hadToken ? "Your link has expired or is not valid." : "";
    sessionStorage.removeItem(TOKEN_KEY);
  }
  if (status.phase === "reconnecting") panelsLoaded = 0;
  if (status.phase !== "live" && status.phase !== "stale") return;
  if (outdated.size > 0) loadSummaries();
  // Others' jobs change these panels without an event of ours, so heartbeats pace them.
  if (statusReceived - panelsLoaded > PANEL_REFRESH_MS) {
    panelsLoaded = statusReceived;
    for (const load of [loadIdentity, loadHistory, loadDemand, details.explain]) load();
  }
}

function follow() {
  watch?.close();
  summaries.clear();
  table.showsUsers = !mine();
  watch = client.watch({ mine: mine(), all_partitions: mine() }, { onChange, onStatus });
  draw();
}

function filterChanged() {
  byId("jobs").scrollTop = 0;
  draw();
}

for (const tile of tiles) {
  tile.addEventListener("click", () => {
    chosenTone = chosenTone === tile.value ? "" : tile.value;
    filterChanged();
  });
}
byId("search").addEventListener("input", filterChanged);
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown" || event.key === "Enter") byId("jobs").focus();
});
byId("partition").addEventListener("change", filterChanged);
byId("partition").addEventListener("change", loadHistory);
byId("period").addEventListener("change", loadHistory);
byId("scope").addEventListener("change", follow);
byId("sign-out").hidden = sessionStorage.getItem(TOKEN_KEY) === null;
byId("sign-out").addEventListener("click", () => {
  sessionStorage.removeItem(TOKEN_KEY);
  location.reload();
});
addEventListener("hashchange", () => takeToken() && location.reload());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
// A browser allows six connections to one server, so a hidden tab gives its stream back.
document.addEventListener("visibilitychange", () =>
  document.hidden ? watch.close() : watch.resume(),
);
setInterval(() => {
  if (document.hidden) return;
  table.draw();
  showStatus(watch.status, statusReceived);
}, 1000);
follow();
document.dispatchEvent(new Event("visibilitychange"));
