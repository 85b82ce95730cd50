/** A call can fail in three ways: picledger is broken, it refuses, or the caller aborts. */

/**
 * @typedef {"command" | "start" | "silent" | "unreachable" | "token" | "store" | "once"} FaultKind
 * The page has a heading and a remedy for each, in `page/strings.js`.
 */

/** picledger itself has failed. The `message` is written for the model and the log. */
export class Fault extends Error {
  /** @param {FaultKind} kind @param {string} detail */
  constructor(kind, detail) {
    const remedy = kind === "command" ? "picledger dsh install" : "picledger doctor";
    super(`picledger is not working: ${detail}. Ask the person to run \`${remedy}\`.`);
    this.kind = kind;
    this.detail = detail;
  }
}

/** The service answered with an HTTP 4xx status. */
export class Refusal extends Error {
  /** @param {number} status @param {{detail: string, field?: string}} problem */
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.problem = problem;
  }
}

/**
 * Wait for `work`, but reject with the signal's reason if it aborts first.
 * @template T
 * @param {Promise<T>} work
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export function unlessAborted(work, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
