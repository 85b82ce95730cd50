/** This module draws a question in the chat: the picker while it is open, and then its outcome. */

import { hostState, postMessage, request } from "./connection.js";
import { CallFailed, callTool, readRecord } from "./service.js";
import { viewWords } from "./strings.js";
import { findLastDraft, noteRefusal, saveLastDraft, takeDraft } from "../picker/drafts.js";
import { createMarkdown } from "../picker/markdown.js";
import { createOutcome } from "../picker/outcome.js";
import { createPicker } from "../picker/picker.js";
import { closeViewer } from "../viewer/viewer-dialog.js";

/** @import { Pick } from "../picker/outcome.js" */

const REFRESH_MS = 10_000;

/**
 * Tell the model about the answer by a chat message, unless a waiting call has delivered it.
 * @param {string} text
 * @param {boolean} isDelivered
 * @returns {Promise<boolean>} Whether the call or the message reached the model.
 */
async function tellModel(text, isDelivered) {
  const content = [{ type: "text", text }];
  if (hostState.capabilities.updateModelContext) {
    request("ui/update-model-context", { content }).catch(() => {});
  }
  return isDelivered || postMessage(text);
}

/**
 * @param {Pick & {id: string}} pick
 * @param {import("../common/strings.js").Strings} t
 * @param {(content: HTMLElement) => void} display
 * @param {AbortSignal} signal Abort it when other content replaces the pick.
 * @param {() => void} onTrouble Called when the host or the service would not take an answer.
 */
export function displayPick(pick, t, display, signal, onTrouble) {
  const { id, questions } = pick;
  const words = viewWords(t.language);
  let isOpen = true;
  let isSending = false;

  /** @returns {Promise<Pick>} */
  const readPick = () =>
    readRecord("pick", id).catch((error) => {
      if (error.code === "not_found") return { status: "missing", questions };
      throw error;
    });

  /**
   * @param {Pick} closed
   * @param {import("../picker/drafts.js").Draft} [draft]
   * @param {Promise<boolean>} [isCarried] Whether this view's answer has reached the model.
   */
  function finish(closed, draft, isCarried) {
    isOpen = false;
    if (draft) saveLastDraft(id, draft);
    closeViewer();
    const outcome = createOutcome(closed, { ...t, answeredDetail: words.notCarried(id) }, draft);
    display(outcome);
    isCarried?.then((carried) => {
      const detail = outcome.querySelector(".pl-answered .pl-detail");
      if (carried && detail) detail.textContent = words.carried;
    });
  }

  /** @param {"answered" | "cancelled"} wanted @param {string} tool @param {object} given */
  async function send(wanted, tool, given) {
    isSending = true;
    try {
      const reply = await callTool(tool, { id, ...given }).catch((error) => error);
      const failure = reply instanceof CallFailed ? reply : undefined;
      const text = words.tellModel[wanted](id);
      let isCarried = failure ? undefined : tellModel(text, reply.delivered);
      // The answer may have arrived despite a failure, so the pick's state decides.
      const current = await readPick().catch(() => pick);
      if (current.status === "pending") {
        if (!failure?.field) onTrouble();
        throw Object.assign(new Error("the pick is still open"), {
          userMessage: failure?.code && failure.message,
          field: failure?.field,
        });
      }
      if (failure && !failure.code && current.status === wanted) isCarried = tellModel(text, false);
      const draft = takeDraft(id);
      if (draft && failure?.code === "already_closed") noteRefusal(draft);
      finish(current, !failure && wanted === "answered" ? undefined : draft, isCarried);
    } finally {
      isSending = false;
    }
  }

  /** Check whether the pick has expired, or was closed elsewhere. */
  async function refresh() {
    if (!isOpen || signal.aborted) return clearInterval(timer);
    if (document.hidden) return;
    const current = await readPick().catch(() => pick);
    if (isOpen && !isSending && !signal.aborted && current.status !== "pending") {
      finish(current, takeDraft(id));
    }
  }

  if (pick.status !== "pending") return finish(pick, findLastDraft(id) ?? takeDraft(id));
  const timer = setInterval(refresh, REFRESH_MS);
  display(
    createPicker({
      questions,
      t,
      heading: "h1",
      draftKey: id,
      dropZone: document.documentElement,
      drawDetail: (detail) =>
        createMarkdown(detail, (url) => request("ui/open-link", { url }).catch(() => {})),
      onSubmit: (answer) => send("answered", "view_answer", { answer }),
      onCancel: () => send("cancelled", "view_cancel", {}),
      onTouch: () => callTool("view_read", { kind: "touch", id }),
    }),
  );
}
