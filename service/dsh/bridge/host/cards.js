/** dsh cannot carry marks or attachments, so this module passes such answers to their tool call. */

import { setTimeout as sleep } from "node:timers/promises";

import { Refusal } from "./errors.js";
import { monitored } from "./health.js";
import { api } from "./service.js";

/**
 * @typedef {object} Outcome An outcome is a closed pick, or an answer that is not recorded yet.
 * @property {"answered" | "cancelled" | "expired"} [status] Only a closed pick has one.
 * @property {object[]} [answers]
 * @property {any[]} [feedback]
 * @property {any[]} [attachments]
 *
 * @typedef {object} TrackedCard
 * @property {string} pickId
 * @property {boolean} isOpen
 * @property {Promise<Outcome>} outcome
 * @property {(outcome: Outcome) => void} resolve
 */

const KEEP_CLOSED_MS = 600_000;
const CLOSING_MS = 2000;

/** This tracks the cards on the page. Callers of its routes must have passed dsh's login. */
export class Cards {
  /**
   * Cards are keyed by the id in their marker. The pick's own id can answer, so the page never gets
   * it.
   * @type {Map<string, TrackedCard>}
   */
  #cards = new Map();

  /**
   * Register a card, and return the first outcome: that of `submit`, or one of the `others`.
   * @param {{id: string, questions: {pickId?: string}[]}} pick
   * @param {Promise<Outcome>[]} others
   */
  open({ id, questions }, others) {
    const key = questions.find(({ pickId }) => pickId)?.pickId ?? id;
    /** @type {TrackedCard["resolve"]} */
    let resolve = () => {};
    const submitted = new Promise((settle) => (resolve = settle));
    const outcome = Promise.race([submitted, ...others]).finally(() => {
      card.isOpen = false;
      setTimeout(() => this.#cards.delete(key), KEEP_CLOSED_MS).unref();
    });
    /** @type {TrackedCard} */
    const card = { pickId: id, isOpen: true, outcome, resolve };
    this.#cards.set(key, card);
    return card.outcome;
  }

  /**
   * Record a card's answer, and settle its outcome. Reject with a `Refusal` or a `Fault`.
   * @param {string} key
   * @param {Outcome} body
   */
  async submit(key, { answers, feedback, attachments }) {
    const card = this.#cards.get(key);
    if (!card?.isOpen) throw new Refusal(409, { detail: "this question is no longer open" });
    const body = { answers, feedback, attachments };
    try {
      const record = (/** @type {AbortSignal} */ signal) =>
        api(`/api/picks/${card.pickId}/answer`, { method: "POST", body, signal });
      card.resolve(await monitored(new AbortController().signal, record));
    } catch (error) {
      // Attached images need picledger to decode them. The rest reaches the model without it.
      const isRefused = error instanceof Refusal && error.status !== 404;
      if (isRefused || attachments?.length || !card.isOpen) throw error;
      card.resolve({ answers, ...(feedback && { feedback }) });
    }
  }

  /**
   * Tell picledger that the person is here, which postpones its notification.
   * @param {string} key @param {AbortSignal} signal
   */
  async touch(key, signal) {
    const card = this.#cards.get(key);
    if (card?.isOpen) await api(`/api/picks/${card.pickId}/touch`, { method: "POST", signal });
  }

  /**
   * Wait a moment for a card to close, and return the answer that counted, if any.
   * @param {string} key
   */
  async recorded(key) {
    const card = this.#cards.get(key);
    const outcome = await Promise.race([card?.outcome.catch(() => undefined), sleep(CLOSING_MS)]);
    const { answers, feedback, attachments } = outcome ?? {};
    return { isOpen: card?.isOpen, answers, feedback, attachments };
  }
}
