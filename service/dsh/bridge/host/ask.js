/** This module defines the tool `ask_user_choice`. */

import { setTimeout as sleep } from "node:timers/promises";

import { imageBlocks, resultOf } from "./feedback.js";
import { monitored } from "./health.js";
import { call } from "./python.js";
import { api } from "./service.js";
import { chatOf, defineTool } from "./tools.js";

/** @import { Cards, Outcome } from "./cards.js" */
/** @import { OpenPicks } from "./open-picks.js" */
/** @import { Origin } from "./origin.js" */
/** @import { Question } from "../../../web/static/picker/questions.js" */

// dsh waits for a card however long it takes, so `pick_ttl` does not apply. A short TTL with
// renewals would fail on a laptop that sleeps. `OpenPicks` closes the picks that nobody waits for.
const TTL_SECONDS = 90 * 86_400;
const POLL_SECONDS = 50;
const RETRY_MS = 3000;

const DISMISSED = "The person dismissed the question without answering.";
/**
 * @type {Record<string, string | undefined>} The model's message, keyed by dsh's error code or the
 *   pick's status.
 */
const UNANSWERED = {
  NO_PROVIDER:
    "Nobody can be asked here, since dsh runs without a window. Decide yourself, or show the " +
    "images with show_images and ask in your reply.",
  ASK_CANCELLED: DISMISSED,
  cancelled: DISMISSED,
  expired: "The question expired before the person answered it.",
};

/** @param {any} ctx @param {Origin} origin @param {OpenPicks} picks @param {Cards} cards */
export function askUserChoice(ctx, origin, picks, cards) {
  /** @param {any} args @param {any} exec */
  async function open(args, exec) {
    const input = { ...args, ...(await chatOf(ctx, exec)), ttlSeconds: TTL_SECONDS };
    // Stop leaves this call running, since killing it could leave a pick whose id nobody knows.
    const opening = call("ask", input).then((pick) => picks.remember(pick.id).then(() => pick));
    return monitored(exec.signal, () => opening).catch((error) => {
      opening.then(({ id }) => picks.close(id)).catch(() => {});
      throw error;
    });
  }

  /**
   * Wait for the first answer: from dsh's own channel, our card's route, or picledger's page or
   * API.
   * @param {any} pick
   * @param {any} exec
   * @returns {Promise<Outcome>}
   */
  async function outcomeOf(pick, exec) {
    const channel = ctx.get("userQuestions");
    if (!channel) throw Object.assign(new Error(), { code: "NO_PROVIDER" });
    const settled = new AbortController();
    const signal = AbortSignal.any([exec.signal, settled.signal]);
    const questions = pick.questions.map((/** @type {Question} */ q) => forDsh(q, origin));
    const asked = channel.ask({ agent: exec.agent, signal, questions });
    return cards.open(pick, [asked, whenClosed(pick.id, signal)]).finally(() => settled.abort());
  }

  /** @param {any} args @param {any} exec */
  async function execute(args, exec) {
    const pick = await open(args, exec);
    const outcome = await outcomeOf(pick, exec).catch(async (error) => {
      await picks.close(pick.id);
      throw UNANSWERED[error.code] ? new Error(UNANSWERED[error.code]) : error;
    });
    await (outcome.status ? picks.forget(pick.id) : picks.close(pick.id, outcome));
    if (!outcome.answers) throw new Error(UNANSWERED[outcome.status ?? "cancelled"]);
    const result = await resultOf(outcome, ctx, origin, exec.signal);
    return { ...result, ...(pick.note && { note: pick.note }) };
  }

  return defineTool("ask_user_choice", execute, imageBlocks);
}

/**
 * Poll a pick until it closes, and return it.
 * @param {string} id @param {AbortSignal} signal @returns {Promise<Outcome>}
 */
async function whenClosed(id, signal) {
  for (;;) {
    const path = `/api/picks/${id}?wait=${POLL_SECONDS}`;
    const pick = await api(path, { signal, isPolling: true }).catch(() => null);
    if (pick && pick.status !== "pending") return pick;
    await sleep(pick ? 0 : RETRY_MS, undefined, { signal });
  }
}

/**
 * Convert a question for dsh. Its images go into `detail` as markdown, so that dsh's own card can
 * show them if ours does not load.
 * @param {Question} question
 * @param {Origin} origin
 */
function forDsh({ id, question, header, detail, multiSelect, options, images = [] }, origin) {
  const drawn = images.map(({ option, url }) => `![${option + 1}](${origin.translate(url)})`);
  const text = [detail, ...drawn].filter(Boolean).join("\n\n");
  return {
    id,
    question,
    multiSelect,
    ...(header && { header }),
    ...(text && { detail: text }),
    ...(options?.length && { options }),
  };
}
