/** This panel lists the audit trail, newest first. */

import { get } from "../library/api.js";
import { guarded, hint, panel, table } from "../library/controls.js";
import { element, fillIfChanged, textButton } from "../common/dom.js";
import { moment } from "../library/format.js";
import { words } from "./admin-strings.js";
import { t } from "../common/page.js";
import { limits } from "../limits.js";

const PAGE = 20;

/** @typedef {{at: string, user: string, address: string, description: string}} AuditEntry */

export function createAudit() {
  let wanted = PAGE;
  const list = element("div", "audit");
  const showMore = guarded(() => load(wanted + PAGE));
  const more = textButton(words.more, showMore, "more");

  /** @param {number} count */
  async function load(count) {
    /** @type {AuditEntry[]} */
    const entries = [];
    let cursor = null;
    do {
      const limit = Math.min(count - entries.length, limits.largestPageItems);
      const page = await get("api/audit", { limit, cursor, lang: t.language });
      entries.push(...page.items);
      cursor = page.nextCursor;
    } while (cursor && entries.length < count);
    if (count < wanted) return; // "Show more" has overtaken this load.
    [wanted, more.hidden] = [count, !cursor];
    const rows = entries.map((one) => [moment(one.at), one.user, one.description, one.address]);
    const draw = () => [rows.length ? table(words.auditColumns, rows) : hint(words.noAudit)];
    fillIfChanged(list, rows, draw);
  }

  return { node: panel(words.audit, list, more), reload: () => load(wanted) };
}
