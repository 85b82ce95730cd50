/** The settings card of the `image-once` row: a switch for each provider, and its models. */

import { element, fill } from "../../../web/static/dom.js";

/** @import { Strings } from "../../../web/static/strings.js" */
/** @typedef {{enabled?: boolean, models?: string[]}} Rule */
/** @typedef {{id: string, name: string, models?: {id: string, name: string}[]}} Provider */

/**
 * @param {any} form dsh's handle on the row's config.
 * @param {Promise<any>} catalog dsh's providers and their models.
 * @param {Strings} t
 */
export function createSettings(form, catalog, t) {
  /** @type {Record<string, Rule>} */
  const rules = { ...form?.state.value?.providers };
  const list = element("div", "");
  const message = element("p", "pl-message", { role: "alert" });
  /** @type {Provider[]} */
  let providers = [];

  /** @param {string} id @param {Rule} change */
  async function save(id, change) {
    const before = rules[id];
    rules[id] = { ...before, ...change };
    const edit = { op: "set", path: ["providers", id], value: rules[id] };
    const saved = await form?.mutate([edit]).catch(() => false);
    fill(message, !saved && t.saveFailed);
    if (saved) return;
    rules[id] = before;
    draw();
  }

  function draw() {
    const rows = providers.map((p) => providerRow(p, rules[p.id] ?? {}, (c) => save(p.id, c), t));
    fill(list, ...rows, rows.length === 0 && t.noProviders);
  }

  catalog
    .catch(() => null)
    .then((answer) => {
      providers = [...(answer?.value?.groups ?? []), ...(answer?.value?.failures ?? [])];
      const unlisted = Object.keys(rules).filter(
        (id) => !providers.some((known) => known.id === id),
      );
      providers.push(...unlisted.map((id) => ({ id, name: id })));
      draw();
    });
  return element(
    "div",
    "pl-settings",
    {},
    element("p", "pl-detail", {}, t.onceDetail),
    list,
    message,
  );
}

/**
 * @param {Provider} provider
 * @param {Rule} rule
 * @param {(change: Rule) => void} save
 * @param {Strings} t
 */
function providerRow({ name, models = [] }, { enabled = true, models: only = [] }, save, t) {
  const ids = [...new Set([...models.map(({ id }) => id), ...only])];
  const boxes = ids.map((id) => checkbox(only.includes(id)));
  const labelled = boxes.map((box, at) => element("label", "", {}, box, ids[at]));
  const choices = element("div", "pl-models", { hidden: only.length === 0 }, ...labelled);
  const restrict = checkbox(only.length > 0);
  const limits = element("div", "", { hidden: !enabled || ids.length === 0 });
  const power = Object.assign(checkbox(enabled), { role: "switch", className: "pl-switch" });

  // An empty list means all models, so "restricted to none" cannot be: it lifts the restriction.
  function saveModels() {
    const ticked = ids.filter((_, at) => boxes[at].checked);
    restrict.checked = ticked.length > 0;
    choices.hidden = ticked.length === 0;
    save({ models: ticked });
  }
  choices.onchange = saveModels;
  restrict.onchange = () => {
    for (const box of boxes) box.checked = restrict.checked;
    saveModels();
  };
  power.onchange = () => {
    limits.hidden = !power.checked || ids.length === 0;
    save({ enabled: power.checked });
  };

  fill(limits, element("label", "", {}, restrict, t.restrict), choices);
  const title = element("label", "pl-provider-name", {}, name, power);
  return element("div", "pl-provider", { role: "group", ariaLabel: name }, title, limits);
}

/** @param {boolean} checked */
function checkbox(checked) {
  return element("input", "", { type: "checkbox", checked });
}
