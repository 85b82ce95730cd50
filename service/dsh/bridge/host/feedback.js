/**
 * This module builds what the model gets of an answer: JSON, and the marked and attached images.
 */

import { monitored } from "./health.js";
import { request } from "./service.js";

/** @import { Outcome } from "./cards.js" */

/**
 * Build the tool's result. Each image that dsh has copied names that copy in `attachment`.
 * @param {Outcome} outcome
 * @param {any} ctx
 * @param {import("./origin.js").Origin} origin
 * @param {AbortSignal} signal
 */
export async function resultOf({ answers, feedback, attachments }, ctx, origin, signal) {
  const result = structuredClone({
    answers,
    ...(feedback && { feedback }),
    ...(attachments && { attachments }),
  });
  await attach(imagesOf(result), ctx, origin, signal);
  return result;
}

/**
 * @typedef {object} ResultImage
 * @property {{id?: string, url?: string, attachment?: object}} image The image's object in the
 *   result.
 * @property {string} name
 * @property {string} title
 * @property {string} [path] A close-up's path below `/api/images/`.
 */

/** @param {any} ctx @returns {number} */
export const imagesPerResult = (ctx) =>
  ctx.get("attachments")?.imageLimits.maxImagesPerMessage ?? 0;

/**
 * Copy as many of the images as fit in a result into dsh's store, and set their `attachment`.
 * @param {ResultImage[]} images
 * @param {any} ctx
 * @param {import("./origin.js").Origin} origin
 * @param {AbortSignal} signal
 */
export async function attach(images, ctx, origin, signal) {
  for (const { image } of images) if (image.url) image.url = origin.translate(image.url);
  const store = ctx.get("attachments");
  await monitored(signal, async (signal) => {
    for (const { image, name, path } of images.slice(0, imagesPerResult(ctx))) {
      const copy = async (query = "") => {
        const response = await request(`/api/images/${path ?? image.id}${query}`, {
          signal,
        });
        if (!response.ok) throw new Error(`picledger returned HTTP ${response.status}`);
        const data = new Uint8Array(await response.arrayBuffer());
        return store.saveImage({
          data,
          name,
          mediaType: response.headers.get("content-type"),
        });
      };
      // dsh refuses some images that picledger takes, such as a very long screenshot.
      image.attachment = await (path ? copy() : copy().catch(() => copy("?for=model")));
    }
  }).catch((error) => ctx.logger.warn(`a result goes without an image: ${error.message}`));
}

export const imageBlocks = (/** @type {Outcome} */ result) => blocksOf(imagesOf(result));

/**
 * Return a title and an image block for each image. For a text-only model, dsh swaps in a note.
 * @param {ResultImage[]} images
 */
export function blocksOf(images) {
  return images.flatMap(({ image: { attachment }, title }) =>
    attachment
      ? [
          { type: "text", text: `${title}:` },
          { type: "image", attachment },
        ]
      : [{ type: "text", text: `${title} could not be included here.` }],
  );
}

/**
 * List the close-ups of an image that is too large for a model to read whole.
 * @param {any} original The image, with its `marks` and `marked`.
 * @param {string} whose The words that name the image in each title.
 * @returns {ResultImage[]}
 */
export function closeUpsOf({ id, marks = [], marked }, whose) {
  const drawn = marks.map((/** @type {any} */ m) => [m.x, m.y, m.width, m.height]).join(";");
  return (marked?.closeUps ?? []).map((/** @type {any} */ closeUp) => ({
    image: closeUp,
    name: "close-up",
    title: `Close-up of mark ${closeUp.marks.join(", ")} of ${whose} (region ${closeUp.region})`,
    path: `${id}?${new URLSearchParams({ for: "model", region: closeUp.region, marks: drawn })}`,
  }));
}

/**
 * List an answer's images. Attachments come first, since marks that get no room still have their
 * JSON.
 * @returns {ResultImage[]}
 */
function imagesOf(/** @type {Outcome} */ { feedback = [], attachments = [] }) {
  const quoted = JSON.stringify;
  return [
    ...attachments.map((image) => ({
      image,
      name: image.name ?? "attached",
      title: `An image that the person attached to question ${quoted(image.question)}`,
    })),
    ...feedback
      .filter(({ marked }) => marked)
      .map(({ question, label, marked }) => ({
        image: marked,
        name: "marked",
        title:
          `Option ${quoted(label)} of question ${quoted(question)}, with the person's numbered ` +
          "marks (their coordinates are pixels of the full-size image)",
      })),
    ...feedback.flatMap((one) =>
      closeUpsOf(one, `option ${quoted(one.label)} of question ${quoted(one.question)}`),
    ),
  ];
}
