/** This module draws a question's options in order: cards for images, and rows for the rest. */

import { createCard } from "./card.js";
import { element, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { shortened } from "../common/labels.js";
import { displayed } from "./questions.js";
import { createGrid } from "../common/pictures.js";
import { openViewer } from "../viewer/viewer.js";

/** Each group of radio buttons needs a name that is unique in the whole page. */
let groupCount = 0;

/**
 * @param {import("./questions.js").Question} question
 * @param {import("./answer.js").Entry} entry The person's choices are written into it.
 * @param {import("../common/strings.js").Strings} t
 * @param {() => void} onChange
 */
export function createOptions(question, entry, t, onChange) {
  const type = question.multiSelect ? "checkbox" : "radio";
  const name = `pl-options-${++groupCount}`;
  const options = (question.options ?? []).map((option, index) => {
    const {
      url = "",
      width,
      height,
    } = question.images?.find((image) => image.option === index) ?? {};
    const checked = entry.selected.includes(option.label);
    const input = element("input", "", {
      type,
      name,
      checked,
      autocomplete: "off",
      onchange: record,
    });
    return { ...option, ...displayed(option.label), url, width, height, input };
  });
  const pictures = options.filter((option) => option.url);
  const titles = pictures.map(({ title }) => title);

  /** @type {import("../viewer/viewer.js").Answering} */
  const answering = {
    label: (index) =>
      question.multiSelect && pictures[index].input.checked ? t.unchoose : t.choose,
    choose(index) {
      pictures[index].input.click();
      pictures[index].input.focus();
    },
    feedback: pictures.flatMap(({ label }) => entry.feedback.filter((own) => own.label === label)),
    onMarksChange() {
      onChange();
      for (const card of cards) card.draw();
    },
  };

  function record() {
    entry.selected = options.filter(({ input }) => input.checked).map(({ label }) => label);
    onChange();
    if (question.multiSelect) absorbSecondClick();
  }

  /** Open the comparison, with any chosen pictures first. */
  function compare() {
    const isChosen = (/** @type {number} */ index) => Number(pictures[index].input.checked);
    const [first, other] = [...pictures.keys()].sort((a, b) => isChosen(b) - isChosen(a));
    openViewer(pictures, first, t, { answering, mode: "compare", other });
  }

  /** @param {(typeof options)[number]} option */
  function line({ input, title, isRecommended, description, url }) {
    const badge = isRecommended && element("span", "pl-badge", {}, t.recommended);
    const parts = url && pictures.length > 1 ? shortened(title, titles) : [title];
    const words = element(
      "span",
      "pl-words",
      {},
      element("strong", "", parts.length > 1 ? { title } : {}, ...parts, " ", badge),
      description && element("span", "", {}, description),
    );
    return element("span", "pl-line", {}, input, words);
  }

  const cards = pictures.map((picture, index) =>
    createCard({
      picture,
      line: line(picture),
      feedback: answering.feedback[index],
      isReview: pictures.length === 1,
      t,
      open: (how) => openViewer(pictures, index, t, { answering, ...how }),
      onMarksChange: answering.onMarksChange,
    }),
  );
  const nodes = options.map(
    (option) =>
      cards[pictures.indexOf(option)]?.element ?? element("label", "pl-option", {}, line(option)),
  );
  // A text option between two images takes a place in their grid.
  const [first, last] = [
    options.findIndex(({ url }) => url),
    options.findLastIndex(({ url }) => url),
  ];
  if (first >= 0)
    nodes.splice(first, last + 1 - first, createGrid(pictures, nodes.slice(first, last + 1)));

  return {
    element: element(
      "div",
      "pl-options",
      { role: question.multiSelect ? "group" : "radiogroup", ariaLabel: question.question },
      ...nodes,
    ),
    compareButton: pictures.length > 1 && textButton(t.compare, compare, "pl-small", "compare"),
    clear() {
      for (const { input } of options) input.checked = false;
      record();
    },
  };
}
