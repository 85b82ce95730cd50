/** This module closes each pick that the bridge opened, even if dsh or the service was down. */

import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Refusal } from "./errors.js";
import { api } from "./service.js";

const WAIT_MS = 1500;
const ATTEMPT_MS = 30_000;
const RETRY_MS = 3000;

/** Each open pick has a file, which holds the asking dsh's pid and any answer still to record. */
export class OpenPicks {
  #folder;
  #warn;

  /** @param {string} profileFolder @param {(error: Error) => void} warn */
  constructor(profileFolder, warn) {
    this.#folder = join(profileFolder, "picledger-open-picks");
    this.#warn = warn;
  }

  /** @param {string} id @param {object} [answer] */
  async remember(id, answer) {
    // The id is enough to answer the pick, so the folder is private.
    await mkdir(this.#folder, { recursive: true, mode: 0o700 })
      .then(() => writeFile(join(this.#folder, id), JSON.stringify({ pid: process.pid, answer })))
      .catch(this.#warn);
  }

  /** Delete the file of a pick that is known to be closed. @param {string} id */
  async forget(id) {
    await rm(join(this.#folder, id), { force: true }).catch(this.#warn);
  }

  /**
   * Record the answer, or without one cancel the pick. After a short wait this goes on in the
   * background, so a slow service does not hold up the chat.
   * @param {string} id
   * @param {object} [answer]
   */
  async close(id, answer) {
    if (answer) await this.remember(id, answer);
    await Promise.race([this.#deliver(id, answer, false), sleep(WAIT_MS)]);
  }

  /** Close the picks that an earlier dsh process left open. */
  async closeAbandoned() {
    for (const id of await readdir(this.#folder).catch(() => [])) {
      const { pid, answer } = await readFile(join(this.#folder, id), "utf8")
        .then(JSON.parse)
        .catch(() => ({}));
      if (pid === process.pid || !isRunning(pid)) await this.#deliver(id, answer, true);
    }
  }

  /**
   * Send the answer or the cancellation, and retry until the service replies.
   * @param {string} id
   * @param {object | undefined} answer
   * @param {boolean} isPolling
   * @returns {Promise<void>}
   */
  async #deliver(id, answer, isPolling) {
    const [method, path] = answer ? ["POST", "/answer"] : ["DELETE", ""];
    for (; ; isPolling = true) {
      const options = { method, body: answer, isPolling, signal: AbortSignal.timeout(ATTEMPT_MS) };
      const outcome = await api(`/api/picks/${id}${path}`, options).catch((error) => error);
      if (outcome instanceof Refusal && answer) {
        this.#warn(new Error(`picledger did not record an answer: ${outcome.message}`));
        return this.#deliver(id, undefined, isPolling);
      }
      if (outcome instanceof Refusal || !(outcome instanceof Error)) return this.forget(id);
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }
}

/** @param {number} pid */
function isRunning(pid) {
  try {
    return process.kill(pid, 0); // Signal 0 only tests for the process, on Windows too.
  } catch {
    return false;
  }
}
