/** This module groups the library's images by day and session. Updates reuse unchanged tiles. */

import { arrange, element, fill } from "../common/dom.js";
import { keyOf } from "./feed.js";
import { addressOf } from "./filters.js";
import { day, sessionName } from "./format.js";
import { words } from "./library-strings.js";
import { t } from "../common/page.js";
import { createSelection } from "./selection.js";
import { createTile, pictureOf } from "./tile.js";

/** @import { Listed } from "./feed.js" */

/**
 * Return an image's group, which keeps what the person sent apart from what the session showed.
 * @param {Listed} image
 */
function groupName(image) {
  const sent = image.source === "inbox" && words.untitled.inbox;
  return [sent, sessionName(image)].filter(Boolean).join(" · ");
}

/** @param {Listed} first */
function createGroup(first) {
  const { sessionId, createdAt } = first;
  const [name, href] = [groupName(first), addressOf({ sessionId })];
  const title = element("h2", "");
  const detail = element("p", "");
  const tiles = element("div", "tiles");
  if (sessionId) fill(title, element("a", "", { href, title: name }, name));
  return {
    node: element("section", "group", {}, element("header", "", {}, title, detail), tiles),
    /** @param {HTMLElement[]} members */
    update(members) {
      if (!sessionId) fill(title, name || day(createdAt));
      fill(detail, name && `${day(createdAt)} · `, t.images(members.length));
      arrange(tiles, members);
    },
  };
}

/**
 * @param {Pick<import("./selection.js").Selectable, "load" | "onChanged">} list
 * @param {import("../inbox/composer.js").Composer} composer Opens the viewer, so that images can be
 *   marked.
 * @param {AbortSignal} signal
 */
export function createWall({ load, onChanged }, composer, signal) {
  const node = element("div", "wall", { tabIndex: -1 });
  /** @type {Map<string, ReturnType<typeof createTile>>} */
  let tiles = new Map();
  /** @type {Map<string, ReturnType<typeof createGroup>>} */
  let groups = new Map();
  /** These are the images in their order on the screen. @type {Listed[]} */
  let ordered = [];
  /**
   * This holds the last focused element, and its tile's index.
   * @type {[HTMLElement, number] | null}
   */
  let visited = null;
  node.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLElement)) return;
    visited = [target, [...tiles.values()].findIndex((tile) => tile.node.contains(target))];
  });

  const selection = createSelection({ images: () => ordered, draw, load, onChanged }, signal);

  function draw() {
    node.classList.toggle("selecting", selection.isOn());
    for (const [key, { box }] of tiles) box.checked = selection.has(key);
    selection.update();
  }

  /** @param {Listed} image */
  function newTile(image) {
    const key = keyOf(image);
    const select = (/** @type {MouseEvent} */ event) => selection.toggle(key, event.shiftKey);
    const view = (/** @type {"look" | "mark"} */ mode) =>
      composer.open(ordered.map(pictureOf), ordered.map(keyOf).indexOf(key), mode);
    const open = (/** @type {MouseEvent} */ event) => {
      if (selection.isOn()) select(event);
      else view("look");
    };
    const tile = createTile(image, open, () => view("mark"), select, onChanged);
    tile.node.dataset.key = key;
    return tile;
  }

  /** @param {Listed[]} images */
  function update(images) {
    const focused = document.activeElement;
    /** @type {Map<string, Listed[]>} */
    const grouped = new Map();
    for (const image of images) {
      const key = `${new Date(image.createdAt).toDateString()} ${groupName(image)}`;
      if (!grouped.get(key)?.push(image)) grouped.set(key, [image]);
    }
    const [oldTiles, oldGroups] = [tiles, groups];
    [tiles, groups, ordered] = [new Map(), new Map(), [...grouped.values()].flat()];
    for (const [groupKey, members] of grouped) {
      const group = oldGroups.get(groupKey) ?? createGroup(members[0]);
      groups.set(groupKey, group);
      group.update(
        members.map((image) => {
          const key = keyOf(image);
          const tile = oldTiles.get(key) ?? newTile(image);
          tiles.set(key, tile);
          tile.update(image);
          return tile.node;
        }),
      );
    }
    arrange(
      node,
      [...groups.values()].map((group) => group.node),
    );
    draw();
    // A node that moves loses the focus, so restore it. If the node is gone, even while a dialog
    // was open, focus its neighbour.
    if (visited && document.activeElement === document.body) {
      const [last, at] = visited;
      const neighbour = [...tiles.values()][Math.min(at, tiles.size - 1)]?.opener ?? node;
      if (!last.isConnected) neighbour.focus({ preventScroll: true });
      else if (last === focused) last.focus({ preventScroll: true });
    }
  }

  return { node, update, selection };
}
