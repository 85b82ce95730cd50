/** This module shows two pictures side by side, overlaid, or with their differences highlighted. */

import { element, fill, textButton } from "../common/dom.js";
import { forMenu } from "../common/labels.js";
import { isLongPage } from "../common/sizes.js";
import { createDifference } from "./difference.js";

/** @import { Stage } from "./stage.js" */

/** @typedef {"beside" | "wipe" | "flip" | "difference"} Layout */

const HALF = 50;

/**
 * @param {object} given
 * @param {Stage[]} given.stages The stages of the two sides.
 * @param {string[]} given.names The names of all the pictures that can be chosen.
 * @param {import("../common/strings.js").Strings} given.t
 * @param {(side: number, index: number) => void} given.onSelect
 * @param {() => void} given.onLayout
 * @param {HTMLElement[]} given.actions A button for each side, or none if nothing can be chosen.
 */
export function createComparison({ stages, names, t, onSelect, onLayout, actions }) {
  /** @type {Layout} */
  let layout = "beside";
  /** This is the side that the person last pressed or focused. */
  let usedSide = 0;
  const difference = createDifference(stages, t);

  const menu = forMenu(names);
  const selects = [t.firstImage, t.secondImage].map((ariaLabel, side) => {
    const options = menu.map((text, at) => element("option", "", { title: names[at] }, text));
    const select = element("select", "pl-button", { ariaLabel }, ...options);
    select.onchange = () => onSelect(side, select.selectedIndex);
    return select;
  });
  const sides = selects.map((select, side) => element("div", "pl-side", {}, select, actions[side]));
  const slider = element("input", "", { type: "range", step: "1", ariaLabel: t.wipePosition });
  const wipe = element("div", "pl-wipe", {}, slider, element("span", ""));
  const area = element("div", "pl-pair");
  const shown = element("span", "pl-for-reader", { role: "status" });
  const buttons = {
    beside: textButton(t.sideBySide, () => arrange("beside", HALF), "pl-small"),
    wipe: textButton(t.wipe, () => arrange("wipe", HALF), "pl-small"),
    flip: textButton(t.flip, flip, "pl-small"),
    difference: textButton(t.difference, () => arrange("difference", HALF), "pl-small"),
  };
  Object.assign(buttons.flip, { title: `${t.flip} (F)`, ariaKeyShortcuts: "F" });
  Object.assign(buttons.difference, { title: `${t.difference} (D)`, ariaKeyShortcuts: "D" });

  /**
   * @param {Layout} next
   * @param {number} share The percentage of the first picture that is visible.
   */
  function arrange(next, share) {
    layout = next;
    if (layout !== "wipe" && document.activeElement === slider) buttons[layout].focus();
    if (layout !== "difference") difference.hide();
    slider.valueAsNumber = share;
    area.dataset.layout = layout;
    area.style.setProperty("--pl-wipe", `${share}%`);
    for (const [name, button] of Object.entries(buttons)) button.ariaPressed = `${name === layout}`;
    sides[0].classList.toggle("pl-out-of-sight", share === 0);
    sides[1].classList.toggle("pl-out-of-sight", share === 100);
    fill(shown, layout === "flip" && names[selects[share ? 0 : 1].selectedIndex]);
    onLayout();
  }

  function flip() {
    arrange("flip", layout === "flip" && slider.valueAsNumber === 100 ? 0 : 100);
  }

  /**
   * Switch to the differences, or if they are showing, move by `step` among them.
   * @param {number} step
   */
  function showChange(step) {
    if (layout === "difference") difference.step(step);
    else arrange("difference", HALF);
  }

  slider.oninput = () => arrange("wipe", slider.valueAsNumber);
  wipe.addEventListener("wheel", stages[0].takeWheel, { passive: false });
  stages.forEach((stage, side) => {
    for (const node of [stage.element, sides[side]]) {
      // The second half of a double click on Compare arrives as an untrusted copy.
      for (const type of ["pointerdown", "focusin"])
        node.addEventListener(type, (event) => event.isTrusted && (usedSide = side));
    }
  });

  return {
    area,
    hint: element("p", "pl-compare-hint pl-hint pl-for-mouse", {}, t.compareByKeys),
    sides: element("div", "pl-sides", {}, ...sides, shown),
    layouts: element(
      "div",
      "pl-layouts",
      { role: "group", ariaLabel: t.layout },
      ...Object.values(buttons),
    ),
    stepper: difference.stepper,
    flip,
    showChange,
    /** Return the side of which more is visible, or in a tie the one that was last used. */
    sideInFront: () =>
      slider.valueAsNumber === HALF ? usedSide : Number(slider.valueAsNumber < HALF),
    /** Reset the sides, since the picture that was in front comes first the next time. */
    hide() {
      difference.hide();
      usedSide = 0;
      slider.valueAsNumber = Math.max(slider.valueAsNumber, 100 - slider.valueAsNumber);
    },
    /** @param {number[]} indexes */
    show(indexes) {
      selects.forEach((select, side) => (select.selectedIndex = indexes[side]));
      if (!area.contains(stages[0].element)) fill(area, stages[0].element, stages[1].element, wipe);
      arrange(layout, slider.valueAsNumber);
    },
    /**
     * Draw both pictures at one width and top edge, so that their common parts line up and they
     * scroll equally far. Only side by side may pictures that need no scrolling differ in width.
     */
    draw() {
      const sizes = stages.flatMap((stage) => stage.shape() ?? []);
      const width = Math.max(...sizes.map((size) => size.width));
      const height = Math.max(...sizes.map((size) => (size.height * width) / size.width));
      const isAligned =
        layout !== "beside" ||
        sizes.some(isLongPage) ||
        sizes.every((size) => size.width === width);
      area.classList.toggle("pl-upright", height > width);
      for (const stage of stages) stage.draw(isAligned ? { width, height } : undefined);
      if (layout === "difference") difference.show();
    },
  };
}
