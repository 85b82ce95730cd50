import { findLastDraft, noteRefusal, saveLastDraft, takeDraft } from "./drafts.js";
import { createOutcome } from "./outcome.js";
import { display, displayEnding, pageData, postClosed, t } from "../common/page.js";
import { createPicker } from "./picker.js";
import { closeViewer } from "../viewer/viewer-dialog.js";

/** @import { Draft } from "./drafts.js" */
/** @import { Pick } from "./outcome.js" */

const REFRESH_MS = 5000;
const TIMEOUT_MS = 20_000;
/** A request with attachments gets more time, enough for this slow phone connection. */
const UPLOAD_BYTES_PER_MS = 50;

/** @type {Pick & {id: string, url: string}} */
const pick = pageData();
let isOpen = true;
let isSending = false;

/** @param {string} url @param {string} [body] */
async function request(url, body) {
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: { Accept: "application/json", ...(body && { "Content-Type": "application/json" }) },
    body,
    signal: AbortSignal.timeout(TIMEOUT_MS + Math.ceil((body?.length ?? 0) / UPLOAD_BYTES_PER_MS)),
  });
  // A reverse proxy has a limit of its own, and refuses in HTML.
  if (response.status === 413 && !response.headers.get("Content-Type")?.includes("json"))
    return { ok: false, status: 413, json: { detail: t.answerTooLarge } };
  // Links are relative to the address that answered, which need not be this page's.
  const json = JSON.parse(await response.text(), (key, value) =>
    key === "url" ? new URL(value, response.url).href : value,
  );
  return { ok: response.ok, status: response.status, json };
}

/** Fetch the pick's current state. @returns {Promise<Pick>} */
async function fetchPick() {
  const { ok, json } = await request(pick.url);
  if (ok) return json;
  if (json.code === "not_found") return { status: "missing", questions: pick.questions };
  throw new Error(json.detail);
}

/** @param {"answer" | "cancel"} action @param {object} body */
async function send(action, body) {
  isSending = true;
  try {
    const reply = await request(`${pick.url}/${action}`, JSON.stringify(body)).catch(() => null);
    // The request may have arrived even if no reply did, so the pick's state decides.
    const current = reply?.ok && reply.json.questions ? reply.json : await fetchPick();
    if (current.status === "pending") {
      const { detail, field } = reply && reply.status < 500 ? reply.json : {};
      const userMessage = detail?.replace(`${field}: `, "");
      throw Object.assign(new Error("the pick is still open"), { userMessage, field });
    }
    const draft = takeDraft(pick.id);
    if (draft && reply?.status === 409) noteRefusal(draft);
    finish(current, reply?.ok && action === "answer" ? undefined : draft);
  } finally {
    isSending = false;
  }
}

/** Check whether the pick has expired, or was closed elsewhere. */
async function refresh() {
  if (!isOpen || document.hidden) return;
  const current = await fetchPick().catch(() => pick);
  if (!isOpen || isSending || current.status === "pending") return;
  finish(current, takeDraft(pick.id));
}

/** @param {Pick} closed @param {Draft} [draft] */
function finish(closed, draft) {
  isOpen = false;
  if (draft) saveLastDraft(pick.id, draft);
  closeViewer();
  displayEnding(createOutcome(closed, t, draft));
  postClosed(pick.id, closed.status);
}

if (pick.status === "pending") {
  display(
    pick.questions[0].question,
    createPicker({
      questions: pick.questions,
      t,
      heading: "h1",
      draftKey: pick.id,
      dropZone: document.documentElement,
      onSubmit: (body) => send("answer", body),
      onCancel: () => send("cancel", {}),
      onTouch: () => fetch(`${pick.url}/touch`, { method: "POST" }),
    }),
  );
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", refresh);
} else {
  finish(pick, findLastDraft(pick.id) ?? takeDraft(pick.id));
}
