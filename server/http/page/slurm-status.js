/** A client for slurm-statusd's JSON queries and event streams. It imports nothing. */

/**
 * @typedef {{state: string, count: number, final: number}} StateCount
 * @typedef {{age_ms: number, stale: boolean, controller_error: string}} Freshness
 * @typedef {Record<string, string | number | boolean | string[] | undefined>} Parameters
 *
 * @typedef {object} Job A JobResult of openapi.json, with the members that most callers need.
 * @property {string} key
 * @property {string} outcome
 * @property {string} id
 * @property {string} state
 * @property {boolean} final
 * @property {string} kind
 * @property {number} job_id
 * @property {number} parent_id
 * @property {number} index
 * @property {string[]} flags
 * @property {string} reason
 * @property {number} exit_code
 * @property {number} signal
 * @property {number} restarts
 * @property {string} name
 * @property {string} user
 * @property {string} account
 * @property {string} partition
 * @property {string} nodes
 * @property {number} submit_time
 * @property {number} start_time
 * @property {number} end_time
 * @property {number} time_limit_minutes
 * @property {StateCount[]} counts
 * @property {boolean} [matched]
 * @property {string} [message]
 * @property {Job[]} [parts]
 *
 * @typedef {object} WatchStatus
 * @property {"connecting" | "syncing" | "live" | "stale" | "reconnecting" | "unauthenticated"
 *   | "failed"} phase The last two are the end of the watch.
 * @property {string} message The cause, where there is one.
 * @property {number} confirmed When Slurm last confirmed the jobs, as Date.now(); or 0.
 *
 * @typedef {object} WatchListener
 * @property {(changed: Job[], removed: Job[]) => void} [onChange]
 * @property {(status: WatchStatus) => void} [onStatus] Also called at each heartbeat.
 */

/** Heartbeats come every 10 s, so a stream that is silent for this long is broken. */
const SILENCE_MS = 35_000;
const MAX_RETRY_MS = 10_000;
const MAX_FINISHED_JOBS = 50_000;
const IDS_PER_REQUEST = 500;

export class StatusError extends Error {
  /** @param {string} code A gRPC status name, such as NOT_FOUND. @param {string} message */
  constructor(code, message) {
    super(message);
    this.name = "StatusError";
    this.code = code;
  }
}

export class SlurmStatus {
  #url;
  #token;
  /** @type {Promise<string> | undefined} */
  #current;

  /**
   * @param {object} [options]
   * @param {string | URL} [options.url] Default: where this module was loaded from.
   * @param {string | (() => Promise<string>)} [options.token] A function is called at first, and
   *   again whenever its token is refused.
   */
  constructor({ url = new URL(".", import.meta.url), token = "" } = {}) {
    this.#url = new URL(String(url).replace(/\/?$/, "/"), globalThis.location?.href);
    this.#token = token;
  }

  /**
   * Answers any JSON query of openapi.json, or throws a StatusError.
   * @param {string} name Such as "why". @param {Parameters} [parameters]
   * @returns {Promise<any>}
   */
  async query(name, parameters = {}) {
    return (await this.#fetch(name, parameters, {}, AbortSignal.timeout(SILENCE_MS))).json();
  }

  /**
   * One result for each id, in order.
   * @param {string[]} ids @param {Parameters} [parameters] @returns {Promise<Job[]>}
   */
  async jobs(ids, parameters = {}) {
    const results = [];
    for (let at = 0; at < ids.length; at += IDS_PER_REQUEST) {
      const id = ids.slice(at, at + IDS_PER_REQUEST);
      results.push(...(await this.query("jobs", { ...parameters, id })).results);
    }
    return results;
  }

  /** Follows jobs until close(). @param {Parameters} parameters @param {WatchListener} listener */
  watch(parameters, listener) {
    return new JobWatch(this, parameters, listener);
  }

  /**
   * The messages of one event stream, which is not reopened.
   * @param {string} name @param {Parameters} parameters
   * @param {{cursor?: string, signal?: AbortSignal}} [options]
   * @returns {AsyncGenerator<any>}
   */
  async *events(name, parameters, { cursor, signal } = {}) {
    const headers = cursor ? { "Last-Event-ID": cursor } : undefined;
    const response = await this.#fetch(name, parameters, headers ?? {}, signal);
    if (!response.body) return;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    try {
      let partial = "";
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        const lines = read.value.split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? "";
        for (const line of lines.filter((text) => text.startsWith("data: "))) {
          const message = JSON.parse(line.slice("data: ".length));
          if (message.error) throw new StatusError(message.error.code, message.error.message);
          yield message;
        }
      }
    } finally {
      reader.cancel().catch(() => {});
    }
  }

  /**
   * @param {string} name @param {Parameters} parameters @param {Record<string, string>} headers
   * @param {AbortSignal} [signal]
   */
  async #fetch(name, parameters, headers, signal) {
    const url = new URL(`v1/${name}`, this.#url);
    for (const [key, values] of Object.entries(parameters)) {
      for (const value of [values ?? []].flat()) url.searchParams.append(key, String(value));
    }
    const send = async () => {
      try {
        this.#current ??= Promise.resolve(
          typeof this.#token === "function" ? this.#token() : this.#token,
        );
        const token = await this.#current.catch((error) => {
          this.#current = undefined;
          throw error;
        });
        const identity = token ? { Authorization: `Bearer ${token.trim()}` } : undefined;
        return await fetch(url, { headers: { ...headers, ...identity }, signal });
      } catch (error) {
        throw new StatusError("UNAVAILABLE", `cannot reach ${url.host} (${error})`);
      }
    };
    let response = await send();
    if (response.status === 401 && typeof this.#token === "function") {
      this.#current = undefined;
      response = await send();
    }
    if (response.ok) return response;
    // A reverse proxy in front answers in a form of its own.
    const { error } = await response.json().catch(() => ({}));
    const code = error?.code ?? (response.status >= 500 ? "UNAVAILABLE" : "INVALID_ARGUMENT");
    throw new StatusError(code, error?.message ?? `HTTP ${response.status} from ${url.host}`);
  }
}

/** Keeps `jobs` current across broken connections and restarts of the proxy. */
export class JobWatch {
  /** By key. Finished jobs stay, up to the latest 50,000. @type {Map<string, Job>} */
  jobs = new Map();
  /** @type {WatchStatus} */
  status = { phase: "connecting", message: "", confirmed: 0 };

  #client;
  #parameters;
  #listener;
  #cursor = "";
  #synced = false;
  #recovering = false;
  /** Unfinished jobs that the latest snapshot has not mentioned. @type {Set<string>} */
  #unmentioned = new Set();
  /** @type {Map<string, Job>} Pending ranges as they were before a new snapshot. */
  #oldRanges = new Map();
  /** @type {Set<string>} */
  #finished = new Set();
  /** @type {AbortController | undefined} */
  #running;

  /** @param {SlurmStatus} client @param {Parameters} parameters @param {WatchListener} listener */
  constructor(client, parameters, listener) {
    this.#client = client;
    this.#parameters = parameters;
    this.#listener = listener;
    this.resume();
  }

  /** Gives the connection back. */
  close() {
    this.#running?.abort();
    this.#running = undefined;
  }

  /** Goes on after close(), from where it stopped. */
  resume() {
    if (this.#running) return;
    this.#running = new AbortController();
    this.#run(this.#running.signal);
  }

  /** @param {AbortSignal} closed */
  async #run(closed) {
    for (let failures = 0; !closed.aborted; failures++) {
      let opened = false;
      let error = new StatusError("UNAVAILABLE", "the proxy ended the stream");
      const silence = new AbortController();
      let timer = setTimeout(() => silence.abort(), SILENCE_MS);
      const options = { cursor: this.#cursor, signal: AbortSignal.any([closed, silence.signal]) };
      try {
        for await (const message of this.#client.events("watch", this.#parameters, options)) {
          if (closed.aborted) break;
          clearTimeout(timer);
          timer = setTimeout(() => silence.abort(), SILENCE_MS);
          opened = true;
          if (message.synced) failures = 0;
          this.#receive(message);
        }
      } catch (cause) {
        error =
          cause instanceof StatusError
            ? cause
            : new StatusError("UNAVAILABLE", "the connection to the proxy broke");
      }
      clearTimeout(timer);
      if (closed.aborted) return;

      // An open stream that is ended for its token or rights may well be let in again.
      if (!opened && !["UNAVAILABLE", "RESOURCE_EXHAUSTED", "INTERNAL"].includes(error.code)) {
        this.close();
        this.#report(
          error.code === "UNAUTHENTICATED" ? "unauthenticated" : "failed",
          error.message,
        );
        return;
      }
      this.#report("reconnecting", error.message);
      const delay = Math.min(MAX_RETRY_MS, 500 * 2 ** failures) * (0.5 + Math.random() / 2);
      await new Promise((resolve) => setTimeout(resolve, delay));
    }
  }

  /** @param {any} message */
  #receive(message) {
    if (message.start) this.#synced = false;
    if (message.start && !message.start.resumed) {
      this.#cursor = "";
      this.#unmentioned = new Set([...this.jobs.keys()].filter((key) => !this.#finished.has(key)));
      for (const [key, job] of this.jobs) {
        const pending = job.kind === "ARRAY_RANGE" && !job.final;
        if (pending && !this.#oldRanges.has(key)) this.#oldRanges.set(key, job);
      }
    }
    if (message.changes) this.#apply(message.changes.results);
    if (message.synced) this.#synced = true;
    if (this.#synced && this.#unmentioned.size + this.#oldRanges.size > 0) this.#recover();
    this.#cursor = message.cursor || this.#cursor;

    /** @type {Freshness | undefined} */
    const freshness = message.freshness;
    const cause = freshness?.controller_error ?? "";
    const stale = cause !== "" || (this.#synced && freshness?.stale);
    if (freshness && this.#synced) this.status.confirmed = Date.now() - freshness.age_ms;
    this.#report(stale ? "stale" : this.#synced ? "live" : "syncing", cause);
  }

  /** @param {Job[]} results */
  #apply(results) {
    /** @type {Job[]} */
    const changed = [];
    /** @type {Job[]} */
    const removed = [];
    const remove = (/** @type {string} */ key) => {
      const known = this.jobs.get(key);
      if (known) removed.push(known);
      this.jobs.delete(key);
      this.#finished.delete(key);
    };
    for (const job of results) {
      this.#unmentioned.delete(job.key);
      if (job.outcome === "REMOVED") {
        remove(job.key);
        continue;
      }
      this.jobs.set(job.key, job);
      changed.push(job);
      if (job.final) this.#finished.add(job.key);
      else this.#finished.delete(job.key);
    }
    for (const key of this.#finished) {
      if (this.#finished.size <= MAX_FINISHED_JOBS) break;
      remove(key);
    }
    this.#tell(() => this.#listener.onChange?.(changed, removed));
  }

  /** Asks after the jobs that a new snapshot lacks, and tasks that left a range meanwhile. */
  async #recover() {
    if (this.#recovering) return;
    this.#recovering = true;
    const keys = new Set([...this.#unmentioned, ...this.#oldRanges.keys()]);
    const missing = [...keys].flatMap(
      (key) => this.#oldRanges.get(key) ?? this.jobs.get(key) ?? [],
    );
    const ids = missing.map((job) => job.id);
    // After a failure, the next message tries again.
    const answers = await this.#client.jobs(ids, { with_parts: true }).catch(() => []);
    this.#recovering = false;
    const results = answers.flatMap((answer, i) => {
      const known = missing[i];
      if (answer.outcome === "UNAVAILABLE") return [];
      this.#oldRanges.delete(known.key);
      const ended = (answer.parts ?? []).filter((part) => part.final && !this.jobs.has(part.key));
      if (!this.#unmentioned.has(known.key)) return ended;
      if (answer.final && known.kind !== "ARRAY_RANGE") return [{ ...answer, key: known.key }];
      return [{ ...known, outcome: "REMOVED" }, ...ended];
    });
    if (results.length > 0 && this.#running) this.#apply(results);
  }

  /** @param {WatchStatus["phase"]} phase @param {string} message */
  #report(phase, message) {
    this.status = { phase, message, confirmed: this.status.confirmed };
    this.#tell(() => this.#listener.onStatus?.(this.status));
  }

  /** A listener's exception is not a broken stream. @param {() => void} callback */
  #tell(callback) {
    try {
      callback();
    } catch (error) {
      console.error(error);
    }
  }
}
