/** Failures of picledger itself, as opposed to a request that it refused. */

/**
 * @typedef {"command" | "start" | "silent" | "unreachable" | "token" | "store" | "once"} FaultKind
 * The page has a heading and a remedy for each, in `page/strings.js`.
 */

/** Its `message` is for the model and the log. */
export class Fault extends Error {
  /** @param {FaultKind} kind @param {string} detail */
  constructor(kind, detail) {
    const remedy = kind === "command" ? "picledger dsh install" : "picledger doctor";
    super(`picledger is not working: ${detail}. Ask the person to run \`${remedy}\`.`);
    this.kind = kind;
    this.detail = detail;
  }
}
