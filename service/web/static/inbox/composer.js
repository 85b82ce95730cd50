/** The composer holds the images, marks and note that a person is about to send to their agent. */

import { element, fill, icon, iconButton, isPlainEnter, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { thumbnail } from "../common/pictures.js";
import { limits } from "../limits.js";
import { lengthProblem } from "../picker/answer.js";
import { createChooser, fileProblem, PDF, watchForFiles } from "../picker/attachments.js";
import { serialised } from "../picker/drafts.js";
import { drawMarks } from "../viewer/marks.js";
import { closeViewer, openViewer } from "../viewer/viewer.js";
import { InboxDraft } from "./draft.js";
import { receiptParts } from "./receipt.js";
import { inboxWords } from "./strings.js";

/** @import { Picture } from "../common/pictures.js" */
/** @import { Mode } from "../viewer/viewer.js" */
/** @import { DraftImage, StoredPicture } from "./draft.js" */

/** This matches PNG, JPEG and GIF by their first bytes. Browsers draw these as the server does. */
const DRAWABLE = /^data:[^,]*,(iVBORw|\/9j\/|R0lGOD)/;

/**
 * @typedef {object} Service The composer reaches picledger through these functions.
 * @property {(request: object) => Promise<{id: string}>} send Sends an item, and rejects as the
 *   picker's `onSubmit` does.
 * @property {(id: string) => Promise<boolean>} [postToChat] Resolves with whether the chat took it.
 * @property {() => Promise<{id: string, client?: string}[]>} [sessions] Lists the sessions to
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
  /** @type {{id: string, client?: string}[]} */
  let sessions = [];
  let isBusy = false;
  /** What each part was last drawn from. @type {Map<Element, string>} */
  const drawn = new Map();
  /** @type {WeakMap<DraftImage, Picture>} */
  const ownPictures = new WeakMap();

  const chooser = createChooser(addFiles);
  const strip = element("ul", "pl-strip", { ariaLabel: t.attached });
  const note = element("textarea", "pl-typed", {
    autocomplete: "off", // The draft restores the text, so the browser must not.
    placeholder: words.notePrompt,
    ariaLabel: words.note,
  });
  const to = element("select", "", { ariaLabel: words.to });
  const recipient = element("label", "pl-recipient", { hidden: !service.sessions }, words.to, to);
  const submit = action(words.send, send, "pl-primary");
  const usual = [recipient, action(words.discard, askToDiscard, "pl-discard"), submit];
  const buttons = element("div", "pl-buttons", {}, ...usual);
  const aboutPdf = element("p", "pl-hint", { role: "status" }, t.firstPageOnly);
  const fields = element("div", "", {}, strip, aboutPdf, note);
  const form = element("div", "pl-draft", {}, fields, buttons);
  const message = element("p", "pl-message", { role: "alert" });
  const dismiss = iconButton("close", t.close, () => report(""));
  const receipt = element("div", "pl-receipt", { role: "status" });
  const properties = { ariaLabel: words.composer, lang: t.language, tabIndex: -1 };
  const problems = element("div", "pl-problems", {}, message, dismiss);
  const node = element("section", "pl-picker pl-composer", properties, receipt, problems, form);

  /** @param {string} label @param {() => void} act */
  function action(label, act, className = "") {
    const onclick = () => {
      if (!isBusy) act();
      absorbSecondClick();
    };
    return textButton(label, onclick, className);
  }

  /** @param {string} problem */
  function report(problem) {
    fill(message, problem);
    if (!buttons.contains(submit)) fill(buttons, ...usual);
    draw();
  }

  function onChange(problem = "") {
    delete draft.content.receipt;
    const isKept = draft.save();
    report(problem || (isKept ? "" : t.draftTooLarge));
  }

  /**
   * Fill a part unless it shows this already, so that it keeps its focus and its loaded images.
   * @param {Element} part
   * @param {object} state
   * @param {() => import("../common/dom.js").Child[]} children
   */
  function redraw(part, state, children) {
    if (drawn.get(part) === serialised(state)) return;
    drawn.set(part, serialised(state));
    fill(part, ...children());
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
    if (wasEmpty && !form.hidden) listSessions();
    const looks = content.images.map(({ ref, data, marks }) => [ref, !data, marks.map(t.region)]);
    redraw(strip, looks, () => [...content.images.map(card), service.convert && addButton()]);
    redraw(receipt, [content.receipt], () =>
      content.receipt ? receiptParts(content.receipt, t, () => onChange()) : [],
    );
    drawSessions();
  }

  function drawSessions() {
    const origin = draft.origin();
    const id = draft.content.to ?? origin?.sessionId ?? "";
    const shownBy = { id: origin?.sessionId ?? "", client: origin?.client };
    const all = [{ id: "" }, shownBy, ...sessions, { id }];
    /** @type {Map<string, string>} */
    const names = new Map();
    for (const one of /** @type {typeof sessions} */ (all)) {
      const name = [one.client, one.id].filter(Boolean).join(" · ") || words.anySession;
      if (one.client || !names.has(one.id)) names.set(one.id, name);
    }
    redraw(to, [...names], () => [...names].map(([value, name]) => new Option(name, value)));
    to.value = id;
  }

  async function listSessions() {
    sessions = (await service.sessions?.().catch(() => sessions)) ?? [];
    drawSessions();
  }

  function addButton() {
    const add = iconButton("zoomIn", words.addImages, () => chooser.click());
    return element("li", "pl-add", {}, add, chooser);
  }

  /** What the browser can draw of an image, if anything. @param {DraftImage} image */
  function pictureOf(image) {
    const { picture, data = "", label } = image;
    if (DRAWABLE.test(data) && !ownPictures.has(image)) {
      ownPictures.set(image, { url: data, title: label });
    }
    return picture ?? ownPictures.get(image);
  }

  /** @param {DraftImage} image @param {number} index */
  function card(image, index) {
    const name = image.label || t.image(index + 1);
    const picture = pictureOf(image);
    const frame = picture
      ? thumbnail(picture, t)
      : element("span", "pl-frame", {}, element("span", "pl-failed", {}, icon("picture"), name));
    if (picture) drawMarks(frame.appendChild(element("span", "pl-layer")), image);
    const count =
      image.marks.length > 0 && element("span", "pl-number", {}, `${image.marks.length}`);
    const mark = textButton(t.mark, () => markOwn(image), "", "mark");
    Object.assign(mark, { ariaLabel: t.markImage(name), title: name });
    const remove = iconButton("close", t.removeNamed(name), () => {
      draft.remove([image]);
      onChange();
      node.focus();
      absorbSecondClick();
    });
    return element("li", "", {}, element("div", "pl-strip-image", {}, frame, mark, count), remove);
  }

  /** Open the editor on an image of the draft. @param {DraftImage} image */
  async function markOwn(image) {
    absorbSecondClick();
    try {
      if (!pictureOf(image)) {
        if (!image.data || !service.convert) return report(t.unreadable(image.label));
        ownPictures.set(image, { ...(await service.convert(image.data)), title: image.label });
        drawn.delete(strip);
        draw();
      }
    } catch (error) {
      return report(words.cannotMark(image.label, Object(error).message));
    }
    const images = draft.content.images.filter(pictureOf);
    if (!images.includes(image)) return;
    view(
      images.flatMap((one) => pictureOf(one) ?? []),
      images,
      images.indexOf(image),
      "mark",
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
    openViewer(pictures, index, t, { answering, mode });
    document.querySelector(".pl-viewer")?.addEventListener("close", () => isChanged && focus());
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
      strip.scrollLeft = strip.scrollWidth;
      if (!form.hidden && !node.contains(document.activeElement)) focus();
    });
  }

  function askToDiscard() {
    const discard = () => {
      draft.discard();
      report("");
    };
    const keep = action(t.keepEditing, () => {
      report("");
      focus();
    });
    report(words.confirmDiscard);
    fill(buttons, action(words.discard, discard, "pl-danger"), keep);
    keep.focus();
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
    isBusy = fields.inert = to.disabled = busy;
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
    if (!event.repeat && !isBusy) send();
  };
  to.onfocus = listSessions;
  to.onchange = () => {
    draft.content.to = to.value;
    onChange();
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
  form.hidden = true;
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
