/** The choice card in the composer. */

import { element } from "../../../web/static/dom.js";
import { createPicker } from "../../../web/static/picker.js";
import { readMarker } from "../../../web/static/questions.js";
import { imageUrl } from "./base.js";

/** @import { Answer, Question } from "../../../web/static/questions.js" */

/**
 * @typedef {object} Interaction
 * @property {Question[]} questions
 * @property {(given: {answers: Answer[]}) => Promise<void>} answer
 * @property {() => Promise<void>} dismiss
 */

// What the host half appended for dsh's own card.
const DRAWN = /(?:\n\n!\[\d+\]\(\S+\))+$/;

/** @param {Partial<Interaction> | undefined} interaction */
export function isOurs(interaction) {
  return Array.isArray(interaction?.questions) && interaction.questions.some(readMarker);
}

/** @param {Interaction} interaction @param {import("../../../web/static/strings.js").Strings} t */
export function createCard(interaction, t) {
  const picker = createPicker({
    questions: interaction.questions.map(withImages),
    t,
    heading: "h2",
    draftKey: `dsh:${interaction.questions.map((question) => readMarker(question)?.pickId)}`,
    onSubmit: ({ answers }) => interaction.answer({ answers }),
    onCancel: () => interaction.dismiss(),
  });
  return element("div", "pl-composer", {}, picker);
}

/** @param {Question} question */
function withImages(question) {
  const marker = readMarker(question);
  if (!marker) return question;
  const images = marker.images.map((option) => ({
    option,
    url: imageUrl(`${marker.pickId}/${option}`),
  }));
  return { ...question, images, detail: question.detail?.replace(DRAWN, "") };
}
