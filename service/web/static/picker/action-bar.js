/** The picker and the composer end in this row of buttons, which can ask for a confirmation. */

import { element, fill, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";

/** @param {import("../common/strings.js").Strings} t */
export function createActionBar(t) {
  /** @type {HTMLElement[]} */
  let usual = [];
  const bar = {
    element: element("div", "pl-buttons"),
    /** While this is true, the buttons do nothing. */
    isBusy: false,
    /** @param {string} label @param {() => void} act */
    button(label, act, className = "") {
      const onclick = () => {
        if (!bar.isBusy) act();
        absorbSecondClick();
      };
      return textButton(label, onclick, className);
    },
    /** Show these controls, or else those given last, in place of any confirmation. */
    reset(controls = usual) {
      usual = controls;
      if (!bar.element.contains(usual[0])) fill(bar.element, ...usual);
    },
    /** @param {string} verb @param {() => void} onConfirm @param {() => void} onKeep */
    confirm(verb, onConfirm, onKeep) {
      const keep = bar.button(t.keepEditing, onKeep);
      fill(bar.element, bar.button(verb, onConfirm, "pl-danger"), keep);
      keep.focus();
    },
  };
  return bar;
}
