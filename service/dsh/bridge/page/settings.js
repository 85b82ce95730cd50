/**
 * The settings card of the `image-once` row has a switch for each provider, and lists its models.
 */

import { element, fill } from "../../../web/static/common/dom.js";

/** @import { Strings } from "./strings.js" */
/** @typedef {{enabled?: boolean, models?: string[], force?: string[], keep?: string}} Rule */
/** @typedef {{id: string, name: string, models?: {id: string}[]}} Provider */

/** @type {Required<Rule>} */
const DEFAULT_RULE = { enabled: true, models: [], force: [], keep: "" };

/**
 * Create the card. It follows the config, which may be edited by hand or in another tab meanwhile.
 * @param {{getSnapshot: () => any, subscribe: (listener: () => void) => unknown}} forms
 *   dsh's latest handle on the row's config.
 * @param {Promise<any>} catalog dsh's providers and their models.
 * @param {Strings} t
 */
export function createSettings(forms, catalog, t) {
  const list = element("div", "");
  const message = element("p", "pl-message", { role: "alert" });
  /** @type {Provider[] | undefined} */
  let known;
  /**
   * This is the config, with any changes that are still being saved.
   * @type {Record<string, Rule>} The config, with any changes that are still being saved.
   */
  let rules = {};
  let saving = 0;
  let drawn = "";

  /**
   * Save a provider's rule. Only the fields in `change` are written.
   * @param {string} id @param {Rule} change
   */
  async function save(id, change) {
    rules = { ...rules, [id]: { ...rules[id], ...change } };
    draw();
    const edits = Object.entries(change).map(([field, value]) => ({
      op: "set",
      path: ["providers", id, field],
      value,
    }));
    const attempt = () =>
      forms
        .getSnapshot()
        ?.mutate(edits)
        .catch(() => false);
    saving += 1;
    // dsh refuses once if the file has changed since this page last heard of it.
    const isSaved = (await attempt()) || (await attempt());
    saving -= 1;
    fill(message, !isSaved && t.saveFailed);
    requestAnimationFrame(follow); // By the next frame, dsh has passed the new state on.
  }

  function follow() {
    if (!saving) rules = forms.getSnapshot()?.state.value?.providers ?? {};
    draw();
  }

  function draw() {
    if (!known) return;
    const listed = new Set(known.map(({ id }) => id));
    const unlisted = Object.keys(rules).filter((id) => !listed.has(id));
    const providers = [...known, ...unlisted.map((id) => ({ id, name: id }))];
    const complete = providers.map(({ id }) => ({ ...DEFAULT_RULE, ...rules[id] }));
    // Replacing a checkbox in the middle of a click would lose the click.
    if (drawn === JSON.stringify(complete)) return;
    drawn = JSON.stringify(complete);
    const rows = providers.map((provider, at) =>
      providerRow(provider, complete[at], (change) => save(provider.id, change), t),
    );
    const inputs = () => [...list.querySelectorAll("input")];
    const focused = inputs().find((input) => input === document.activeElement)?.name;
    fill(list, ...rows, rows.length === 0 && t.noProviders);
    inputs()
      .find(({ name }) => name === focused)
      ?.focus();
  }

  forms.subscribe(follow);
  catalog
    .catch(() => null)
    .then((answer) => {
      known = [...(answer?.value?.groups ?? []), ...(answer?.value?.failures ?? [])];
      follow();
    });
  const detail = element("p", "pl-detail", {}, t.onceDetail);
  return element("div", "pl-settings", {}, detail, list, message);
}

/**
 * Create a provider's row. A model is ticked if image-once applies to it. An empty list in the
 * config means all models, so unticking the last one switches the provider off instead.
 * @param {Provider} provider
 * @param {Required<Rule>} rule
 * @param {(change: Rule) => void} save
 * @param {Strings} t
 */
function providerRow({ id, name, models = [] }, rule, save, t) {
  const { enabled, models: only, force, keep } = rule;
  /** @param {string} role @param {boolean} checked */
  const checkbox = (role, checked) =>
    element("input", "", { type: "checkbox", name: `${id} ${role}`, checked });
  const ids = [...new Set([...models.map((model) => model.id), ...only])];
  const boxes = ids.map((model) => checkbox(`model ${model}`, enabled && only.includes(model)));
  const labelled = boxes.map((box, at) => element("label", "", {}, box, ids[at]));
  const choices = element("div", "pl-models", { hidden: only.length === 0 }, ...labelled);
  const restrict = checkbox("restrict", only.length > 0);
  const power = checkbox("power", enabled);
  Object.assign(power, { role: "switch", className: "pl-switch" });

  choices.onchange = () => {
    const ticked = ids.filter((_, at) => boxes[at].checked);
    save(ticked.length > 0 ? { enabled: true, models: ticked } : { enabled: false });
  };
  restrict.onchange = () => save({ models: restrict.checked ? ids : [] });
  power.onchange = () => save({ enabled: power.checked });

  const byHand = [keep && `keep: ${keep}`, force.length > 0 && `force: ${force.join(", ")}`];
  const canRestrict = only.length > 0 || (enabled && ids.length > 0);
  return element(
    "div",
    "pl-provider",
    { role: "group", ariaLabel: name },
    element("label", "pl-provider-name", {}, name, power),
    canRestrict && element("div", "", {}, element("label", "", {}, restrict, t.restrict), choices),
    byHand.some(Boolean) &&
      element("p", "pl-detail", {}, t.alsoSet, byHand.filter(Boolean).join("; ")),
  );
}
