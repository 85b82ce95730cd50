/**
 * dsh removes a card that is closed elsewhere, or on a restart. This module keeps what the person
 * had entered in it, for them to copy.
 */

import { hasContent, isRecorded } from "../../../web/static/picker/answer.js";
import { element, textButton } from "../../../web/static/common/dom.js";
import { draftKeys, findDraft, openDraft, takeDraft } from "../../../web/static/picker/drafts.js";
import { createUnsent } from "../../../web/static/picker/outcome.js";
import { askHost } from "./base.js";
import { createStore } from "./store.js";

/** @import { Entry } from "../../../web/static/picker/answer.js" */
/** @import { Question } from "../../../web/static/picker/questions.js" */
/** @typedef {{sessionId: string, key: string, questions: Question[], entries: Entry[]}} UnsentCard */

export const unsentCards = createStore(/** @type {UnsentCard[]} */ ([]));

/**
 * These cards' outcomes are being fetched.
 * @type {Set<string>} The keys of the cards whose outcome has been asked for.
 */
const awaited = new Set();

/**
 * List a card's entries as unsent if it closes without them.
 * @param {import("./card.js").Interaction} interaction
 * @param {string} key
 * @param {Question[]} questions
 */
export function watchForClose(interaction, key, questions) {
  // dsh also closes a card when its connection drops, and then opens it again. So the draft stays.
  unlist(key);
  openDraft(key, questions).asked = {
    sessionId: interaction.sessionId,
    questions: questions.map(({ id, question }) => ({ id, question })),
  };
  interaction.subscribe(() => interaction.getSnapshot().closed && listIfUnsent(key));
}

/** List the drafts whose cards closed while no page was there to see it. */
export async function listStrandedDrafts() {
  for (const key of draftKeys()) await listIfUnsent(key);
}

/** @param {string} key */
async function listIfUnsent(key) {
  if (awaited.has(key) || !findDraft(key)?.entries?.some(hasContent)) return;
  awaited.add(key);
  const recorded = await askHost(`recorded/${key}`).catch(() => ({}));
  awaited.delete(key);
  unlist(key);
  const { entries = [], asked } = findDraft(key) ?? {};
  if (recorded.isOpen || !asked || !entries.some(hasContent)) return;
  // An answer that seemed to fail may have arrived after all.
  if (recorded.answers && isRecorded(entries, recorded)) return void takeDraft(key);
  unsentCards.set([...unsentCards.getSnapshot(), { ...asked, key, entries }]);
}

/** @param {string} key */
function unlist(key) {
  unsentCards.set(unsentCards.getSnapshot().filter((card) => card.key !== key));
}

/** @param {UnsentCard} card @param {import("./strings.js").Strings} t */
export function createUnsentNotice({ key, questions, entries }, t) {
  const dismiss = textButton(t.dismiss, () => {
    takeDraft(key);
    unlist(key);
  });
  return element(
    "div",
    "pl-alert pl-outcome",
    { role: "alert", lang: t.language },
    element("strong", "", {}, t.closedUnsent),
    createUnsent(entries.filter(hasContent), questions, t),
    element("div", "pl-buttons", {}, dismiss),
  );
}
