// Making elements. Text only ever enters the page as text.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * The page's element with this id.
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 */
export const byId = (id) => /** @type {T} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, ...children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills `parent` unless it was last filled from the same `facts`, so that news from the server
 * neither stops a video nor takes the focus away.
 * @param {Element} parent @param {unknown} facts @param {() => Child[]} children
 */
export function fillIfChanged(parent, facts, children) {
  const text = JSON.stringify(facts);
  if (drawnFrom.get(parent) === text) return;
  drawnFrom.set(parent, text);
  fill(parent, ...children());
}

/** @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
  const isSame = children.every((child, place) => parent.children[place] === child);
  if (!isSame || parent.children.length !== children.length) parent.replaceChildren(...children);
}

/**
 * A user's text. Control characters would be unseen, and overrides would reverse their neighbours.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/(?![\t\n\r])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (c) =>
    c < " " ? String.fromCharCode(0x2400 + c.charCodeAt(0)) : "\ufffd",
  );
}

/** @param {string} className @param {string} text */
export const paragraph = (className, text) =>
  element("p", { className, dir: "auto" }, visible(text));

/** @param {string} href @param {string} text */
export const link = (href, text) =>
  element("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);

/**
 * Asks before something large or dear. Resolves to whether the answer was yes.
 * @param {string} question @param {string} detail @param {string} yes
 * @returns {Promise<boolean>}
 */
export function askFirst(question, detail, yes) {
  /** @type {HTMLDialogElement} */
  const dialog = byId("ask");
  byId("question").textContent = question;
  byId("consequence").textContent = detail;
  byId("yes").textContent = yes;
  byId("yes").onclick = () => dialog.close("yes");
  byId("no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * Whether a good part of something can be seen: it is neither scrolled away nor under a bar.
 * @param {Element | null | undefined} target
 */
export function isOnScreen(target) {
  if (!target) return false;
  const { left, top, width, height } = target.getBoundingClientRect();
  /** @param {number} share */
  const shows = (share) =>
    target.contains(document.elementFromPoint(left + width / 2, top + height * share));
  return [0.3, 0.5, 0.7].some(shows);
}
