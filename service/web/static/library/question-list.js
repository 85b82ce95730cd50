/**
 * This tab lists all of the user's questions, which count against a quota until they are deleted.
 */

import { send } from "./api.js";
import { hint } from "./controls.js";
import { confirm } from "./dialogs.js";
import { arrange, element, iconButton } from "../common/dom.js";
import { currentFilters } from "./filters.js";
import { moment, sessionName, size } from "./format.js";
import { words } from "./library-strings.js";
import { showMatches } from "./matches.js";

/**
 * @typedef {import("./waiting.js").Pending & {
 *   url: string,
 *   status: keyof typeof words.questionStatuses,
 *   textBytes: number,
 *   matched?: import("./matches.js").Match[],
 * }} ListedPick
 */

/** @param {() => Promise<void>} onChanged Called after a deletion. */
export function createQuestionList(onChanged) {
  const node = element("ul", "question-list", { tabIndex: -1 });
  /** Rows are keyed by the JSON of their pick and the search. @type {Map<string, HTMLElement>} */
  let rows = new Map();

  /** @param {ListedPick} pick */
  function row(pick) {
    const { id, status, createdAt, textBytes, matched = [] } = pick;
    const [{ question }] = pick.questions;
    const content = () => [
      element("div", "deleting", {}, element("p", "", {}, question)),
      hint(status === "pending" ? words.deleteWaitingDetail : words.deleteQuestionDetail),
    ];
    const askToRemove = () =>
      confirm(
        { title: words.deleteQuestion, verb: words.delete, danger: true, content: content() },
        () => send("POST", "api/remove", { targets: [id] }),
        () => onChanged().then(() => node.focus({ preventScroll: true })),
      );
    const link = element("a", "", { href: `ask/${id}${location.search}`, target: "_blank" });
    const reasons = element("div", "reasons");
    showMatches(link, reasons, question, matched);
    const facts = [
      words.questionStatuses[status],
      sessionName(pick),
      moment(createdAt),
      size(textBytes),
    ];
    const about = element("div", "", {}, link, hint(facts.filter(Boolean).join(" · ")), reasons);
    const item = element("li", "", {}, about, iconButton("remove", words.delete, askToRemove));
    item.dataset.key = id;
    return item;
  }

  /** @param {ListedPick[]} picks */
  function update(picks) {
    const keys = picks.map((pick) => JSON.stringify([pick, currentFilters().q]));
    rows = new Map(keys.map((key, at) => [key, rows.get(key) ?? row(picks[at])]));
    arrange(node, [...rows.values()]);
  }
  return { node, update };
}
