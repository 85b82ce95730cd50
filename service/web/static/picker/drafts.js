/**
 * This module keeps drafts of answers and of inbox messages. Each has three copies: one in memory,
 * which is all that a sandboxed frame has; one in the tab's storage, so that two tabs keep their
 * own; and one in the browser's storage, for a tab that was closed. Attachments' data is in
 * IndexedDB, where that is allowed.
 */

import { emptyEntry } from "./answer.js";

/**
 * @typedef {object} Draft
 * @property {number} at The index of the question in view.
 * @property {import("./answer.js").Entry[]} entries
 * @property {"answer" | "cancel" | "refused"} [sent] The last try, if nothing has changed since.
 * @property {number[]} [attempts] The `hashOf` of each answer that was sent and may have arrived.
 * @property {boolean} [isOutdated] Whether a later version was too large for the storage.
 * @property {{sessionId: string, questions: import("./questions.js").Question[]}} [asked] The chat
 *   and questions that it belongs to, for dsh, which forgets them when it restarts.
 * @property {number} [savedAt]
 */

const FILE_STORE = "attachments";
const DRAFT_PREFIX = "picledger:draft:";
const LAST_DRAFT_PREFIX = "picledger:last-draft:";
/** A draft is removed at this age, since its pick may have closed while no page was open. */
const ABANDONED_MS = 30 * 24 * 3600 * 1000;

/** These are functions because merely naming a storage throws where it is forbidden. */
const [TAB, BROWSER] = [() => sessionStorage, () => localStorage];

/** @type {Map<string, Draft>} */
const draftsInMemory = new Map();

/**
 * Call `use` with each storage, and return the results. A forbidden or full storage is skipped.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorages(use, storages = [TAB, BROWSER]) {
  return storages.flatMap((storage) => {
    try {
      return [use(storage())];
    } catch {
      return [];
    }
  });
}

/** @param {Storage} storage @param {string} name @returns {Draft | undefined} */
function readDraft(storage, name) {
  return JSON.parse(storage.getItem(name) ?? "null") ?? undefined;
}

/** Return a draft, preferring this tab's copy and one that is not outdated. @param {string} key */
export function findDraft(key) {
  const copies = withStorages((storage) => readDraft(storage, DRAFT_PREFIX + key)).filter(Boolean);
  return draftsInMemory.get(key) ?? copies.find((copy) => !copy?.isOutdated) ?? copies[0];
}

/** Return the keys of all the drafts in storage. */
export function draftKeys() {
  const names = withStorages(Object.keys).flat();
  const own = names.filter((name) => name.startsWith(DRAFT_PREFIX));
  return [...new Set(own.map((name) => name.slice(DRAFT_PREFIX.length)))];
}

/**
 * Find a draft that all tabs share: whichever copy was saved last. An older one in this tab is
 * removed, since it may hold what the person has discarded in another.
 * @param {string} key
 * @returns {{savedAt?: number} | undefined}
 */
export function findSharedDraft(key) {
  removeAbandoned();
  const copies = withStorages((storage) => readDraft(storage, DRAFT_PREFIX + key));
  const inMemory = draftsInMemory.get(key);
  const last = copies
    // A copy with no entries only records that a draft was too large.
    .filter((copy) => copy?.entries?.length !== 0)
    .reduce((a, b) => ((b?.savedAt ?? 0) > (a?.savedAt ?? 0) ? b : a), inMemory);
  if (copies[0]?.savedAt !== last?.savedAt) {
    withStorages((tab) => tab.removeItem(DRAFT_PREFIX + key), [TAB]);
  }
  return last;
}

/**
 * Return the draft that was kept for these questions, or else an empty one. This tab gets its own
 * copy, which stays when another tab answers and removes the shared one.
 * @param {string} key
 * @param {import("./questions.js").Question[]} questions
 * @returns {Draft}
 */
export function openDraft(key, questions) {
  removeAbandoned();
  const kept = findDraft(key);
  const entries = questions.map(emptyEntry);
  /** @param {typeof entries} some */
  const outline = (some) =>
    JSON.stringify(some.map(({ question, feedback }) => [question, feedback.map((f) => f.label)]));
  const isUsable = kept && outline(kept.entries) === outline(entries);
  const draft = isUsable ? kept : { at: 0, entries, isOutdated: kept?.isOutdated };
  draftsInMemory.set(key, draft);
  if (isUsable) withStorages((tab) => tab.setItem(DRAFT_PREFIX + key, serialised(draft)), [TAB]);
  return draft;
}

/**
 * Return a draft's JSON without the attachments' data, which `saveFile` keeps.
 * @param {object} draft
 */
export function serialised(draft) {
  return JSON.stringify(draft, (name, value) => (name === "data" ? undefined : value));
}

/**
 * Save a draft. If no storage has room, mark the stored copies as outdated and return false.
 * @param {string} key
 * @param {{savedAt?: number, isOutdated?: boolean}} draft
 */
export function saveDraft(key, draft) {
  draftsInMemory.set(key, /** @type {Draft} */ (draft));
  // The clock may have been set back.
  draft.savedAt = Math.max(Date.now(), (draft.savedAt ?? 0) + 1);
  draft.isOutdated = false; // `true` is shorter than `false`, so it will always fit in its place.
  const [name, text] = [DRAFT_PREFIX + key, serialised(draft)];
  const saved = withStorages((storage) => {
    try {
      storage.setItem(name, text);
      return true;
    } catch {
      const earlier = readDraft(storage, name) ?? { entries: [], savedAt: draft.savedAt };
      storage.setItem(name, serialised({ ...earlier, isOutdated: true }));
      return false;
    }
  });
  return saved.length === 0 || saved.includes(true);
}

/**
 * Record that the last try was refused, because the pick had already closed.
 * @param {Draft} draft
 */
export function noteRefusal(draft) {
  if (draft.sent === "answer") draft.attempts?.pop();
  draft.sent = "refused";
}

/** Remove a draft, and return it. Call it when the pick has closed. @param {string} key */
export function takeDraft(key) {
  const draft = findDraft(key);
  draftsInMemory.delete(key);
  withStorages((storage) => storage.removeItem(DRAFT_PREFIX + key));
  if (draft) removeFiles(key);
  return draft;
}

/**
 * Keep the draft that this tab held when its pick closed, until the tab closes. After a reload the
 * page can still show it, and does not present somebody else's answer as this tab's.
 * @param {string} key
 * @param {Draft} draft
 */
export function saveLastDraft(key, draft) {
  withStorages((storage) => storage.setItem(LAST_DRAFT_PREFIX + key, serialised(draft)), [TAB]);
}

/** @param {string} key */
export function findLastDraft(key) {
  return withStorages((storage) => readDraft(storage, LAST_DRAFT_PREFIX + key), [TAB])[0];
}

function removeAbandoned() {
  withStorages((storage) => {
    for (const name of Object.keys(storage).filter((name) => name.startsWith(DRAFT_PREFIX))) {
      const age = Date.now() - (readDraft(storage, name)?.savedAt ?? 0);
      if (age > ABANDONED_MS) takeDraft(name.slice(DRAFT_PREFIX.length));
    }
  });
}

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/**
 * Run a request on the attachments' store. Return its result once it is committed, or undefined if
 * IndexedDB fails or is forbidden.
 * @template T
 * @param {(store: IDBObjectStore) => IDBRequest<T>} use
 */
async function withFileStore(use) {
  try {
    const opening = indexedDB.open("picledger-drafts");
    opening.onupgradeneeded = () => opening.result.createObjectStore(FILE_STORE);
    const database = await resultOf(opening);
    const transaction = database.transaction(FILE_STORE, "readwrite");
    const request = use(transaction.objectStore(FILE_STORE));
    database.close(); // Closing waits for the transaction.
    await new Promise((oncomplete, onabort) => Object.assign(transaction, { oncomplete, onabort }));
    return request.result;
  } catch {
    return undefined;
  }
}

/** @param {string} draftKey @param {string} id @param {string} data */
export function saveFile(draftKey, id, data) {
  return withFileStore((store) => store.put(data, [draftKey, id]));
}

/** @param {string} draftKey @param {string} id @returns {Promise<string | undefined>} */
export function readFile(draftKey, id) {
  return withFileStore((store) => store.get([draftKey, id]));
}

/** @param {string} draftKey @param {string} id */
export function removeFile(draftKey, id) {
  return withFileStore((store) => store.delete([draftKey, id]));
}

/** @param {string} draftKey */
function removeFiles(draftKey) {
  // An array sorts after every string, so this spans all of the draft's ids.
  return withFileStore((store) => store.delete(IDBKeyRange.bound([draftKey], [draftKey, []])));
}
