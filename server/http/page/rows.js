/** From a watch's records to the table's rows: one for each job, array or heterogeneous job. */

import { stateTone, tone } from "./format.js";

/** @import {Job} from "./slurm-status.js" */

/**
 * @typedef {Record<string, number>} Tally Jobs and tasks by tone.
 * @typedef {object} Row
 * @property {string} key
 * @property {Job} job
 * @property {Tally} [tally] Of an array or a heterogeneous job.
 * @property {boolean} [open]
 * @property {boolean} [nested]
 * @typedef {{text: string, tone: string, partition: string}} Filter
 */

export const TONES = ["completed", "failed", "cancelled", "running", "pending"];

/** @param {Iterable<Job>} jobs */
export function tallyOf(jobs) {
  /** @type {Tally} */
  const tally = Object.fromEntries(TONES.map((name) => [name, 0]));
  for (const job of jobs) {
    if (job.counts?.length) for (const { state, count } of job.counts) tally[tone(state)] += count;
    else tally[stateTone(job)]++;
  }
  return tally;
}

/** @param {Tally} tally */
export function total(tally) {
  return TONES.reduce((sum, name) => sum + tally[name], 0);
}

/** @param {Job} job @param {Filter} filter @param {string[]} words */
function matches(job, filter, words) {
  if (filter.tone && stateTone(job) !== filter.tone) return false;
  if (filter.partition && !job.partition?.split(",").includes(filter.partition)) return false;
  if (words.length === 0) return true;
  const { id, name, user, account, partition, state, reason, nodes } = job;
  const text = [id, name, user, account, partition, state, reason, nodes].join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** @param {Job} job */
function place(job) {
  return job.kind === "ARRAY_RANGE" ? Number.MAX_SAFE_INTEGER : job.index;
}

/**
 * Newest first. An array's row shows the proxy's summary, which counts purged tasks too. Until that
 * arrives, its records stand alone.
 * @param {Iterable<Job>} jobs @param {Map<number, Job>} summaries @param {Set<string>} open
 * @param {Filter} filter @returns {Row[]}
 */
export function buildRows(jobs, summaries, open, filter) {
  const words = filter.text.toLowerCase().split(/\s+/).filter(Boolean);
  /** @type {Map<number, Job[]>} */
  const families = new Map();
  for (const job of jobs) {
    if (!matches(job, filter, words)) continue;
    const id = job.parent_id || job.job_id;
    const family = families.get(id);
    if (family) family.push(job);
    else families.set(id, [job]);
  }
  return [...families.keys()]
    .sort((a, b) => b - a)
    .flatMap((id) => {
      const members = families.get(id) ?? [];
      const summary = summaries.get(id);
      if (!summary) return members.map((job) => ({ key: job.key, job }));
      const key = String(id);
      const head = { key, job: summary, tally: tallyOf([summary]), open: open.has(key) };
      if (!head.open) return head;
      members.sort((a, b) => place(a) - place(b));
      return [head, ...members.map((job) => ({ key: job.key, job, nested: true }))];
    });
}
