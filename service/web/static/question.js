/** One question in the picker: its words, its options and a place to type. */

import { element } from "./dom.js";
import { createOptions } from "./options.js";
import { visibleDetail } from "./questions.js";

/**
 * @param {object} given
 * @param {import("./questions.js").Question} given.question
 * @param {import("./answer.js").Entry} given.entry Changed in place.
 * @param {string} given.step
 * @param {"h1" | "h2"} given.heading
 * @param {import("./strings.js").Strings} given.t
 * @param {() => void} given.onChange
 */
export function createQuestion({ question, entry, step, heading, t, onChange }) {
  const hasOptions = Boolean(question.options?.length);
  const options = createOptions(question, entry, t, onChange);
  const prompt = hasOptions ? t.ownAnswer : t.onlyAnswer;
  const typed = element("textarea", "pl-typed", {
    value: entry.custom,
    placeholder: prompt,
    ariaLabel: prompt,
    maxLength: 50_000, // the server's limit
  });
  typed.oninput = () => {
    entry.custom = typed.value;
    onChange();
  };
  // A radio button cannot be unticked, so a typed answer needs a way to stand alone.
  const untick = element("button", "pl-untick", { type: "button" }, t.onlyTyped);
  untick.onclick = () => {
    options.clear();
    typed.focus();
  };
  const title = element(heading, "pl-title", { tabIndex: -1 }, question.question);
  const choosing = question.multiSelect ? t.chooseAny : t.chooseOne;
  const hint = question.images?.length === 1 ? t.review : hasOptions && choosing;
  const above = [question.header, step, hint].flatMap((text) =>
    text ? [element("span", "", {}, text)] : [],
  );
  const detail = visibleDetail(question);
  const words = element(
    "div",
    "pl-heading",
    {},
    above.length > 0 && element("p", "pl-eyebrow", {}, ...above),
    title,
    detail && element("p", "pl-detail", {}, detail),
  );
  const parts = [words, hasOptions && options.element, typed, untick];
  return { title, element: element("div", "pl-question", {}, ...parts) };
}
