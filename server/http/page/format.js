/** Jobs, times and numbers in words. */

/** @import {Job} from "./slurm-status.js" */

const numbers = new Intl.NumberFormat();
const clockTime = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

/** @param {number} value */
export function number(value) {
  return numbers.format(value);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Seconds since the epoch; today's have no date. @param {number} seconds */
export function moment(seconds) {
  const date = new Date(seconds * 1000);
  const today = date.toDateString() === new Date().toDateString();
  return (today ? clockTime : dayAndTime).format(date);
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  const [days, hours] = [Math.floor(whole / 86400), Math.floor(whole / 3600) % 24];
  const minutes = Math.floor(whole / 60) % 60;
  if (days) return `${days}d ${hours}h`;
  if (hours) return minutes ? `${hours}h ${minutes}m` : `${hours}h`;
  return minutes ? `${minutes}m ${whole % 60}s` : `${whole}s`;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} error */
export function problem(error) {
  return capitalised(error instanceof Error ? error.message : String(error));
}

/** The colour and the filter that a state belongs to. @param {string} state */
export function tone(state) {
  if (state === "SUSPENDED") return "pending";
  if (["RUNNING", "PENDING", "COMPLETED", "CANCELLED"].includes(state)) return state.toLowerCase();
  return "failed";
}

/** @param {string} state */
export function stateName(state) {
  return capitalised(state.toLowerCase().replaceAll("_", " "));
}

/** Slurm may still requeue a job that has an end state and is not final. @param {Job} job */
export function stateLabel(job) {
  if (job.outcome === "LOST") return "Result lost";
  if (job.outcome === "UNAVAILABLE") return "Not known";
  const active = ["PENDING", "RUNNING", "SUSPENDED"].includes(job.state);
  return active || job.final ? stateName(job.state) : "Finishing";
}

/** @param {Job} job */
export function stateTone(job) {
  const label = stateLabel(job);
  if (label === "Finishing") return "running";
  return label === "Not known" ? "cancelled" : tone(job.state);
}

/** How long it has run, or waited. @param {Job} job @param {number} now In seconds. */
export function elapsed(job, now) {
  if (job.state === "PENDING") return job.submit_time ? duration(now - job.submit_time) : "";
  if (!job.start_time || (job.final && !job.end_time)) return "";
  return duration((job.end_time || now) - job.start_time);
}

/** @param {Job} job */
export function ending(job) {
  if (job.signal) return `Signal ${job.signal}`;
  return job.exit_code ? `Exit code ${job.exit_code}` : "";
}
