/** Mounts our page parts, which are plain DOM, in dsh's React slots. */

import { element } from "../../../web/static/dom.js";
import { stringsFor } from "../../../web/static/strings.js";
import { BASE } from "./base.js";
import { createCard, isOurs } from "./card.js";
import { enhanceShownImages } from "./shown.js";
import { createSettings } from "./settings.js";

/** @import { Strings } from "../../../web/static/strings.js" */

/** @param {any} ctx @param {any} React */
export function apply(ctx, React) {
  const language = () => ctx.locale.getSnapshot().active;
  const strings = () => stringsFor([language()]);

  /**
   * A component that holds what `create` builds, anew only when `key` or the language changes.
   * @param {(t: Strings) => HTMLElement} create
   * @param {unknown} key
   */
  function useMounted(create, key) {
    const holder = React.useRef(null);
    const active = React.useSyncExternalStore(
      (/** @type {() => void} */ changed) => ctx.locale.subscribe(changed),
      language,
    );
    React.useEffect(() => {
      const content = holder.current.appendChild(create(strings()));
      return () => content.remove();
    }, [key, active]);
    return React.createElement("div", { ref: holder, className: "pl-host" });
  }

  /** @param {{name: string, [option: string]: unknown}} slot @param {(props: any) => unknown} component */
  function register(slot, component) {
    ctx.slots.inject(slot.name, () => ctx.slots.register(slot, component));
  }

  ctx.effect(addStyles);
  ctx.effect(announceBase);
  ctx.effect(() => enhanceShownImages(strings));

  const select = (/** @type {any} */ { pendingInteraction }) =>
    isOurs(pendingInteraction) ? pendingInteraction : null;
  register({ name: "conversation.composer", priority: -100, select }, ({ matched }) =>
    useMounted((t) => createCard(matched, t), matched),
  );

  const SettingsPage = (/** @type {any} */ { form }) =>
    useMounted(
      (t) => createSettings(form, ctx.remote.session.modelCatalog(), t),
      form?.state.status,
    );
  register({ name: "plugins.row.config", key: "dsh-plugin-picledger#image-once" }, (props) =>
    props.view === "page" ? React.createElement(SettingsPage, props) : strings().onceSummary,
  );
}

function addStyles() {
  const links = ["../../../web/static/parts.css", "./dsh.css"].map((path) =>
    element("link", "", { rel: "stylesheet", href: new URL(path, import.meta.url).href }),
  );
  document.head.append(...links);
  return () => links.forEach((link) => link.remove());
}

/** Tell the host half where this page is, whenever it becomes the one in use. */
function announceBase() {
  const headers = { "X-Picledger-Base": BASE.href };
  const announce = () => fetch(new URL("picledger-bridge/here", BASE), { headers }).catch(() => {});
  announce();
  window.addEventListener("focus", announce);
  return () => window.removeEventListener("focus", announce);
}
