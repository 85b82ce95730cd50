/** On our own pages, the composer floats at the bottom and calls the API as the signed-in user. */

import { storageKey, t } from "../common/page.js";
import { get, imageUrl, asApiError, send } from "../library/api.js";
import { createComposer } from "./composer.js";
import { inboxWords } from "./strings.js";

const POLL_MS = 1500;

/** @param {object} request */
async function sendItem(request) {
  try {
    return await send("POST", "api/inbox", request);
  } catch (error) {
    const { status, message, field } = asApiError(error);
    const userMessage = status ? message.replace(`${field}: `, "") : inboxWords(t).unconfirmed;
    throw { userMessage, field };
  }
}

/**
 * Upload a file, so that the server renders it for marking. The upload expires by itself, and the
 * item is sent with the file's own data.
 * @param {string} data
 */
async function convert(data) {
  const bytes = Uint8Array.from(atob(data.slice(data.indexOf(",") + 1)), (c) => c.charCodeAt(0));
  const { id, width, height } = await send("POST", "api/images", new Blob([bytes]));
  return { url: imageUrl(id), width, height };
}

/**
 * Return the key of a user's draft. Users of one browser have separate drafts.
 * @param {string} user
 */
export const draftKeyOf = (user) => storageKey(`inbox:${user}`);

/**
 * @param {string} user
 * @param {AbortSignal} [signal] Abort it when the composer leaves the page.
 */
export function createPageComposer(user, signal) {
  const sessions = async () => (await get("api/inbox/sessions")).items;
  const service = { send: sendItem, sessions, convert };
  const composer = createComposer({ draftKey: draftKeyOf(user), service, t, signal });

  async function followReceipt() {
    while (!signal?.aborted) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      const id = composer.awaited();
      if (!id || document.hidden) continue;
      try {
        if ((await get(`api/inbox/${id}`)).readAt) composer.updateReceipt(id, { isRead: true });
      } catch (error) {
        if (asApiError(error).status === 404) composer.updateReceipt(id, null);
      }
    }
  }

  followReceipt();
  composer.node.classList.add("pl-floating");
  new ResizeObserver(() => {
    document.documentElement.style.setProperty("--pl-composer", `${composer.node.offsetHeight}px`);
  }).observe(composer.node);
  return composer;
}
