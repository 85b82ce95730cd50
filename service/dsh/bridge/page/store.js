/** A store holds a value that React's `useSyncExternalStore` can follow. */

/** @template T @param {T} value */
export function createStore(value) {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  return {
    getSnapshot: () => value,
    /** @param {T} next */
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    /** @param {() => void} listener */
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
