/** One question's options: cards for those with an image, and rows for the others. */

import { element, iconButton } from "./dom.js";
import { openViewer } from "./viewer.js";
import { thumbnail } from "./pictures.js";
import { displayed } from "./questions.js";

/**
 * The inputs keep the selection, so it lasts as long as the returned element does.
 * @param {import("./questions.js").Question} question
 * @param {import("./answer.js").Entry} entry
 * @param {import("./strings.js").Strings} t
 * @param {() => void} onChange
 */
export function createOptions(question, entry, t, onChange) {
  const type = question.multiSelect ? "checkbox" : "radio";
  const options = (question.options ?? []).map((option, index) => ({
    ...option,
    ...displayed(option.label),
    url: question.images?.find((image) => image.option === index)?.url ?? "",
    input: element("input", "", {
      type,
      name: "option",
      checked: entry.selected.includes(option.label),
      onchange: record,
    }),
  }));
  const illustrated = options.filter((option) => option.url);

  /** @type {import("./viewer.js").Action} */
  const choosing = {
    label: (index) => (isTicked(illustrated[index].input) ? t.unchoose : t.choose),
    run(index) {
      illustrated[index].input.click();
      illustrated[index].input.focus();
    },
  };

  function record() {
    entry.selected = options.filter(({ input }) => input.checked).map(({ label }) => label);
    onChange();
  }

  /** @param {HTMLInputElement} input */
  function isTicked(input) {
    return input.type === "checkbox" && input.checked;
  }

  /** @param {(typeof options)[number]} option */
  function line({ input, title, isRecommended, description }) {
    const badge = isRecommended && element("span", "pl-badge", {}, t.recommended);
    const words = element(
      "span",
      "pl-words",
      {},
      element("strong", "", {}, title, " ", badge),
      description && element("span", "", {}, description),
    );
    return element("span", "pl-line", {}, input, words);
  }

  const cards = illustrated.map((option, index) =>
    element(
      "div",
      "pl-card",
      {},
      element("label", "pl-option", {}, thumbnail(option, t), line(option)),
      iconButton("enlarge", t.enlarge(option.title), () =>
        openViewer(illustrated, index, t, choosing),
      ),
    ),
  );
  const rows = options
    .filter((option) => !option.url)
    .map((option) => element("label", "pl-option", {}, line(option)));

  return {
    element: element(
      "div",
      "pl-options",
      { role: question.multiSelect ? "group" : "radiogroup", ariaLabel: question.question },
      cards.length > 0 && element("div", "pl-grid", {}, ...cards),
      ...rows,
    ),
    clear() {
      options.forEach(({ input }) => (input.checked = false));
      record();
    },
  };
}
