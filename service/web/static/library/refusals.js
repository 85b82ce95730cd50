/** The server's errors name fields and commands. This module rewords them for the page. */

import { words } from "./library-strings.js";
import { t } from "../common/page.js";

/**
 * Each row has a pattern for the code and detail, and then the English and the Chinese message.
 * @type {[RegExp, string, string][]}
 */
const REFUSALS = [
  [/ name: .* is taken$/, "That name is taken.", "此名称已被使用。"],
  [
    / name: .* was revoked/,
    "A revoked user had that name, so it cannot be used again.",
    "此名称属于已吊销的用户，不能再次使用。",
  ],
  [
    /^invalid_request name: /,
    "A name starts with a letter or digit, and has up to 64 of a to z, 0 to 9 and . _ @ -",
    "名称须以字母或数字开头，最多 64 个字符，只能包含 a–z、0–9 和 . _ @ -",
  ],
  [/ was revoked for good$/, "That user has been revoked.", "该用户已被吊销。"],
  [
    / has expired; `users set/,
    "That user has expired. Edit them, and set a later expiry.",
    "该用户已过期。请编辑该用户，设置更晚的到期时间。",
  ],
  [
    /^invalid_request expiresInSeconds: /,
    "Give a number of days above 0, or none for no expiry.",
    "有效期须大于 0 天；留空则永不过期。",
  ],
  [
    / to change admin's token/,
    "This token comes from the setting PICLEDGER_TOKEN. Change that on every server.",
    "此令牌来自 PICLEDGER_TOKEN 设置，请在每台服务器上修改。",
  ],
  [
    / a size to shrink to /,
    "“Shrink to” is for the whole store, so it cannot go with a user.",
    "“缩减至”针对整个存储，不能与用户同时使用。",
  ],
  [
    /^invalid_request asOf: /,
    "That preview is out of date, so nothing was removed. Preview again.",
    "预览已过期，未删除任何内容。请重新预览。",
  ],
  [
    /^not_found there is no (live show|show or pick|such image)/,
    "Some of that has expired or been deleted, so nothing was changed.",
    "部分内容已过期或被删除，未作任何更改。",
  ],
  [/^forbidden only an admin/, "Only an admin may do this.", "只有管理员可以执行此操作。"],
];

/** @param {{code?: string, detail?: string} | null} problem */
export function describeRefusal(problem) {
  if (!problem?.detail) return words.failed;
  const known = REFUSALS.find(([pattern]) => pattern.test(`${problem.code} ${problem.detail}`));
  return known ? known[t.language === "zh" ? 2 : 1] : words.refused(problem.detail);
}
