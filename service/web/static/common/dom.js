/** These helpers build elements. Text only enters as text nodes and properties, never as markup. */

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Create an element with these properties and children.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, className, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  if (className) node.className = className;
  fill(node, ...children);
  return node;
}

/**
 * Replace an element's children, leaving out those that are absent.
 * @param {Element} node
 * @param {Child[]} children
 */
export function fill(node, ...children) {
  node.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * Replace an element's children without detaching those that are already in place, so that they
 * keep their focus and scroll position.
 * @param {Element} node
 * @param {Element[]} children
 */
export function arrange(node, children) {
  const wanted = new Set(children);
  for (const child of [...node.children]) if (!wanted.has(child)) child.remove();
  let next = node.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else node.insertBefore(child, next);
  }
}

/** @type {WeakMap<Element, string>} */
const drawnStates = new WeakMap();

/**
 * Fill an element only if `state` differs from last time, so that it keeps its focus and images.
 * @param {Element} node @param {unknown} state @param {() => Child[]} children
 */
export function fillIfChanged(node, state, children) {
  const json = JSON.stringify([state]);
  if (drawnStates.get(node) === json) return;
  drawnStates.set(node, json);
  fill(node, ...children());
}

/** Return a text's pieces, with each part in backticks as a `code` element. @param {string} text */
export function withCode(text) {
  return text.split("`").map((part, at) => (at % 2 ? element("code", "", {}, part) : part));
}

const ICONS = {
  close: "M6 6l12 12M18 6L6 18",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  zoomIn: "M12 5v14M5 12h14",
  zoomOut: "M5 12h14",
  enlarge: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
  original: "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
  broken: "M4 4h16v16H4zM4 16l5-5 4 4M3 3l18 18",
  done: "M5 13l4 4L19 7",
  ended: "M12 7v5l3 2M12 3a9 9 0 100 18 9 9 0 000-18",
  picture: "M4 4h16v16H4zM4 16l5-5 7 9M13 16l3-3 4 4M15.5 8.5h.01",
  search: "M11 4a7 7 0 100 14 7 7 0 000-14M16 16l5 5",
  link: "M10 14a4 4 0 006 0l3-3a4 4 0 00-6-6l-1 1M14 10a4 4 0 00-6 0l-3 3a4 4 0 006 6l1-1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  pin: "M8 4h8M9.5 4v6L6 14v1h12v-1l-3.5-4V4M12 15v6",
  alert: "M12 7v6M12 16.5v.01M12 3a9 9 0 100 18 9 9 0 000-18",
  attach:
    "M19 11.5l-7 7a4.6 4.6 0 01-6.5-6.5l7.5-7.5a3 3 0 014.3 4.3L10 16a1.5 1.5 0 01-2-2l6.5-6.5",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 100 6 3 3 0 000-6",
  compare: "M12 3v18M9 6H4v12h5M15 6h5v12h-5",
  mark: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  backdrop: "M12 4a8 8 0 100 16 8 8 0 000-16v16M12 8l3-3M12 13l6-6M12 18l7.5-7.5",
  bell: "M6 16v-5a6 6 0 0112 0v5l1.5 2h-15zM10 21h4",
  remove: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
};

/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", "pl-icon");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/**
 * Create a round button that shows only an icon. Its label is the tooltip.
 * @param {Icon} name
 * @param {string} label
 * @param {() => void} onclick
 */
export function iconButton(name, label, onclick) {
  const properties = { ariaLabel: label, title: label, onclick };
  return element("button", `pl-round pl-${name}`, { type: "button", ...properties }, icon(name));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} className
 * @param {Icon} [name]
 */
export function textButton(label, onclick, className = "", name) {
  const properties = { type: /** @type {const} */ ("button"), onclick };
  return element("button", `pl-button ${className}`, properties, name && icon(name), label);
}

/**
 * Return whether a key press means "submit". Shift+Enter breaks the line instead. So does Enter in
 * a text area on a touch screen, whose keyboard has no other way to do it.
 * @param {KeyboardEvent} event
 */
export function isPlainEnter(event) {
  // Enter also confirms an input method's word. Safari reveals that only by this key code.
  const isComposing = event.isComposing || event.keyCode === 229;
  if (event.key !== "Enter" || event.shiftKey || isComposing) return false;
  const isTyping = event.target instanceof HTMLTextAreaElement;
  return event.ctrlKey || event.metaKey || !(isTyping && matchMedia("(pointer: coarse)").matches);
}

/** Return an arrow key's direction, or undefined for another key. @param {KeyboardEvent} event */
export function arrowOf({ key }) {
  return {
    ArrowLeft: { x: -1, y: 0 },
    ArrowRight: { x: 1, y: 0 },
    ArrowUp: { x: 0, y: -1 },
    ArrowDown: { x: 0, y: 1 },
  }[key];
}
