/**
 * Every host uses this picker. The caller gives it its data, and `--pl-*` variables its colours.
 */

import { createActionBar } from "./action-bar.js";
import {
  bodyOf,
  emptyEntry,
  hasContent,
  hashOf,
  hasMoreThanTicks,
  lengthProblem,
} from "./answer.js";
import { createAttachments, watchForFiles } from "./attachments.js";
import { element, fill, isPlainEnter } from "../common/dom.js";
import { openDraft, removeFile, saveDraft, takeDraft } from "./drafts.js";
import { createQuestion } from "./question.js";
import { closeViewer } from "../viewer/viewer-dialog.js";

/** These events show that a person is present. A page that is merely open or hovered fires none. */
const TOUCHES = ["pointerdown", "keydown", "wheel", "input", "drop"];
const TOUCH_INTERVAL_MS = 1000;

/**
 * Create the picker. When `onSubmit` or `onCancel` resolves, the draft is removed. When one
 * rejects, the entries stay and the error's `userMessage` is shown, with the name of the attachment
 * that its `field` points to. If the pick closes some other way, call `closeViewer` and
 * `takeDraft`.
 * @param {object} given
 * @param {import("./questions.js").Question[]} given.questions
 * @param {import("../common/strings.js").Strings} given.t
 * @param {"h1" | "h2"} given.heading
 * @param {string} given.draftKey
 * @param {(body: import("./answer.js").Body) => Promise<unknown>} given.onSubmit
 * @param {() => Promise<unknown>} given.onCancel
 * @param {() => Promise<unknown>} given.onTouch Tells the service that the person is here.
 * @param {HTMLElement} [given.dropZone] Where files may be pasted or dropped. The default is the
 *   picker.
 * @param {(detail: string) => HTMLElement} [given.drawDetail] The default draws plain text.
 */
export function createPicker({
  questions,
  t,
  heading,
  draftKey,
  onSubmit,
  onCancel,
  onTouch,
  dropZone,
  drawDetail = (detail) => element("p", "pl-detail", {}, detail),
}) {
  const draft = openDraft(draftKey, questions);
  const { entries } = draft;
  const isLast = () => draft.at === questions.length - 1;
  let touchedAt = -Infinity;

  const body = element("div", "pl-body");
  const message = element("p", "pl-message", { role: "alert" });
  const report = (/** @type {string} */ problem) => fill(message, outdated + problem);
  /**
   * This warning about what a reload lost precedes each message until the person does something.
   */
  let outdated = draft.isOutdated ? `${t.draftOutdated} ` : "";
  const attachments = createAttachments({ draft, draftKey, t, onChange, report });
  const pages = questions.map(createPage);
  const bar = createActionBar(t);
  const back = bar.button(t.back, () => turnTo(draft.at - 1));
  const primary = bar.button("", forward, "pl-primary");
  bar.reset([bar.button(t.cancel, cancel, "pl-quiet"), back, bar.button(t.skip, skip), primary]);
  const actions = element("div", "pl-actions", {}, message, bar.element);
  const picker = element("div", "pl-picker", { lang: t.language, tabIndex: -1 }, body, actions);

  /** @param {import("./questions.js").Question} question @param {number} index */
  function createPage(question, index) {
    const step = questions.length > 1 ? t.step(index + 1, questions.length) : "";
    const entry = entries[index];
    return createQuestion({ question, entry, step, heading, t, drawDetail, onChange });
  }

  function resetActions() {
    fill(message);
    bar.reset();
  }

  function onChange() {
    entries[draft.at].isSkipped = false;
    draft.sent = undefined;
    resetActions();
    if (!saveDraft(draftKey, draft)) report(t.draftTooLarge);
  }

  function draw() {
    back.hidden = draft.at === 0;
    fill(primary, isLast() ? t.submit : t.forward);
    attachments.draw();
    fill(body, pages[draft.at].element, attachments.element);
  }

  /** @param {number} index */
  function turnTo(index) {
    draft.at = index;
    onChange();
    draw();
    pages[index].title.focus({ preventScroll: true });
    pages[index].title.scrollIntoView({ block: "nearest" });
  }

  function forward() {
    const problem = lengthProblem(entries[draft.at], t);
    if (problem) report(problem);
    else if (hasContent(entries[draft.at])) leave(false);
    else report(questions[draft.at].images?.length === 1 ? t.needReview : t.needAnswer);
  }

  function skip() {
    // Skipping loses no tick, unless it also submits, since Back restores it.
    const isCostly = isLast() ? hasContent : hasMoreThanTicks;
    if (isCostly(entries[draft.at])) ask(t.confirmSkip, t.doSkip, discardAndSkip);
    else leave(true);
  }

  function discardAndSkip() {
    if (isLast()) return leave(true); // The entry stays, in case the answer does not go through.
    const { at } = draft;
    for (const { id } of entries[at].attachments) removeFile(draftKey, id);
    entries[at] = emptyEntry(questions[at]);
    pages[at] = createPage(questions[at], at);
    leave(true);
  }

  function cancel() {
    const run = () => attempt("cancel", onCancel);
    if (entries.some(hasContent)) ask(t.confirmCancel, t.doCancel, run);
    else run();
  }

  /** @param {string} question @param {string} verb @param {() => void} proceed */
  function ask(question, verb, proceed) {
    const dismiss = () => {
      resetActions();
      primary.focus();
    };
    const confirmed = () => {
      dismiss();
      proceed();
    };
    report(question);
    bar.confirm(verb, confirmed, dismiss);
  }

  /** @param {boolean} isSkipped */
  function leave(isSkipped) {
    entries[draft.at].isSkipped = isSkipped;
    if (!isLast()) return turnTo(draft.at + 1);
    attempt("answer", async () => {
      if (!(await attachments.areReady())) throw { userMessage: message.textContent };
      await onSubmit(bodyOf(entries));
    });
  }

  /** @param {"answer" | "cancel"} what @param {() => Promise<unknown>} send */
  async function attempt(what, send) {
    const focused = document.activeElement;
    draft.sent = what;
    if (what === "answer") (draft.attempts ??= []).push(hashOf(bodyOf(entries)));
    saveDraft(draftKey, draft);
    resetActions();
    setBusy(true);
    try {
      await send();
      takeDraft(draftKey);
    } catch (error) {
      report(explain(Object(error)));
    }
    setBusy(false);
    if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus();
  }

  /**
   * Lock the form while an answer is sent, since later edits would be lost.
   * @param {boolean} busy
   */
  function setBusy(busy) {
    bar.isBusy = body.inert = busy;
    picker.ariaBusy = busy ? "true" : null;
  }

  /** Return the message for a failed try. @param {{userMessage?: string, field?: string}} error */
  function explain({ userMessage, field }) {
    const sent = entries.flatMap((entry) => (entry.isSkipped ? [] : entry.attachments));
    const refused = sent[Number(/^attachments\[(\d+)]/.exec(field ?? "")?.[1])];
    if (refused) return t.attachmentRefused(refused.name, userMessage ?? "");
    return userMessage || t.submitFailed;
  }

  /** @param {Event} event */
  function touch({ timeStamp }) {
    outdated = "";
    if (!picker.isConnected || timeStamp - touchedAt < TOUCH_INTERVAL_MS) return;
    touchedAt = timeStamp;
    onTouch().catch(() => {});
  }

  /** @param {Element | null} area */
  function watchForTouches(area) {
    for (const type of TOUCHES)
      area?.addEventListener(type, touch, { capture: true, passive: true });
  }

  watchForTouches(dropZone ?? picker);
  // A viewer that this click has opened lies outside the picker.
  picker.addEventListener("click", () => watchForTouches(document.querySelector(".pl-viewer")));
  picker.onkeydown = (event) => {
    if (event.key === "Enter" && event.repeat && !(event.target instanceof HTMLTextAreaElement)) {
      return event.preventDefault(); // A held key must not run through all the questions.
    }
    if (!isPlainEnter(event) || event.target instanceof HTMLButtonElement) return;
    event.preventDefault();
    if (!event.repeat && !bar.isBusy) forward();
  };
  watchForFiles(
    dropZone ?? picker,
    (files) => {
      if (!picker.isConnected || bar.isBusy) return;
      closeViewer(); // The viewer would hide the new attachments and any error.
      attachments.add(files);
    },
    (isOver) => picker.classList.toggle("pl-dropping", isOver),
  );

  draw();
  report("");
  return picker;
}
