/** This form adds or edits a user. */

import { field, numberInput } from "../library/controls.js";
import { element } from "../common/dom.js";
import { DAY_SECONDS, GIGABYTE } from "../library/format.js";
import { words } from "./admin-strings.js";
import { limits } from "../limits.js";

/** @param {import("./users.js").User} [user] Leave it out to add a user. */
export function userForm(user) {
  const secondsLeft = user?.expiresAt ? (Date.parse(user.expiresAt) - Date.now()) / 1000 : null;
  const name = element("input", "", { required: true, autocapitalize: "off", spellcheck: false });
  const quota = numberInput({
    max: "1000000",
    placeholder: words.noLimit,
    defaultValue: typeof user?.quota === "number" ? `${user.quota / GIGABYTE}` : "",
  });
  const days = numberInput({
    max: `${limits.ttlSeconds / DAY_SECONDS}`,
    placeholder: words.noExpiry,
    defaultValue:
      secondsLeft === null ? "" : `${Math.max(0, Math.ceil(secondsLeft / DAY_SECONDS))}`,
  });
  const admin = element("input", "", { type: "checkbox", defaultChecked: Boolean(user?.admin) });
  const isNamed = user?.name !== "admin";

  /**
   * Return a field's amount, or null if it is empty. If it was not edited, return undefined, so
   * that saving does not move an expiry.
   * @param {HTMLInputElement} input
   * @param {number} unit
   */
  function amount(input, unit) {
    if (input.value === input.defaultValue) return undefined;
    return input.value ? Math.round(input.valueAsNumber * unit) : null;
  }

  return {
    content: [
      !user && field(words.name, name),
      field(words.quota, quota),
      isNamed && field(words.expiresIn, days),
      isNamed && element("label", "check", {}, admin, words.isAdmin),
    ],
    values: () => ({
      name: user ? undefined : name.value.trim(),
      quota: amount(quota, GIGABYTE),
      expiresInSeconds: amount(days, DAY_SECONDS),
      admin: admin.checked === admin.defaultChecked ? undefined : admin.checked,
    }),
  };
}
