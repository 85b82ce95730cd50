/** This module draws one question of the picker: its text, its options and a place to type. */

import { element, fill } from "../common/dom.js";
import { createOptions } from "./options.js";
import { visibleDetail } from "./questions.js";

/**
 * @param {object} given
 * @param {import("./questions.js").Question} given.question
 * @param {import("./answer.js").Entry} given.entry What the person enters is written into it.
 * @param {string} given.step
 * @param {"h1" | "h2"} given.heading
 * @param {import("../common/strings.js").Strings} given.t
 * @param {(detail: string) => HTMLElement} given.drawDetail
 * @param {() => void} given.onChange
 */
export function createQuestion({ question, entry, step, heading, t, drawDetail, onChange }) {
  const hasOptions = Boolean(question.options?.length);
  const options = createOptions(question, entry, t, onChange);
  const prompt = hasOptions ? t.ownAnswer : t.onlyAnswer;
  const typed = element("textarea", "pl-typed", {
    value: entry.custom,
    autocomplete: "off", // The draft restores the text, so the browser must not.
    placeholder: prompt,
    ariaLabel: prompt,
  });
  // A radio button cannot be unticked, so a typed or marked answer needs a way to stand alone.
  const untick = element("button", "pl-untick", { type: "button" });
  const nameUntick = () => fill(untick, typed.value ? t.onlyTyped : t.clearChoice);
  untick.onclick = () => {
    options.clear();
    (typed.value ? typed : title).focus({ preventScroll: true });
  };
  typed.oninput = () => {
    entry.custom = typed.value;
    nameUntick();
    onChange();
  };
  nameUntick();
  const title = element(heading, "pl-title", { tabIndex: -1 }, question.question);
  const choosing = question.multiSelect ? t.chooseAny : t.chooseOne;
  const hint = question.images?.length === 1 ? t.review : hasOptions && choosing;
  const above = [question.header, step, hint].flatMap((text) =>
    text ? [element("span", "", {}, text)] : [],
  );
  const detail = visibleDetail(question);
  const asked = element(
    "div",
    "pl-asked",
    {},
    above.length > 0 && element("p", "pl-eyebrow", {}, ...above),
    title,
    detail && drawDetail(detail),
    hasOptions && options.element,
    options.compareButton,
  );
  return { title, element: element("div", "pl-question", {}, asked, typed, untick) };
}
