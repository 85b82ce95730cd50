/** These modal dialogs show content, confirm a change, or offer a text to copy. */

import { errorLine, guarded, hint, toast } from "./controls.js";
import { element, fill, textButton } from "../common/dom.js";
import { t } from "../common/page.js";

/** @import { Child } from "../common/dom.js" */

/** @param {string} title @param {Child[]} content @param {HTMLElement[]} buttons */
function open(title, content, buttons) {
  const actions = element("div", "buttons", {}, ...buttons);
  const form = element("form", "", {}, element("h2", "", {}, title), ...content, actions);
  const dialog = element("dialog", "sheet", { ariaLabel: title }, form);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return { dialog, form };
}

/** Show something, until the person closes it. @param {string} title @param {Child[]} content */
export function showSheet(title, content) {
  const { dialog } = open(title, content, [textButton(t.close, () => dialog.close())]);
  return dialog;
}

/**
 * Ask before doing `work`. If the server refuses it, the dialog stays and says why.
 * @template Result
 * @param {{title: string, verb: string, danger?: boolean, content: Child[]}} question
 * @param {() => Promise<Result>} work
 * @param {(result: Result) => unknown} then Called once the dialog has closed.
 */
export function confirm({ title, verb, danger, content }, work, then) {
  const error = errorLine();
  const cancel = textButton(t.cancel, () => dialog.close());
  const submit = element("button", `pl-button ${danger ? "danger" : "pl-primary"}`, {}, verb);
  const { dialog, form } = open(title, [...content, error], [cancel, submit]);
  form.onsubmit = guarded(
    async () => {
      const result = await work();
      dialog.close();
      await then(result);
    },
    (message) => (dialog.open ? fill(error, message) : toast(message)),
  );
}

/**
 * Copy a text, and return false if the clipboard API is absent, as it is over plain HTTP.
 * @param {string} text
 */
export async function copyToClipboard(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Show a text, selected and ready to copy.
 * @param {string} title
 * @param {string} detail
 * @param {string} text
 */
export function showTextToCopy(title, detail, text) {
  const input = element("input", "secret", { readOnly: true, value: text, ariaLabel: title });
  const copyText = async () => {
    input.select();
    if ((await copyToClipboard(text)) || document.execCommand("copy")) fill(copy, t.copied);
  };
  const copy = textButton(t.copy, copyText, "pl-primary");
  const close = textButton(t.close, () => dialog.close());
  const { dialog, form } = open(title, [hint(detail), input], [close, copy]);
  form.onsubmit = (event) => event.preventDefault();
  input.select();
}
