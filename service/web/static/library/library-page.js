/** This script runs the page at `/`. It tracks who is signed in, and shows the fragment's view. */

import { createAdmin } from "../admin/admin.js";
import { cookie, get, asApiError, send, signOut } from "./api.js";
import { guarded, hint, ignoreDoubleClicks } from "./controls.js";
import { confirm } from "./dialogs.js";
import { element, fill, textButton } from "../common/dom.js";
import { size } from "./format.js";
import { InboxDraft } from "../inbox/draft.js";
import { draftKeyOf } from "../inbox/page-composer.js";
import { inboxWords } from "../inbox/strings.js";
import { words } from "./library-strings.js";
import { createLibrary } from "./library.js";
import { banner, followNews, showTitle } from "./news.js";
import { createBell } from "./notifications.js";
import { display, t } from "../common/page.js";
import { createSignIn } from "./sign-in.js";

/** @import { Me } from "./api.js" */

const RETRY_MS = 2000;
/** With this much of the quota used, the page warns. */
const NEARLY_FULL = 0.8;
const bar = element("header", "top");
const usage = element("span", "usage");
const warning = element("p", "warning", { role: "status" });
/**
 * This is the user, null if signed out, or undefined until the server answers.
 * @type {Me | null | undefined}
 */
let me;
let view = new AbortController();
let signedIn = new AbortController();
let onAdmin = false;
/** This counts the views shown, so that an answer from before a sign-in can be dropped. */
let shown = 0;

/** @param {Me | null} user @param {string} message An error to show on the sign-in page. */
function show(user, message = "") {
  if (user?.name !== me?.name) {
    signedIn.abort();
    signedIn = new AbortController();
    if (user) followNews(user, signedIn.signal);
  }
  me = user;
  shown++;
  view.abort();
  view = new AbortController();
  closeDialogs();
  if (!user) {
    bar.remove();
    display("picledger", createSignIn(message, show));
    return;
  }
  onAdmin = wantsAdmin(user);
  showBar(user);
  const title = `${onAdmin ? words.admin : words.library} · picledger`;
  display(
    title,
    warning,
    onAdmin ? createAdmin(view.signal, check) : createLibrary(user, view.signal, check),
  );
  showTitle(title);
}

/** @param {Me} user */
const wantsAdmin = (user) => user.admin && location.hash === "#admin";

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) {
    // Admins who rotate their own token are signed out, and must still get to copy the new one.
    if (!dialog.querySelector(".secret")) dialog.close();
  }
}

/**
 * Sign out and discard the inbox draft, which the next person must not find. If there is one, ask
 * first.
 * @param {Me} user
 */
async function askToSignOut(user) {
  const draft = new InboxDraft(draftKeyOf(user.name), view.signal);
  const leave = () => {
    draft.discard();
    history.replaceState(null, "", location.pathname + location.search);
    show(null);
  };
  if (draft.isEmpty()) return signOut().then(leave);
  const { unsent, unsentDetail } = inboxWords(t);
  const content = [hint(unsentDetail)];
  confirm({ title: unsent, verb: words.signOut, danger: true, content }, signOut, leave);
}

/** @param {Me} user */
function showBar(user) {
  /** @param {string} label @param {string} href @param {boolean} current */
  const tab = (label, href, current) =>
    element("a", "", { href, ariaCurrent: current ? "page" : null }, label);
  const leave = guarded(() => askToSignOut(user));
  const logo = element("img", "", {
    src: "static/common/icon.svg",
    alt: "",
    width: 26,
    height: 26,
  });
  const tabs = [tab(words.library, "#", !onAdmin), tab(words.admin, "#admin", onAdmin)];
  fill(
    bar,
    element("span", "brand", {}, logo, element("span", "", {}, "picledger")),
    user.admin && element("nav", "", {}, ...tabs),
    banner,
    usage,
    createBell(user.name, view.signal),
    textButton(words.signOut, leave, "plain"),
  );
  showUsage(user);
  document.body.prepend(bar);
}

/**
 * Show the user's name and storage use. Somebody who works alone is `admin`, which is left out.
 * @param {Me} user
 */
function showUsage({ name, bytes, quota }) {
  const used = quota === null ? bytes > 0 && size(bytes) : words.partOf(size(bytes), size(quota));
  fill(usage, [name !== "admin" && name, used].filter(Boolean).join(" · "));
  const isTight = quota !== null && bytes >= quota * NEARLY_FULL;
  const said = isTight ? words.quotaWarning(`${used}`, bytes >= quota) : "";
  if (warning.textContent !== said) fill(warning, said);
}

/** Ask who is signed in, and change the view only if that has changed. */
async function check(message = "") {
  const asked = shown;
  try {
    /** @type {Me} */
    const user = await get("api/me");
    if (asked !== shown) return;
    if (user.name !== me?.name || user.admin !== me.admin) show(user);
    else showUsage(Object.assign(me, user));
  } catch (error) {
    const { status, message: reason } = asApiError(error);
    if (asked !== shown) return;
    if (status === 401) {
      if (me !== null || message) show(null, message || (me ? words.signedOut : ""));
    } else if (me === undefined) {
      display("picledger", element("p", "empty", { role: "alert" }, reason));
      setTimeout(() => check(message), RETRY_MS);
    }
  }
}

async function route() {
  const code = new URLSearchParams(location.hash.slice(1)).get("signin");
  if (code === null) {
    if (!me) return check();
    // The library follows its own filters.
    return wantsAdmin(me) === onAdmin ? closeDialogs() : show(me);
  }
  history.replaceState(null, "", location.pathname + location.search);
  try {
    show(await send("POST", "signin", { code }));
  } catch (error) {
    const { status, message } = asApiError(error);
    if (me) show(me);
    // A used link does not matter if the browser is signed in already.
    await check([400, 401, 422].includes(status) ? words.usedLink : message);
  }
}

ignoreDoubleClicks();
cookie.addEventListener("refused", () => check());
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", () => document.hidden || check());
route();
