/** The gallery, the picker, the library and images in a host's messages all open this viewer. */

import { createComparison } from "./compare.js";
import { arrange, arrowOf, element, fill, iconButton, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { createMarkEditor } from "./mark-editor.js";
import { drawMarks } from "./marks.js";
import { createStage } from "./stage.js";
import { closeViewer, createDialog, showDialog } from "./viewer-dialog.js";
import { createTools, viewKey } from "./viewer-tools.js";
import { canShareView } from "./zoom.js";

/** @import { Size } from "../common/sizes.js" */

/** @typedef {"look" | "mark" | "compare"} Mode */

/**
 * @typedef {object} Answering A picker or composer passes this to let the person choose and mark.
 *   Its indexes are those of the pictures.
 * @property {(index: number) => string} label Returns the label of the button that chooses.
 * @property {(index: number) => void} choose
 * @property {import("../picker/answer.js").Feedback[]} feedback Marks are written into it.
 * @property {() => void} onMarksChange
 */

const OPENING_VIEW = { zoom: 1, left: 0, top: 0 };

/**
 * Open a modal viewer, and return its dialog. When it closes, the focus goes back to where it was.
 * @param {import("../common/pictures.js").Picture[]} pictures
 * @param {number} index
 * @param {import("../common/strings.js").Strings} t
 * @param {object} [options]
 * @param {Answering} [options.answering]
 * @param {Mode} [options.mode]
 * @param {number} [options.other] The picture to compare with.
 * @param {number} [options.comment] The mark whose comment gets the focus.
 */
export function openViewer(pictures, index, t, { answering, mode = "look", other, comment } = {}) {
  const names = pictures.map(({ title }, at) => title || t.image(at + 1));
  const isSeveral = pictures.length > 1;
  const wrapped = (/** @type {number} */ at) => (at + pictures.length) % pictures.length;
  /**
   * These are the indexes of the pictures on the two stages. Only a comparison shows the second.
   */
  const shown = [index, other ?? wrapped(index + 1)];

  const dialog = createDialog(t);
  const view = { ...OPENING_VIEW };
  /** `view` was last used for pictures of these sizes. @type {Size[]} */
  let viewed = [];
  let stageHeight = 0;
  const onTapBeside = () => mode === "look" && closeViewer();
  const stages = shown.map(() =>
    createStage({ t, view, onChange: draw, onSwipe: turn, onTapBeside }),
  );
  const [stage] = stages;
  const inView = () => (mode === "compare" ? stages : [stage]);
  const current = () => pictures[shown[0]];
  const tools = createTools({ dialog, stage, t, current, onClose: closeViewer });
  const caption = element("div", "pl-caption", { ariaLive: "polite" });
  const counter = element("span", "pl-counter");
  const pager = element(
    "div",
    "pl-pager",
    { hidden: !isSeveral },
    iconButton("previous", t.previous, () => turn(-1)),
    counter,
    iconButton("next", t.next, () => turn(1)),
  );
  const compare = textButton(t.compare, () => toggle("compare"), "", "compare");
  const mark = textButton(t.mark, () => toggle("mark"), "", "mark");
  const modes = element("div", "pl-modes", {}, isSeveral && compare, answering && mark);
  const choices = (answering ? [0, 1] : []).map(createChoice);
  const choice = createChoice(0);
  const editor =
    answering &&
    createMarkEditor({ stage, t, onChange: answering.onMarksChange, onDone: closeViewer });
  const comparison = createComparison({
    stages,
    names,
    t,
    actions: choices,
    onLayout: draw,
    onSelect(side, at) {
      shown[side] = at;
      show();
    },
  });

  /** @param {number} side */
  function createChoice(side) {
    const choose = () => {
      closeViewer();
      answering?.choose(shown[side]);
    };
    return textButton("", choose, "pl-primary pl-choose");
  }

  /** @param {Mode} wanted */
  function toggle(wanted) {
    if (mode === "compare" && comparison.sideInFront() === 1) shown.reverse();
    mode = mode === wanted ? "look" : wanted;
    if (shown[1] === shown[0]) shown[1] = wrapped(shown[0] + 1);
    show();
    absorbSecondClick();
  }

  /** Turn to another picture. In a comparison only the second one changes. @param {number} step */
  function turn(step) {
    const side = mode === "compare" ? 1 : 0;
    shown[side] = wrapped(shown[side] + step);
    if (side && shown[1] === shown[0]) shown[1] = wrapped(shown[1] + step);
    if (!side) shown[1] = wrapped(shown[0] + 1);
    show();
  }

  function show() {
    const isComparing = mode === "compare";
    const { title, description } = current();
    dialog.dataset.mode = mode;
    compare.ariaPressed = `${isComparing}`;
    mark.ariaPressed = `${mode === "mark"}`;
    fill(counter, isSeveral && `${shown[0] + 1} / ${pictures.length}`);
    fill(
      caption,
      title && element("strong", "", {}, title),
      description && element("span", "", {}, description),
    );
    shown.slice(0, isComparing ? 2 : 1).forEach((at, side) => {
      stages[side].show(pictures[at], names[at]);
      if (!answering) return;
      fill(choices[side], answering.label(at));
      drawMarks(stages[side].layer, answering.feedback[at]);
    });
    const marking = mode === "mark" ? editor : undefined;
    if (answering) marking?.show(answering.feedback[shown[0]]);
    stage.useTool(marking?.tool);
    fill(choice, answering?.label(shown[0]));
    choice.hidden = !answering;
    const middle = isComparing
      ? [
          comparison.hint,
          comparison.area,
          comparison.sides,
          modes,
          comparison.layouts,
          comparison.stepper,
        ]
      : [stage.element, ...(marking ? [marking.panel] : []), modes, pager, caption, choice];
    arrange(dialog, [tools.element, ...middle]);
    if (isComparing) comparison.show(shown);
    else comparison.hide();
    draw();
    if (!dialog.contains(document.activeElement)) dialog.focus();
  }

  function draw() {
    if (!dialog.open) return;
    const sizes = inView().flatMap(({ size }) => size() ?? []);
    const suitsView = (/** @type {Size} */ size) => viewed.some((was) => canShareView(was, size));
    if (viewed.length && !sizes.every(suitsView)) Object.assign(view, OPENING_VIEW);
    if (sizes.length) viewed = sizes;
    if (mode === "compare") comparison.draw();
    else stage.draw();
    const hasShrunk = stage.height() < stageHeight;
    stageHeight = stage.height();
    if (hasShrunk && mode === "mark") editor?.revealSelected();
    tools.draw();
    caption.tabIndex = caption.scrollHeight > caption.clientHeight ? 0 : -1;
  }

  /**
   * Return what a key does in the viewer, or undefined to leave it to the browser.
   * @param {KeyboardEvent} event
   */
  function actionOf(event) {
    const { target, key } = event;
    if (mode === "mark" && editor?.takeTyping(event)) return;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target instanceof HTMLTextAreaElement && !key.startsWith("Page")) return;
    if (key.toLowerCase() === "f" && mode === "compare") return comparison.flip;
    if (key.toLowerCase() === "d" && isSeveral && mode !== "mark") {
      return () => {
        if (mode === "look") toggle("compare");
        comparison.showChange(event.shiftKey ? -1 : 1);
      };
    }
    if (target instanceof HTMLSelectElement) return;
    const step = isSeveral && !event.shiftKey && arrowOf(event)?.x;
    // Left and right move the wipe's slider.
    if (step && target instanceof HTMLInputElement) return;
    if (step) return () => turn(step);
    if (key.toLowerCase() === "c" && isSeveral) return () => toggle("compare");
    if (key.toLowerCase() === "m" && answering) return () => toggle("mark");
    return viewKey(event, inView());
  }

  dialog.onkeydown = (event) => {
    event.stopPropagation(); // A host may have its own use for Escape.
    const act = actionOf(event);
    if (act) event.preventDefault();
    act?.();
  };

  showDialog(dialog);
  show();
  if (comment !== undefined) editor?.editComment(comment);
  absorbSecondClick();
  return dialog;
}
