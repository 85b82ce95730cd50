/** This card shows our picker in the place of dsh's composer. */

import { element, icon } from "../../../web/static/common/dom.js";
import { absorbSecondClick } from "../../../web/static/common/double-click.js";
import { createMarkdown } from "../../../web/static/picker/markdown.js";
import { createPicker } from "../../../web/static/picker/picker.js";
import { readMarker } from "../../../web/static/picker/questions.js";
import { askHost, imageUrl } from "./base.js";
import { describeFault } from "./status.js";
import { watchForClose } from "./unsent.js";

/** @import { Body } from "../../../web/static/picker/answer.js" */
/** @import { Answer, Question } from "../../../web/static/picker/questions.js" */
/** @import { Strings } from "./strings.js" */

/**
 * @typedef {object} Interaction This is dsh's handle on a pending question.
 * @property {string} sessionId
 * @property {Question[]} questions
 * @property {(given: {answers: Answer[]}) => Promise<void>} answer
 * @property {() => Promise<void>} dismiss
 * @property {(listener: () => void) => unknown} subscribe
 * @property {() => {closed: boolean}} getSnapshot
 */

// This matches the images that `host/ask.js` appended for dsh's own card.
const DRAWN = /(?:\n\n!\[\d+\]\(\S+\))+$/;

/**
 * These cards stay collapsed through a switch of chat.
 * @type {WeakSet<Interaction>} So that a card stays collapsed through a switch of chat.
 */
const collapsed = new WeakSet();

/** @param {Partial<Interaction> | undefined} interaction */
export function isOurs(interaction) {
  return Array.isArray(interaction?.questions) && interaction.questions.some(readMarker);
}

/** @param {Interaction} interaction @param {Strings} t */
export function createCard(interaction, t) {
  const key = interaction.questions.map(readMarker).find(Boolean)?.pickId ?? "";
  const questions = interaction.questions.map(withImages);
  watchForClose(interaction, key, questions);
  const card = element("div", "pl-choice-card", { lang: t.language });
  const picker = createPicker({
    questions,
    t,
    heading: "h2",
    draftKey: key,
    dropZone: card,
    drawDetail: createMarkdown,
    onSubmit: (body) => submit(interaction, key, body, t),
    onCancel: () => interaction.dismiss(),
    onTouch: () => askHost(`touch/${key}`, {}),
  });
  const scroller = element("div", "pl-scroller", {}, picker);
  const summary = element("span", "", {}, questions[0].question);
  const toggle = element("button", "pl-toggle", { onclick: flip }, summary, icon("next"));

  function flip() {
    if (!collapsed.delete(interaction)) collapsed.add(interaction);
    draw();
    absorbSecondClick();
  }

  function draw() {
    const isOpen = !collapsed.has(interaction);
    scroller.hidden = !isOpen;
    summary.hidden = isOpen;
    toggle.ariaExpanded = String(isOpen);
    toggle.ariaLabel = toggle.title = isOpen ? t.collapse : t.expand;
  }

  draw();
  card.append(toggle, scroller);
  // The composer that it replaces had the focus, and a pasted image goes where that is.
  requestAnimationFrame(() => {
    if (document.activeElement === document.body) picker.focus({ preventScroll: true });
  });
  return card;
}

/**
 * Send the answer. dsh's channel carries only `answers`, so a body with more takes our own route.
 * @param {Interaction} interaction
 * @param {string} key
 * @param {Body} body
 * @param {Strings} t
 */
function submit(interaction, key, body, t) {
  if (!body.feedback && !body.attachments) return interaction.answer(body);
  return askHost(`answer/${key}`, body).catch((error) => {
    const { fault, detail, field } = error;
    error.userMessage = fault
      ? `${describeFault(fault, t)} ${t.entriesKept}`
      : detail?.replace(`${field}: `, "");
    throw error;
  });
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
