import { element } from "./dom.js";
import { createGallery } from "./gallery.js";
import { display, displayNotice, pageData, t } from "./page.js";
import { createPicker } from "./picker.js";
import { displayed } from "./questions.js";

/**
 * @typedef {object} Pick
 * @property {"pending" | "answered" | "cancelled" | "expired"} status
 * @property {string} url
 * @property {import("./questions.js").Question[]} questions
 * @property {import("./questions.js").Answer[]} [answers]
 * @property {{question: string, label: string, url: string}[]} [chosen]
 */

const REFRESH_MS = 5000;
const PATIENCE_MS = 20_000;

/** @type {Pick} */
const pick = pageData();
let isOpen = pick.status === "pending";

/** Learn whether the pick was closed: here, elsewhere, or by time. */
async function refresh() {
  const response = await fetch(pick.url, {
    headers: { Accept: "application/json" },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const body = await response.json();
  if (!isOpen || body.status === "pending") return;
  if (!response.ok && body.code !== "not_found") throw new Error(body.detail);
  isOpen = false;
  if (response.ok) displayClosed(body);
  else displayNotice("missing");
}

/** @param {"answer" | "cancel"} action @param {object} body */
async function send(action, body) {
  await fetch(`${pick.url}/${action}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  // Whatever that answered, what counts is how the pick stands now.
  await refresh();
  if (isOpen) throw new Error("the pick is still open");
}

/** @param {Pick} closed */
function displayClosed({ status, questions, answers, chosen = [] }) {
  if (status === "pending") return;
  const records = questions.map((question, index) => {
    const own = chosen.filter((image) => image.question === question.id);
    const pictures = own.map(({ url, label }) => ({ url, title: displayed(label).title }));
    const { selected = [], custom } = answers?.[index] ?? {};
    const texts = selected.filter((label) => !own.some((image) => image.label === label));
    const isSkipped = answers && selected.length === 0 && !custom;
    return element(
      "section",
      "record",
      {},
      element("h2", "", {}, question.question),
      pictures.length > 0 && createGallery(pictures, t),
      ...texts.map((label) => element("p", "choice", {}, displayed(label).title)),
      custom && element("blockquote", "", {}, custom),
      isSkipped && element("p", "pl-detail", {}, t.skipped),
    );
  });
  displayNotice(status, ...records);
}

if (isOpen) {
  display(
    pick.questions[0].question,
    createPicker({
      questions: pick.questions,
      t,
      heading: "h1",
      onSubmit: (answers) => send("answer", { answers }),
      onCancel: () => send("cancel", {}),
    }),
  );
  const refreshQuietly = () => isOpen && !document.hidden && refresh().catch(() => {});
  setInterval(refreshQuietly, REFRESH_MS);
  document.addEventListener("visibilitychange", refreshQuietly);
} else {
  displayClosed(pick);
}
