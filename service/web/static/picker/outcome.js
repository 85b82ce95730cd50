/**
 * This module shows a closed pick: how it ended, its answer, and any entries that were not sent.
 */

import { hasContent, hashOf, isRecorded } from "./answer.js";
import { element, fill, icon, textButton } from "../common/dom.js";
import { createGallery } from "../viewer/gallery.js";
import { createComments } from "../viewer/marks.js";
import { displayed } from "./questions.js";
import { isLongPage, knownSize } from "../common/sizes.js";

/** @import { Entry, Mark } from "./answer.js" */
/** @import { Draft } from "./drafts.js" */
/** @import { Question } from "./questions.js" */
/** @import { Strings } from "../common/strings.js" */

/**
 * @typedef {object} Pick
 * @property {"pending" | "answered" | "cancelled" | "expired" | "missing"} status
 *   The server never says "missing": it stands for a pick that the server no longer has.
 * @property {Question[]} questions
 * @property {import("./questions.js").Answer[]} [answers]
 * @property {{question: string, label: string, url: string}[]} [chosen]
 * @property {{question: string, label: string, marks: Mark[], marked?: {url: string}}[]} [feedback]
 * @property {{question: string, url: string, name?: string}[]} [attachments]
 */

/** @typedef {"answered" | "alreadyAnswered" | "cancelled" | "expired" | "missing"} Ending */

/** @type {Record<Ending, import("../common/dom.js").Icon>} */
const ENDING_ICONS = {
  answered: "done",
  alreadyAnswered: "alert",
  cancelled: "close",
  expired: "ended",
  missing: "broken",
};

/**
 * @param {Ending} ending
 * @param {Strings} t
 * @param {"h1" | "h2"} heading
 */
export function createNotice(ending, t, heading) {
  return element(
    "header",
    `pl-notice pl-${ending}`,
    {},
    icon(ENDING_ICONS[ending]),
    element(heading, "pl-title", { tabIndex: -1 }, t[ending]),
    element("p", "pl-detail", {}, t[`${ending}Detail`]),
  );
}

/**
 * Create the view of a closed pick.
 * @param {Pick} pick
 * @param {Strings} t
 * @param {Draft} [draft] The result of `takeDraft`, which is shown unless it is the recorded
 *   answer. After a 409, pass it to `noteRefusal` first.
 */
export function createOutcome(pick, t, draft) {
  const status = pick.status === "pending" ? "missing" : pick.status;
  // An answer whose reply was lost is this person's own, whatever they changed afterwards.
  const isOwn = status === "answered" && Boolean(draft?.attempts?.includes(hashOf(pick)));
  const lost = draft && !isHonoured(draft, pick, isOwn) ? draft : undefined;
  const unsent = lost?.entries.filter(hasContent) ?? [];
  const isBeaten = status === "answered" && lost !== undefined && !isOwn;
  return element(
    "div",
    "pl-outcome",
    { lang: t.language },
    createNotice(isBeaten ? "alreadyAnswered" : status, t, "h1"),
    unsent.length > 0 && createUnsent(unsent, pick.questions, t, isOwn ? t.changedAfter : t.unsent),
    status === "answered" && lost && element("p", "pl-eyebrow", {}, t.recorded),
    ...pick.questions.map((question) => createRecord(question, pick, t)),
  );
}

/**
 * Return whether the pick closed as this draft asked, so that nothing was lost.
 * @param {Draft} draft @param {Pick} pick @param {boolean} isOwn
 */
function isHonoured({ sent, entries }, pick, isOwn) {
  if (pick.status === "cancelled") return sent === "cancel";
  return pick.status === "answered" && (isOwn || sent !== "refused") && isRecorded(entries, pick);
}

/** @param {Question} question @param {Pick} pick @param {Strings} t */
function createRecord({ id, question, options = [], images = [] }, pick, t) {
  /** @type {<T extends {question: string}>(all?: T[]) => T[]} */
  const own = (all = []) => all.filter((item) => item.question === id);
  const [chosen, feedback, attached] = [
    own(pick.chosen),
    own(pick.feedback),
    own(pick.attachments),
  ];
  const { selected = [], custom } = pick.answers?.find((answer) => answer.id === id) ?? {};
  const texts = selected.filter((label) => !chosen.some((image) => image.label === label));
  /** @param {import("../common/pictures.js").Picture[]} pictures */
  const gallery = (pictures) => pictures.length > 0 && createGallery(pictures, t);
  /**
   * Return a long page's size, so that it is drawn as one. Its thumbnail shows only its top, and
   * looks like a whole image.
   * @param {string} label
   */
  function longPageSize(label) {
    const size = knownSize(images.find(({ option }) => options[option]?.label === label) ?? {});
    return size && isLongPage(size) ? size : {};
  }
  /** @param {string} url @param {string} label */
  const picture = (url, label, title = displayed(label).title) => ({
    url,
    title,
    ...longPageSize(label),
  });
  const parts = [
    gallery(chosen.map(({ url, label }) => picture(url, label))),
    ...texts.map((label) => element("p", "pl-choice", {}, displayed(label).title)),
    custom && element("blockquote", "", {}, custom),
    ...feedback.flatMap(({ label, marks, marked }) => [
      marked && gallery([picture(marked.url, label, t.marksOn(displayed(label).title))]),
      createComments(marks, t),
    ]),
    gallery(
      attached.map(({ url, name }, index) => ({ url, title: name ?? t.attachment(index + 1) })),
    ),
  ];
  const isSkipped = pick.answers && !parts.some(Boolean);
  return element(
    "section",
    "pl-record",
    {},
    element("h2", "", {}, question),
    ...parts,
    isSkipped && element("p", "pl-detail", {}, t.skipped),
  );
}

/**
 * Show entries that were not sent as text, with a button to copy it.
 * @param {Entry[]} entries @param {Question[]} questions @param {Strings} t
 */
export function createUnsent(entries, questions, t, title = t.unsent) {
  const paragraphs = entries.map(({ question, selected, custom, feedback, attachments }) => {
    const lines = [
      questions.length > 1 && questions.find(({ id }) => id === question)?.question,
      ...selected.map((label) => `✓ ${displayed(label).title}`),
      custom.trim(),
      ...feedback.flatMap(({ label, marks }) => [
        marks.length > 0 && t.marksOn(displayed(label).title),
        ...marks.map((mark, index) => `${index + 1}. ${mark.comment} (${t.region(mark)})`),
      ]),
      ...attachments.map(({ name }, index) => `${t.attachment(index + 1)}: ${name}`),
    ];
    return lines.filter(Boolean).join("\n");
  });
  const text = element("blockquote", "", {}, paragraphs.join("\n\n"));
  const heading = element("h2", "", {}, title);
  return element("section", "pl-unsent", {}, heading, copyButton(text, t), text);
}

/** @param {HTMLElement} text @param {import("../common/strings.js").Strings} t */
export function copyButton(text, t) {
  // The newer clipboard API is absent over plain HTTP, and forbidden in most frames.
  const copy = textButton(t.copy, () => {
    getSelection()?.selectAllChildren(text);
    if (document.execCommand("copy")) fill(copy, t.copied);
  });
  return copy;
}
