/** This module lists the questions that wait for an answer. */

import { imageUrl } from "./api.js";
import { arrange, element } from "../common/dom.js";
import { moment, sessionName } from "./format.js";
import { words } from "./library-strings.js";
import { t } from "../common/page.js";
import { thumbnail } from "../common/pictures.js";

const PREVIEWS = 4;

/**
 * @typedef {object} Pending
 * @property {string} id
 * @property {string | null} sessionId
 * @property {string} [client]
 * @property {string} createdAt
 * @property {{question: string, images?: {id: string}[]}[]} questions
 */

/** @param {Pending} pick */
function card(pick) {
  const { id, createdAt, questions } = pick;
  const previews = questions
    .flatMap((question) => question.images ?? [])
    .slice(0, PREVIEWS)
    .map((image) => thumbnail({ url: imageUrl(image.id), title: "" }, t));
  const several = questions.length > 1 && words.questions(questions.length);
  const facts = [several, sessionName(pick), moment(createdAt)].filter(Boolean).join(" · ");
  return element(
    "a",
    "question",
    { href: `ask/${id}${location.search}`, target: "_blank" },
    previews.length > 0 && element("span", "previews", {}, ...previews),
    element(
      "span",
      "pl-words",
      {},
      element("strong", "", {}, questions[0].question),
      element("span", "", {}, facts),
    ),
    element("span", "pl-button pl-primary", {}, words.answer),
  );
}

export function createWaiting() {
  const list = element("div", "questions", { ariaLive: "polite" });
  const title = element("h2", "", {}, words.waiting);
  const node = element("section", "waiting", { hidden: true }, title, list);
  /** @type {Map<string, HTMLElement>} */
  let cards = new Map();

  /** @param {Pending[]} picks */
  function update(picks) {
    cards = new Map(picks.map((pick) => [pick.id, cards.get(pick.id) ?? card(pick)]));
    node.hidden = !picks.length;
    arrange(list, [...cards.values()]);
  }
  return { node, update };
}
