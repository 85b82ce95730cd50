/** The one picker. Its data comes from the caller, and its colours from `--pl-*` variables. */

import { element, fill } from "./dom.js";
import { createOptions } from "./options.js";
import { visibleDetail } from "./questions.js";

/** @import { Answer, Question } from "./questions.js" */
/** @import { Strings } from "./strings.js" */

/**
 * If a callback rejects, the picker says so and keeps what was entered.
 * @param {object} given
 * @param {Question[]} given.questions
 * @param {Strings} given.t
 * @param {(answers: Answer[]) => Promise<unknown>} given.onSubmit
 * @param {() => Promise<unknown>} given.onCancel
 * @param {"h1" | "h2"} given.heading
 */
export function createPicker({ questions, t, onSubmit, onCancel, heading }) {
  const pages = questions.map((question, index) => {
    const step = questions.length > 1 ? t.step(index + 1, questions.length) : "";
    return createPage(question, step, heading, t);
  });
  let at = 0;
  let busy = false;

  const body = element("div", "pl-body");
  const message = element("p", "pl-message", { role: "alert" });
  const back = button(t.back, () => turnTo(at - 1));
  const primary = element("button", "pl-button pl-primary", { type: "submit" });
  const cancel = button(t.cancel, () => attempt(onCancel));
  const skip = button(t.skip, () => {
    pages[at].clear();
    advance();
  });
  cancel.classList.add("pl-quiet");
  const actions = element("div", "pl-actions", {}, message, cancel, back, skip, primary);
  const form = element("form", "pl-picker", { lang: t.language }, body, actions);

  /** @param {string} label @param {() => void} act */
  function button(label, act) {
    return element("button", "pl-button", { type: "button", onclick: () => busy || act() }, label);
  }

  /** @param {number} index */
  function turnTo(index) {
    at = index;
    back.hidden = at === 0;
    fill(primary, at === pages.length - 1 ? t.submit : t.forward);
    fill(message);
    fill(body, ...pages[at].parts);
    if (form.isConnected) pages[at].title.focus();
  }

  function advance() {
    if (at < pages.length - 1) turnTo(at + 1);
    else attempt(() => onSubmit(pages.map((page) => page.answer())));
  }

  /** @param {() => Promise<unknown>} work */
  async function attempt(work) {
    busy = true;
    form.ariaBusy = "true";
    fill(message);
    try {
      await work();
    } catch {
      fill(message, t.submitFailed);
    } finally {
      busy = false;
      form.ariaBusy = null;
    }
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    if (busy) return;
    const { selected, custom } = pages[at].answer();
    if (selected.length > 0 || custom) advance();
    else fill(message, t.needAnswer);
  };
  form.onkeydown = (event) => {
    // An input method's Enter ends a word, not the form; Safari tells it only by this key code.
    const isComposing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || isComposing) return;
    if (event.target instanceof HTMLButtonElement) return;
    event.preventDefault();
    if (!event.repeat) form.requestSubmit();
  };
  form.oninput = () => fill(message);

  turnTo(0);
  return form;
}

/**
 * @param {Question} question
 * @param {string} step
 * @param {"h1" | "h2"} heading
 * @param {Strings} t
 */
function createPage(question, step, heading, t) {
  const hasOptions = Boolean(question.options?.length);
  const options = createOptions(question, t);
  const prompt = hasOptions ? t.ownAnswer : t.onlyAnswer;
  const typed = element("textarea", "pl-typed", {
    placeholder: prompt,
    ariaLabel: prompt,
    maxLength: 50_000, // the server's limit
  });
  // A radio button cannot be unticked, so a typed answer needs a way to stand alone.
  const untick = element("button", "pl-untick", { type: "button" }, t.onlyTyped);
  untick.onclick = () => {
    options.clear();
    typed.focus();
  };
  const title = element(heading, "pl-title", { tabIndex: -1 }, question.question);
  const hint = hasOptions && (question.multiSelect ? t.chooseAny : t.chooseOne);
  const above = [question.header, step, hint].flatMap((text) =>
    text ? [element("span", "", {}, text)] : [],
  );
  const detail = visibleDetail(question);
  return {
    title,
    parts: [
      above.length > 0 && element("p", "pl-eyebrow", {}, ...above),
      title,
      detail && element("p", "pl-detail", {}, detail),
      hasOptions && options.element,
      typed,
      untick,
    ],
    /** @returns {Answer} */
    answer() {
      const custom = typed.value.trim();
      return { id: question.id, selected: options.selected(), ...(custom && { custom }) };
    },
    clear() {
      options.clear();
      typed.value = "";
    },
  };
}
