/**
 * This module lets a person attach their own images to an answer, by picking, pasting or dropping.
 */

import { element, fill, icon, iconButton, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { randomHex } from "../common/random.js";
import { readFile, saveFile } from "./drafts.js";
import { limits } from "../limits.js";

/** @import { Attachment, Entry } from "./answer.js" */

// A browser has no type for a format that it does not know. The server judges those.
const ATTACHABLE = /^(image\/|application\/(pdf|octet-stream)$|$)/;
/** This matches a data URI that is labelled as a PDF, or starts like one. */
export const PDF = /^data:(application\/pdf|[^,]*,JVBERi)/;

/**
 * Create the list of attachments. It serves all the questions, since the limit is per answer.
 * @param {object} given
 * @param {import("./drafts.js").Draft} given.draft
 * @param {string} given.draftKey
 * @param {import("../common/strings.js").Strings} given.t
 * @param {() => void} given.onChange
 * @param {(problem: string) => void} given.report
 */
export function createAttachments({ draft, draftKey, t, onChange, report }) {
  const chooser = createChooser(add);
  const attach = textButton(t.attach, () => chooser.click(), "pl-small", "attach");
  const hint = element("span", "pl-hint pl-for-mouse", {}, t.attachHint);
  const list = element("ul", "pl-attached", { ariaLabel: t.attached });
  const aboutPdf = element("p", "pl-hint", { role: "status", hidden: true }, t.firstPageOnly);
  /** @type {Promise<unknown>[]} */
  const reading = [];
  /** These files could not be read. The list is reset when files are added. @type {string[]} */
  let lost = [];

  /** Return a message if the answer has no room for this file. @param {File} file */
  function limitProblem({ name }) {
    const count = draft.entries.flatMap((entry) => entry.attachments).length;
    return count >= limits.answerAttachments
      ? t.tooManyAttached(name, limits.answerAttachments)
      : null;
  }

  /** @param {File[]} files */
  function add(files) {
    const entry = draft.entries[draft.at];
    const problems = [];
    lost = [];
    for (const file of files) {
      const problem = fileProblem(file, t) ?? limitProblem(file);
      if (problem) problems.push(problem);
      else {
        const attachment = { id: randomHex(), name: file.name };
        entry.attachments.push(attachment);
        receive(entry, attachment, keep(attachment.id, file));
      }
    }
    onChange();
    draw();
    if (problems.length > 0) report(problems.slice(0, 3).join(" "));
    list.scrollIntoView({ block: "nearest" });
  }

  /**
   * Read a file, store it for the draft, and return its data URI.
   * @param {string} id @param {File} file
   */
  async function keep(id, file) {
    const data = await dataUriOf(file);
    if (data) await saveFile(draftKey, id, data);
    return data;
  }

  /**
   * Fill in an attachment's data once it arrives, or remove the attachment if none does.
   * @param {Entry} entry @param {Attachment} attachment @param {Promise<string | undefined>} data
   */
  function receive(entry, attachment, data) {
    const done = data.then((uri) => {
      attachment.data = uri;
      if (uri) return draw();
      remove(entry, attachment);
      lost.push(attachment.name);
      report(t.attachmentsLost(lost));
    });
    reading.push(done);
  }

  /** @param {Entry} entry @param {Attachment} attachment */
  function remove(entry, attachment) {
    entry.attachments = entry.attachments.filter((other) => other !== attachment);
    onChange();
    draw();
  }

  function draw() {
    const entry = draft.entries[draft.at];
    const items = entry.attachments.map((attachment) => {
      const discard = iconButton("close", t.removeNamed(attachment.name), () => {
        remove(entry, attachment);
        attach.focus();
        absorbSecondClick();
      });
      const name = element("span", "", { title: attachment.name }, attachment.name);
      return element("li", "", {}, preview(attachment), name, discard);
    });
    fill(list, ...items);
    list.hidden = items.length === 0;
    aboutPdf.hidden = !entry.attachments.some(({ data }) => PDF.test(data ?? ""));
  }

  for (const entry of draft.entries) {
    for (const attachment of entry.attachments.filter(({ data }) => !data)) {
      receive(entry, attachment, readFile(draftKey, attachment.id));
    }
  }

  return {
    element: element("div", "pl-attachments", {}, attach, hint, list, aboutPdf, chooser),
    add,
    draw,
    /** Wait for the files, and return whether all of them could be read. */
    async areReady() {
      const all = draft.entries.flatMap((entry) => entry.attachments);
      await Promise.all(reading);
      return all.every(({ data }) => data);
    },
  };
}

/**
 * Return a message that says why a file cannot be sent as an image, or undefined if it can.
 * @param {File} file
 * @param {import("../common/strings.js").Strings} t
 */
export function fileProblem({ name, type, size }, t) {
  if (!ATTACHABLE.test(type) || size === 0) return t.notAnImage(name);
  if (size > limits.imageBytes) return t.tooLarge(name, limits.imageBytes / 2 ** 20);
}

/**
 * Create a hidden file input, whose `click` lets the person pick images.
 * @param {(files: File[]) => void} onFiles
 */
export function createChooser(onFiles) {
  const accept = "image/*,.heic,.heif,.avif,.pdf";
  const chooser = element("input", "", { type: "file", accept, multiple: true, hidden: true });
  chooser.onchange = () => {
    onFiles([...(chooser.files ?? [])]);
    chooser.value = "";
  };
  return chooser;
}

/**
 * Call `onFiles` with the files that are pasted or dropped in `zone`.
 * @param {HTMLElement} zone
 * @param {(files: File[]) => void} onFiles
 * @param {(isOver: boolean) => void} onHover
 * @param {AbortSignal} [signal] Aborting it removes the listeners.
 */
export function watchForFiles(zone, onFiles, onHover, signal) {
  zone.addEventListener(
    "paste",
    (event) => {
      const { files = [], types = [] } = event.clipboardData ?? {};
      // Office programs copy a picture along with text. In a text box, the person means the text.
      const isText = ["text/plain", "text/html"].every((type) => types.some((t) => t === type));
      if (files.length === 0 || (isText && event.target instanceof HTMLTextAreaElement)) return;
      event.preventDefault();
      event.stopPropagation();
      onFiles([...files]);
    },
    { signal },
  );
  for (const type of /** @type {const} */ (["dragenter", "dragover", "dragleave", "drop"])) {
    zone.addEventListener(
      type,
      (event) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        event.stopPropagation(); // A host may take dropped files for itself.
        onHover(type === "dragenter" || type === "dragover");
        if (type === "drop") onFiles([...event.dataTransfer.files]);
      },
      { signal },
    );
  }
}

/**
 * Read a file as a data URI, or return undefined if that fails.
 * @param {File} file @returns {Promise<string | undefined>}
 */
export function dataUriOf(file) {
  const reader = new FileReader();
  reader.readAsDataURL(file);
  return new Promise((resolve) => {
    reader.onloadend = () => resolve(reader.result?.toString());
  });
}

/**
 * Create an attachment's preview, or an icon if the browser cannot draw its format.
 * @param {Attachment} attachment
 */
function preview({ data }) {
  if (!data) return element("span", "pl-spinner");
  const image = element("img", "", { src: data, alt: "", draggable: false });
  image.onerror = () => image.replaceWith(icon("picture"));
  return image;
}
