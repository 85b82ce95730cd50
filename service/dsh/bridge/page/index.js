/** This module mounts our components, which are plain DOM, in dsh's React slots. */

import { element } from "../../../web/static/common/dom.js";
import { configureHost } from "../../../web/static/common/host.js";
import { closeViewer } from "../../../web/static/viewer/viewer-dialog.js";
import { createCard, isOurs } from "./card.js";
import { createSettings } from "./settings.js";
import { enhanceShownImages } from "./shown.js";
import {
  checkNow,
  createFaultNotice,
  currentFault,
  explainFailure,
  followStatus,
  markPluginPages,
} from "./status.js";
import { createStore } from "./store.js";
import { bridgeStrings } from "./strings.js";
import { createUnsentNotice, listStrandedDrafts, unsentCards } from "./unsent.js";

/** @import { Strings } from "./strings.js" */

const PACKAGE = "dsh-plugin-picledger";

/** @param {any} ctx @param {any} React */
export function apply(ctx, React) {
  const language = {
    getSnapshot: () => ctx.locale.getSnapshot().active,
    subscribe: (/** @type {() => void} */ listener) => ctx.locale.subscribe(listener),
  };
  const strings = () => bridgeStrings(language.getSnapshot());
  const dismissedFault = createStore(/** @type {unknown} */ (undefined));

  /**
   * @template T
   * @param {{getSnapshot: () => T, subscribe: (listener: () => void) => unknown}} store
   * @returns {T}
   */
  function useStore({ subscribe, getSnapshot }) {
    return React.useSyncExternalStore(subscribe, getSnapshot);
  }

  /**
   * Render what `create` builds. It is rebuilt only when `keys` or the language change.
   * @param {(t: Strings) => (HTMLElement | false | undefined)[]} create
   * @param {unknown[]} keys
   */
  function useMounted(create, keys, className = "") {
    const holder = React.useRef(null);
    const active = useStore(language);
    React.useEffect(() => {
      holder.current.replaceChildren(...create(strings()).filter(Boolean));
    }, [...keys, active]);
    return React.createElement("div", { ref: holder, className: `pl-host ${className}` });
  }

  /** @param {{name: string, [option: string]: unknown}} slot @param {(props: any) => unknown} component */
  function register(slot, component) {
    ctx.slots.inject(slot.name, () => ctx.slots.register(slot, component));
  }

  /** @param {any} props */
  function ChoiceCard({ matched }) {
    React.useEffect(() => closeViewer, [matched]);
    return useMounted((t) => [createCard(matched, t)], [matched]);
  }

  /** Show faults and unsent entries above the composer. @param {any} props */
  function Notices({ sessionId }) {
    const [fault, dismissed] = [useStore(currentFault), useStore(dismissedFault)];
    const cards = useStore(unsentCards);
    const create = (/** @type {Strings} */ t) => [
      fault && fault !== dismissed && createFaultNotice(fault, t, () => dismissedFault.set(fault)),
      ...cards.map((card) => card.sessionId === sessionId && createUnsentNotice(card, t)),
    ];
    return useMounted(create, [fault, dismissed, cards, sessionId], "pl-dock");
  }

  /** Show the fault, if any, on the plugin's own pages. */
  function Status() {
    const fault = useStore(currentFault);
    React.useEffect(() => void checkNow(), []);
    return useMounted((t) => [fault && createFaultNotice(fault, t)], [fault]);
  }

  /** @param {any} props */
  function Settings({ form }) {
    const forms = React.useState(() => createStore(form))[0];
    React.useEffect(() => forms.set(form), [form?.state]);
    return useMounted((t) => [createSettings(forms, ctx.remote.session.modelCatalog(), t)], []);
  }

  configureHost({ explainFailure: (url) => explainFailure(url, strings()) });
  ctx.effect(addStyles);
  ctx.effect(followStatus);
  listStrandedDrafts();
  ctx.effect(() => enhanceShownImages(strings));
  for (const store of [currentFault, language]) {
    ctx.effect(() => store.subscribe(() => markPluginPages(currentFault.getSnapshot(), strings())));
  }

  const select = (/** @type {any} */ { pendingInteraction }) =>
    isOurs(pendingInteraction) ? pendingInteraction : null;
  register({ name: "conversation.composer", priority: -100, select }, ChoiceCard);
  register({ name: "conversation.input.dock", id: "picledger" }, Notices);
  register({ name: "plugins.bundle.config", key: PACKAGE }, Status);
  register({ name: "plugins.row.config", key: `${PACKAGE}#image-once` }, (props) =>
    props.view === "page"
      ? React.createElement(
          "div",
          {},
          React.createElement(Status),
          React.createElement(Settings, props),
        )
      : strings().onceSummary,
  );
}

function addStyles() {
  const sheets = ["../../../web/static/common/parts.css", "./dsh.css", "./plugins.css"];
  const links = sheets.map((path) =>
    element("link", "", { rel: "stylesheet", href: new URL(path, import.meta.url).href }),
  );
  document.head.append(...links);
  return () => links.forEach((link) => link.remove());
}
