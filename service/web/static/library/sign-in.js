/** The sign-in page says what picledger is, and how to get in. */

import { asApiError, send } from "./api.js";
import { errorLine, field, guarded, hint } from "./controls.js";
import { element, fill } from "../common/dom.js";
import { words } from "./library-strings.js";
import { limits } from "../limits.js";

/**
 * Build the sign-in request from a pasted token, or a whole sign-in link.
 * @param {string} pasted
 */
function credentials(pasted) {
  const code = /#signin=([\w-]+)/.exec(pasted)?.[1];
  return code ? { code } : { token: pasted.trim().slice(0, limits.nameCharacters) };
}

/**
 * @param {string} message Why the person is here, if something went wrong.
 * @param {(me: import("./api.js").Me) => void} onSignedIn
 */
export function createSignIn(message, onSignedIn) {
  const input = element("input", "", { type: "password", required: true, autocomplete: "off" });
  const error = errorLine();
  fill(error, message);
  const submit = async () => {
    fill(error);
    try {
      onSignedIn(await send("POST", "signin", credentials(input.value)));
    } catch (thrown) {
      const { status, message } = asApiError(thrown);
      fill(error, [400, 401, 422].includes(status) ? words.wrongToken : message);
      input.select();
    }
  };
  const form = element(
    "form",
    "",
    { onsubmit: guarded(submit) },
    field(words.pasteToken, input),
    element("button", "pl-button pl-primary", {}, words.signIn),
  );
  return element(
    "div",
    "welcome",
    {},
    element("img", "", { src: "static/common/icon.svg", alt: "", width: 56, height: 56 }),
    element("h1", "pl-title", {}, "picledger"),
    element("p", "pl-detail", {}, words.about),
    element(
      "div",
      "panel",
      {},
      element("p", "", {}, words.runOpen),
      element("code", "command", {}, "picledger open"),
      form,
      error,
      hint(words.whereToken),
    ),
    element("a", "", { href: "schema" }, words.apiReference),
  );
}
