/** This module describes what a person has entered, and turns it into the API's answer. */

import { limits } from "../limits.js";

/** @import { Size } from "../common/sizes.js" */
/** @import { Answer, Question } from "./questions.js" */

/**
 * A region is measured in whole pixels of the upright, full-size image. A point has a width and a
 * height of 0.
 * @typedef {{x: number, y: number, width: number, height: number}} Region
 * @typedef {Region & {comment: string}} Mark
 */

/** @typedef {{label: string, marks: Mark[], size?: Size}} Feedback The marks on one image. */

/**
 * @typedef {object} Attachment
 * @property {string} id
 * @property {string} name
 * @property {string} [data] The file as a data URI, once it has been read.
 */

/**
 * @typedef {object} Entry An entry holds what the person entered for one question.
 * @property {string} question The question's id.
 * @property {string[]} selected
 * @property {string} custom
 * @property {Feedback[]} feedback The marks, with one item for each of the question's images.
 * @property {Attachment[]} attachments
 * @property {boolean} isSkipped A skipped entry is not sent, but returns if the person goes back.
 */

/**
 * @typedef {object} Body
 * @property {Answer[]} answers
 * @property {{question: string, label: string, marks: Mark[]}[]} [feedback]
 * @property {{question: string, data: string, name: string}[]} [attachments]
 */

/** @param {Question} question @returns {Entry} */
export function emptyEntry({ id, options = [], images = [] }) {
  const feedback = images.flatMap(({ option }) =>
    options[option] ? [{ label: options[option].label, marks: [] }] : [],
  );
  return { question: id, selected: [], custom: "", feedback, attachments: [], isSkipped: false };
}

/** @param {Entry} entry */
export function hasContent(entry) {
  return entry.selected.length > 0 || hasMoreThanTicks(entry);
}

/** @param {Entry} entry */
export function hasMoreThanTicks({ custom, feedback, attachments }) {
  const isMarked = feedback.some(({ marks }) => marks.length > 0);
  return custom.trim() !== "" || isMarked || attachments.length > 0;
}

/**
 * Return a message about the first text that is too long to send, if there is one. A text box's
 * `maxLength` is not used, because it would silently cut what is pasted.
 * @param {{custom: string, feedback: Feedback[]}} entry
 * @param {import("../common/strings.js").Strings} t
 */
export function lengthProblem({ custom, feedback }, t) {
  const comments = feedback.flatMap(({ label, marks }) =>
    marks.map(({ comment }, index) => ({
      name: t.commentOnImage(index + 1, label),
      text: comment,
      most: limits.textCharacters,
    })),
  );
  const typed = { name: t.typedAnswer, text: custom, most: limits.customCharacters };
  for (const { name, text, most } of [typed, ...comments]) {
    const { length } = [...text.trim()];
    if (length > most) return t.tooLong(name, length, most);
  }
}

/** Build the body of the request that answers a pick. @param {Entry[]} entries @returns {Body} */
export function bodyOf(entries) {
  const answers = entries.map(({ question: id, selected, custom, isSkipped }) =>
    isSkipped
      ? { id, selected: [] }
      : { id, selected, ...(custom.trim() && { custom: custom.trim() }) },
  );
  const given = entries.filter((entry) => !entry.isSkipped);
  const feedback = given.flatMap(({ question, feedback }) =>
    feedback
      .filter(({ marks }) => marks.length > 0)
      .map(({ label, marks }) => ({
        question,
        label,
        marks: marks.map((mark) => ({ ...mark, comment: mark.comment.trim() })),
      })),
  );
  const attachments = given.flatMap(({ question, attachments }) =>
    attachments.map(({ data = "", name }) => ({ question, data, name })),
  );
  return {
    answers,
    ...(feedback.length > 0 && { feedback }),
    ...(attachments.length > 0 && { attachments }),
  };
}

/**
 * Return a short hash that is the same for an answer and for the pick's record of it. Attachments
 * are only counted, since the record does not hold their data.
 * @param {Recorded} answer
 */
export function hashOf({ answers = [], feedback = [], attachments = [] }) {
  const summary = JSON.stringify([
    answers.map(({ id, selected, custom }) => [id, selected.toSorted(), custom ?? ""]),
    feedback.map(({ question, label, marks }) => [
      [question, label],
      marks.map((mark) => [mark.x, mark.y, mark.width, mark.height, mark.comment ?? ""]),
    ]),
    attachments.map(({ question }) => question),
  ]);
  // This is FNV-1a. The browser's own digests are absent over plain HTTP.
  const step = (/** @type {number} */ hash, /** @type {number} */ byte) =>
    Math.imul(hash ^ byte, 0x01000193);
  return new TextEncoder().encode(summary).reduce(step, 0x811c9dc5);
}

/** @typedef {Partial<Omit<Body, "attachments">> & {attachments?: {question: string}[]}} Recorded */

/**
 * Return whether these entries are the answer that a pick has recorded.
 * @param {Entry[]} entries @param {Recorded} record
 */
export function isRecorded(entries, record) {
  return hashOf(bodyOf(entries)) === hashOf(record);
}
