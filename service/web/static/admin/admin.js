/** The admin page polls the server, and keeps its panels up to date. */

import { get, asApiError } from "../library/api.js";
import { createAudit } from "./audit.js";
import { errorLine } from "../library/controls.js";
import { diskUse } from "./disk-use.js";
import { element, fill, fillIfChanged } from "../common/dom.js";
import { words } from "./admin-strings.js";
import { createPrune } from "./prune.js";
import { savings } from "./savings.js";
import { createUsers } from "./users.js";

const POLL_MS = 2000;
/** Counting a large store is slow, so the page rests this many times as long as a poll took. */
const REST_FACTOR = 5;

/**
 * @param {AbortSignal} signal Aborting it ends the updates.
 * @param {() => void} updateMe Reloads the signed-in user, whom an edit may have changed too.
 */
export function createAdmin(signal, updateMe) {
  const trouble = errorLine();
  const disk = element("div", "stack");
  const once = element("div", "stack");
  const users = createUsers(update);
  const prune = createPrune(update);
  const audit = createAudit();
  const panels = [disk, users.node, prune.node, once, audit.node];
  const body = element("div", "stack", { hidden: true }, ...panels);
  let queue = Promise.resolve();

  async function load() {
    const [stats, listed, report] = await Promise.all([
      get("api/stats"),
      get("api/users"),
      get("api/once/report"),
      audit.reload(),
    ]);
    const isTeam = listed.length > 1;
    fillIfChanged(disk, [stats, isTeam], () => diskUse(stats, isTeam));
    fillIfChanged(once, report, () => [savings(report)]);
    users.update(listed);
    prune.update(listed, stats.sessions);
    fill(trouble);
    body.hidden = false;
  }

  /** Reload the page's data. Loads take turns, so that an old answer never replaces a newer one. */
  function update() {
    updateMe();
    queue = queue.then(load).catch((error) => {
      const { message } = asApiError(error);
      if (trouble.textContent !== message) fill(trouble, message);
    });
    return queue;
  }

  async function keepUpdating() {
    for (let isFirst = true; !signal.aborted; isFirst = false) {
      const began = performance.now();
      if (isFirst || !document.hidden) await update();
      const rest = Math.max(POLL_MS, (performance.now() - began) * REST_FACTOR);
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
  }

  keepUpdating();
  scrollTo(0, 0);
  const head = element("div", "heading", {}, element("h1", "pl-title", {}, words.admin));
  return element("div", "admin", {}, head, trouble, body);
}
