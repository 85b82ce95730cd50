/** The composer holds the images, marks and note that a person is about to send to their agent. */

import { element, fill, fillIfChanged, iconButton, isPlainEnter } from "../common/dom.js";
import { limits } from "../limits.js";
import { createActionBar } from "../picker/action-bar.js";
import { lengthProblem } from "../picker/answer.js";
import { fileProblem, PDF, watchForFiles } from "../picker/attachments.js";
import { closeViewer } from "../viewer/viewer-dialog.js";
import { openViewer } from "../viewer/viewer.js";
import { InboxDraft } from "./draft.js";
import { receiptParts } from "./receipt.js";
import { createRecipient } from "./recipient.js";
import { inboxWords } from "./strings.js";
import { createStrip } from "./strip.js";

/** @import { Picture } from "../common/pictures.js" */
/** @import { Mode } from "../viewer/viewer.js" */
/** @import { DraftImage, StoredPicture } from "./draft.js" */
/** @import { Session } from "./recipient.js" */

/**
 * @typedef {object} Service The composer reaches picledger through these functions.
 * @property {(request: object) => Promise<{id: string}>} send Sends an item, and rejects as the
 *   picker's `onSubmit` does.
 * @property {(id: string) => Promise<boolean>} [postToChat] Resolves with whether the chat took it.
 * @property {() => Promise<Session[]>} [sessions] Lists the sessions to
 *   choose from.
 * @property {(data: string) => Promise<Omit<Picture, "title">>} [convert] Has the server render a
 *   data URI. Only if this is given can the person add their own files.
 */

/**
 * @param {object} given
 * @param {string} given.draftKey
 * @param {Service} given.service
 * @param {import("../common/strings.js").Strings} given.t
 * @param {AbortSignal} [given.signal] Abort it when the composer leaves the page.
 */
export function createComposer({ draftKey, service, t, signal }) {
  const words = inboxWords(t);
  const draft = new InboxDraft(draftKey, signal);
  const strip = createStrip({
    draft,
    convert: service.convert,
    t,
    onFiles: addFiles,
    onMark: (pictures, images, index) => view(pictures, images, index, "mark"),
    onRemove(image) {
      draft.remove([image]);
      onChange();
      node.focus();
    },
    report,
  });
  const note = element("textarea", "pl-typed", {
    autocomplete: "off", // The draft restores the text, so the browser must not.
    placeholder: words.notePrompt,
    ariaLabel: words.note,
  });
  const recipient = createRecipient({ draft, listSessions: service.sessions, t, onChange });
  const bar = createActionBar(t);
  const submit = bar.button(words.send, send, "pl-primary");
  bar.reset([recipient.node, bar.button(words.discard, askToDiscard, "pl-discard"), submit]);
  const aboutPdf = element("p", "pl-hint", { role: "status" }, t.firstPageOnly);
  const fields = element("div", "", {}, strip.node, aboutPdf, note);
  const form = element("div", "pl-draft", { hidden: true }, fields, bar.element);
  const message = element("p", "pl-message", { role: "alert" });
  const dismiss = iconButton("close", t.close, () => report(""));
  const receipt = element("div", "pl-receipt", { role: "status" });
  const properties = { ariaLabel: words.composer, lang: t.language, tabIndex: -1 };
  const problems = element("div", "pl-problems", {}, message, dismiss);
  const node = element("section", "pl-picker pl-composer", properties, receipt, problems, form);

  /** @param {string} problem */
  function report(problem) {
    fill(message, problem);
    bar.reset();
    draw();
  }

  function onChange(problem = "") {
    delete draft.content.receipt;
    const isKept = draft.save();
    report(problem || (isKept ? "" : t.draftTooLarge));
  }

  function draw() {
    const { content } = draft;
    const wasEmpty = form.hidden;
    form.hidden = draft.isEmpty();
    problems.hidden = !message.textContent;
    dismiss.hidden = !form.hidden;
    aboutPdf.hidden = !content.images.some(({ data }) => PDF.test(data ?? ""));
    node.hidden = form.hidden && problems.hidden && !content.receipt;
    if (note.value !== content.note) note.value = content.note;
    if (wasEmpty && !form.hidden) recipient.refresh();
    strip.draw();
    recipient.draw();
    fillIfChanged(receipt, content.receipt, () =>
      content.receipt ? receiptParts(content.receipt, t, () => onChange()) : [],
    );
  }

  /**
   * Open the viewer. An image joins the draft with its first mark, or by the viewer's button.
   * @param {Picture[]} pictures
   * @param {DraftImage[]} images The draft's image for each picture.
   * @param {number} index
   * @param {Mode} mode
   */
  function view(pictures, images, index, mode) {
    let isChanged = false;
    /** @param {DraftImage[]} added */
    const add = (added) => {
      for (const image of added) draft.add(image);
      isChanged = true;
      onChange();
    };
    const answering = {
      label: () => words.addToMessage,
      choose: (/** @type {number} */ at) => add([images[at]]),
      feedback: images,
      onMarksChange: () => add(images.filter(({ marks }) => marks.length > 0)),
    };
    const viewer = openViewer(pictures, index, t, { answering, mode });
    viewer.addEventListener("close", () => isChanged && focus());
  }

  /** Focus the note, except on a touch screen, where a keyboard would cover the images. */
  function focus() {
    (matchMedia("(pointer: coarse)").matches ? node : note).focus();
  }

  /** @param {File[]} files */
  function addFiles(files) {
    closeViewer(); // The viewer would hide the new images and any error.
    draft.files = draft.files.then(async () => {
      const problems = new Set();
      for (const file of files) {
        const isFull = draft.content.images.length >= limits.showImages;
        const problem = isFull ? words.tooMany(limits.showImages) : fileProblem(file, t);
        if (problem || !(await draft.addFile(file)))
          problems.add(problem ?? t.unreadable(file.name));
        onChange([...problems].slice(0, 3).join(" "));
      }
      strip.node.scrollLeft = strip.node.scrollWidth;
      if (!form.hidden && !node.contains(document.activeElement)) focus();
    });
  }

  function askToDiscard() {
    const discard = () => {
      draft.discard();
      report("");
    };
    const keep = () => {
      report("");
      focus();
    };
    report(words.confirmDiscard);
    bar.confirm(words.discard, discard, keep);
  }

  /** Return a message that says why the draft cannot be sent, or undefined if it can. */
  function draftProblem() {
    const { images, note } = draft.content;
    const lost = images.find(({ picture, data }) => !picture && !data);
    if (lost) return t.unreadable(lost.label);
    if (images.length === 0) return words.needImage;
    if (images.length > limits.showImages) return words.tooMany(limits.showImages);
    return lengthProblem({ custom: note, feedback: images }, t);
  }

  async function send() {
    const hadFocus = node.contains(document.activeElement);
    report("");
    setBusy(true);
    await draft.files;
    const [problem, names] = [draftProblem(), draft.content.images.map(({ label }) => label)];
    try {
      if (problem) report(problem);
      else announce(await draft.send(service.send));
    } catch (error) {
      const { userMessage, field = "" } = Object(error);
      const at = Number(/^images\[(\d+)]/.exec(field)?.[1]);
      const name = at in names && (names[at] || t.image(at + 1));
      report(name ? t.attachmentRefused(name, userMessage) : userMessage || words.sendFailed);
    }
    setBusy(false);
    if (hadFocus)
      (form.hidden ? (receipt.getElementsByTagName("button")[1] ?? node) : submit).focus();
  }

  /**
   * Tell the chat about an item. Do not await this, since a chat may never reply.
   * @param {string} id
   */
  async function announce(id) {
    if (await service.postToChat?.(id)) updateReceipt(id, { isPosted: true });
  }

  /**
   * @param {string} id
   * @param {{isPosted?: boolean, isRead?: boolean} | null} news Null means that the item is gone.
   */
  function updateReceipt(id, news) {
    const { content } = draft;
    if (content.receipt?.id !== id) return;
    content.receipt = news ? { ...content.receipt, ...news } : undefined;
    draft.save();
    draw();
  }

  /** @param {boolean} busy */
  function setBusy(busy) {
    bar.isBusy = fields.inert = recipient.select.disabled = busy;
    node.ariaBusy = busy ? "true" : null;
  }

  if (draft.content.isOutdated) fill(message, t.draftOutdated);
  note.oninput = () => {
    draft.content.note = note.value;
    onChange();
  };
  note.onkeydown = (event) => {
    if (!isPlainEnter(event)) return;
    event.preventDefault();
    if (!event.repeat && !bar.isBusy) send();
  };
  draft.addEventListener("replace", () => {
    // The editor would go on changing marks that are no longer the draft's.
    if (document.querySelector(".pl-viewer[data-mode=mark]")) closeViewer();
    report("");
  });
  if (service.convert) {
    const root = document.documentElement;
    watchForFiles(
      root,
      addFiles,
      (isOver) => root.classList.toggle("pl-drop-here", isOver),
      signal,
    );
  }
  draw();

  return {
    node,
    addFiles,
    updateReceipt,
    /** Return the id of the item that the receipt shows as unread, if there is one. */
    awaited: () => (draft.content.receipt?.isRead ? undefined : draft.content.receipt?.id),
    /** @param {StoredPicture[]} pictures @param {number} index @param {Mode} mode */
    open(pictures, index, mode) {
      const images = pictures.map((picture) => draft.imageOf(picture));
      view(pictures, images, index, mode);
    },
  };
}

/** @typedef {ReturnType<typeof createComposer>} Composer */
