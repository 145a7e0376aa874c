/** Says how far the page can be trusted. */

import { byId, html, show } from "./dom.js";
import { capitalised, duration } from "./format.js";

/** @import {WatchStatus} from "./slurm-status.js" */

const LABELS = {
  connecting: "Connecting",
  syncing: "Loading",
  live: "Live",
  stale: "Stale",
  reconnecting: "Reconnecting",
  unauthenticated: "Signed out",
  failed: "Stopped",
};

/** A big queue is refreshed a few seconds late by design. That needs no banner. */
const TOLERATED_AGE_MS = 20_000;

/** @param {WatchStatus} status @returns {string[]} A headline and a cause, or nothing. */
function warning({ phase, message }) {
  if (phase === "reconnecting") return ["Connection lost. Reconnecting…", ""];
  if (phase === "failed") return ["Updates have stopped.", capitalised(message)];
  if (phase !== "stale") return [];
  return message
    ? ["Slurm is not answering, so these states may be out of date.", message]
    : ["Slurm is busy, so updates are late.", ""];
}

/** @param {WatchStatus} status @param {number} received When it came, as Date.now(). */
export function showStatus(status, received) {
  const { message, confirmed } = status;
  const tolerated = status.phase === "stale" && !message && received - confirmed < TOLERATED_AGE_MS;
  const phase = tolerated ? "live" : status.phase;
  document.body.dataset.phase = phase;
  byId("phase").textContent = LABELS[phase];

  const [headline, cause] = warning({ ...status, phase });
  byId("banner").hidden = !headline;
  const text = html("span", {}, html("strong", {}, headline), cause && ` ${cause}`);
  // The age ticks outside the alert, which a screen reader would otherwise repeat.
  if (text.textContent !== byId("warning").textContent) show(byId("warning"), text);
  byId("age").textContent = confirmed
    ? `Last confirmed ${duration((Date.now() - confirmed) / 1000)} ago`
    : "";
}
