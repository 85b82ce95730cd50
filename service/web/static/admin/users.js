/** This panel lists the users, with the buttons that change them. */

import { send } from "../library/api.js";
import { hint, panel, table } from "../library/controls.js";
import { confirm, showTextToCopy } from "../library/dialogs.js";
import { bar } from "./disk-use.js";
import { element, fillIfChanged, textButton } from "../common/dom.js";
import { day, size } from "../library/format.js";
import { words } from "./admin-strings.js";
import { userForm } from "./user-form.js";

/**
 * @typedef {import("../library/api.js").Me & {
 *   status: "active" | "expired" | "suspended" | "revoked",
 *   expiresAt: string | null,
 *   lastUsedAt: string | null,
 * }} User
 */

/** @param {() => Promise<void>} onChanged */
export function createUsers(onChanged) {
  const list = element("div", "");

  /** @param {{name: string, token: string}} issued */
  function showToken({ name, token }) {
    showTextToCopy(words.tokenOf(name), words.tokenDetail, token);
    return onChanged();
  }

  function add() {
    const { content, values } = userForm();
    const question = { title: words.addUser, verb: words.add, content };
    confirm(question, () => send("POST", "api/users", values()), showToken);
  }

  /** @param {User} user */
  function actions(user) {
    const { name, status } = user;
    const path = `api/users/${encodeURIComponent(name)}`;
    const edit = () => {
      const { content, values } = userForm(user);
      const question = { title: words.actOn(words.edit, name), verb: words.save, content };
      confirm(question, () => send("PATCH", path, values()), onChanged);
    };
    /** @param {"rotate" | "revoke" | "resume"} change @param {(result: any) => unknown} then */
    const ask = (change, then) => () => {
      const verb = words[change];
      const content = [hint(words[`${change}Detail`])];
      const question = {
        title: words.actOn(verb, name),
        verb,
        content,
        danger: change === "revoke",
      };
      confirm(question, () => send("POST", `${path}/${change}`), then);
    };
    /** @param {string} verb @param {() => void} act */
    const offer = (verb, act) =>
      Object.assign(textButton(verb, act, "plain"), { ariaLabel: words.actOn(verb, name) });
    return element(
      "div",
      "buttons",
      {},
      status === "suspended" && offer(words.resume, ask("resume", onChanged)),
      offer(words.edit, edit),
      offer(words.rotate, ask("rotate", showToken)),
      name !== "admin" && offer(words.revoke, ask("revoke", onChanged)),
    );
  }

  /** @param {User} user */
  function row(user) {
    const { name, admin, status, bytes, quota, expiresAt, lastUsedAt } = user;
    const role = admin && element("span", "tag", {}, words.adminRole);
    const used = quota === null ? size(bytes) : words.partOf(size(bytes), size(quota));
    return [
      element("span", "", {}, element("strong", "", {}, name), " ", role),
      element("span", `status ${status}`, {}, words.statuses[status]),
      element("div", "", {}, used, quota !== null && bar(quota ? bytes / quota : 1)),
      lastUsedAt ? day(lastUsedAt) : words.never,
      expiresAt ? day(expiresAt) : words.noExpiry,
      status !== "revoked" && actions(user),
    ];
  }

  /** @param {User[]} users */
  function update(users) {
    const focused = list.contains(document.activeElement) && document.activeElement?.ariaLabel;
    fillIfChanged(list, users, () => [
      users.length > 1 ? table(words.userColumns, users.map(row)) : hint(words.alone),
    ]);
    if (!focused) return;
    const same = [...list.querySelectorAll("button")].find((each) => each.ariaLabel === focused);
    (same ?? adder).focus({ preventScroll: true });
  }

  const adder = textButton(words.addUser, add, "corner");
  return { node: panel(words.users, adder, list), update };
}
