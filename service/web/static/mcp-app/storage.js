/**
 * This module keeps drafts through a reload of the chat, where the frame has no lasting storage.
 */

import { hostState, request } from "./connection.js";

/** Replace `sessionStorage` with the state that the host keeps for this view, if it keeps any. */
export function useHostStorage() {
  const { viewState: limits } = hostState.capabilities;
  if (!limits || limits.readOnly) return;
  /** @type {Record<string, string>} */
  const items = { ...hostState.context.viewState };
  let saved = JSON.stringify(items);
  let isSaving = false;

  // Only one request runs at a time. What is typed meanwhile goes with the next.
  async function save() {
    const text = JSON.stringify(items);
    if (isSaving || text === saved) return;
    [isSaving, saved] = [true, text];
    await request("ui/set-view-state", { state: items }).catch(() => {});
    isSaving = false;
    save();
  }

  const value = {
    getItem: (/** @type {string} */ key) => items[key] ?? null,
    setItem(/** @type {string} */ key, /** @type {string} */ text) {
      if (new Blob([JSON.stringify({ ...items, [key]: text })]).size > limits.maxBytes) {
        throw new DOMException("The host keeps no more for a view.", "QuotaExceededError");
      }
      items[key] = text;
      save();
    },
    removeItem(/** @type {string} */ key) {
      delete items[key];
      save();
    },
  };
  Object.defineProperty(window, "sessionStorage", { value });
}
