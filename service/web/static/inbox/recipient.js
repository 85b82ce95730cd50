/** This menu lets the person choose the session that gets their message. */

import { element, fillIfChanged } from "../common/dom.js";
import { inboxWords } from "./strings.js";

/** @typedef {{id: string, client?: string}} Session */

/**
 * @param {object} given
 * @param {import("./draft.js").InboxDraft} given.draft
 * @param {() => Promise<Session[]>} [given.listSessions] Without it, the menu is hidden.
 * @param {import("../common/strings.js").Strings} given.t
 * @param {() => void} given.onChange
 */
export function createRecipient({ draft, listSessions, t, onChange }) {
  const words = inboxWords(t);
  /** @type {Session[]} */
  let sessions = [];
  const select = element("select", "", { ariaLabel: words.to, onfocus: refresh });
  select.onchange = () => {
    draft.content.to = select.value;
    onChange();
  };

  function draw() {
    const { sessionId, client } = draft.origin() ?? {};
    const id = draft.content.to ?? sessionId ?? "";
    /** @type {Session[]} */
    const all = [{ id: "" }, { id: sessionId ?? "", client }, ...sessions, { id }];
    /** @type {Map<string, string>} */
    const names = new Map();
    for (const one of all) {
      const name = [one.client, one.id].filter(Boolean).join(" · ") || words.anySession;
      if (one.client || !names.has(one.id)) names.set(one.id, name);
    }
    fillIfChanged(select, [...names], () => [...names].map(([id, name]) => new Option(name, id)));
    select.value = id;
  }

  async function refresh() {
    sessions = (await listSessions?.().catch(() => sessions)) ?? [];
    draw();
  }

  const node = element("label", "pl-recipient", { hidden: !listSessions }, words.to, select);
  return { node, select, draw, refresh };
}
