// Pictures, videos and sounds.

import { element, link, paragraph } from "./dom.js";

/** A browser opens six connections to a server, and a decision must not wait behind pictures. */
const LOADS_MAX = 4;

/** The elements that have yet to load, and how. @type {Map<Element, () => Promise<unknown>>} */
const unloaded = new Map();
/** Those of them that are on the screen, or nearly. @type {Set<Element>} */
const near = new Set();
/** The next page's pictures, which load when nothing else does. @type {string[]} */
let ahead = [];
let loads = 0;

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting && unloaded.has(target)) near.add(target);
      else near.delete(target);
    }
    loadMore();
  },
  { rootMargin: "100% 0px" },
);

/** @param {Element} target */
function forget(target) {
  unloaded.delete(target);
  near.delete(target);
  watcher.unobserve(target);
}

/** @param {HTMLImageElement} picture @param {string} href */
function loadPicture(picture, href) {
  picture.src = href;
  return picture.decode();
}

function loadMore() {
  for (const target of unloaded.keys()) if (!target.isConnected) forget(target);
  while (loads < LOADS_MAX) {
    const [target] = near;
    const href = target || loads > 0 ? undefined : ahead.shift();
    const load = target ? unloaded.get(target)?.() : href && loadPicture(new Image(), href);
    if (!load) return;
    if (target) forget(target);
    loads += 1;
    const done = () => {
      loads -= 1;
      loadMore();
    };
    load.then(done, done);
  }
}

/** @param {Element} target @param {() => Promise<unknown>} load */
function loadWhenNear(target, load) {
  unloaded.set(target, load);
  watcher.observe(target);
}

let hasThumbnails = false;

/** Only a server can shrink a picture. */
export function useThumbnails() {
  hasThumbnails = true;
}

/** @param {string} href */
const small = (href) => (hasThumbnails ? `${href}/small` : href);

/** @param {Media[]} files */
export function loadAhead(files) {
  const pictures = files.filter((it) => ["image", "poster"].includes(it.kind) && !it.is_remote);
  ahead = hasThumbnails ? pictures.flatMap(({ href }) => (href ? [small(href)] : [])) : [];
}

/**
 * A take's files without its posters, each with its poster if it has one.
 * @param {Media[]} files
 * @returns {[Media, Media | undefined][]}
 */
export function withPosters(files) {
  const posters = files.filter((file) => file.kind === "poster");
  const main = files.length > posters.length ? files.filter((it) => it.kind !== "poster") : files;
  return main.map((file, place) => [file, posters[place]]);
}

/** @param {string} text */
export const emptyFrame = (text) => element("div", { className: "frame" }, paragraph("note", text));

/**
 * Shows one file. Only in an opened row is it at full size, or loaded from another host.
 * @param {Media} file @param {Media | undefined} poster @param {string} label @param {boolean} isOpened
 */
export function frameOf({ kind, href, is_remote }, poster, label, isOpened) {
  const frame = element("div", { className: "frame" });
  if (href === null) return emptyFrame("Not downloaded");
  if (kind === "file" || (is_remote && !isOpened)) {
    frame.append(link(href, is_remote ? "Not downloaded: open it online" : "Open the file"));
    if (!isOpened) frame.querySelector("a")?.setAttribute("tabindex", "-1");
    return frame;
  }
  const onerror = () =>
    frame.replaceChildren(
      paragraph("note", "It cannot be shown here"),
      link(href, "Open the file"),
    );

  if (kind === "image" || kind === "poster") {
    const picture = element("img", { alt: label, decoding: "async", draggable: false, onerror });
    picture.referrerPolicy = "no-referrer";
    if (isOpened) picture.src = href;
    else loadWhenNear(picture, () => loadPicture(picture, small(href)));
    frame.append(picture);
    return frame;
  }

  const player = element(kind, { controls: true, ariaLabel: label, preload: "none", onerror });
  const still = poster?.is_remote && !isOpened ? null : poster?.href;
  const begin = async () => {
    // With a poster there is something to see before anything is read.
    if (!still) player.preload = "metadata";
    else if (isOpened) player.setAttribute("poster", still);
    else {
      await loadPicture(new Image(), small(still));
      player.setAttribute("poster", small(still));
    }
  };
  player.toggleAttribute("playsinline");
  player.src = href;
  if (isOpened) begin();
  else {
    player.tabIndex = -1;
    loadWhenNear(player, begin);
  }
  frame.append(player);
  return frame;
}
