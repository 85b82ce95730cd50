/** After sending, the receipt offers a sentence to paste into the chat, until the item is read. */

import { element, icon, iconButton } from "../common/dom.js";
import { copyButton } from "../picker/outcome.js";
import { inboxWords } from "./strings.js";

/** @import { Strings } from "../common/strings.js" */

/** @param {string} id @param {Strings} t */
export function createSentence(id, t) {
  const sentence = element("code", "", {}, inboxWords(t).sentence(id));
  return element("div", "pl-sentence", {}, sentence, copyButton(sentence, t));
}

/**
 * @param {NonNullable<import("./draft.js").Content["receipt"]>} receipt
 * @param {Strings} t
 * @param {() => void} onClose
 */
export function receiptParts({ id, isRead, isPosted }, t, onClose) {
  const words = inboxWords(t);
  const heading = element(
    "p",
    "pl-words",
    {},
    element("strong", "", {}, isRead ? words.wasRead : words.sent),
    !isRead && element("span", "", {}, isPosted ? words.posted : words.pasteThis),
  );
  const close = iconButton("close", t.close, onClose);
  return [icon("done"), heading, close, !isRead && !isPosted && createSentence(id, t)];
}
