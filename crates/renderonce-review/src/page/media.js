// Pictures, videos and sounds.

import { element, link, paragraph } from "./dom.js";

/** A browser opens six connections to a server, and a decision must not wait behind pictures. */
const LOADS_MAX = 4;
const RELOAD_MS_MIN = 1_000;
const RELOAD_MS_MAX = 8_000;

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

/** The files of other hosts that came with the page, by their URLs. @type {Map<string, string>} */
let copies = new Map();

/** @param {Record<string, string>} hrefs */
export function useCopies(hrefs) {
  copies = new Map(Object.entries(hrefs));
}

/** @param {Media} file @returns {Media} */
function atHand(file) {
  const href = copies.get(file.href ?? "");
  return href ? { ...file, href, is_remote: false } : file;
}

/** Stops every video and sound that is not, or not in, `kept`. @param {Element | null} kept */
export function pauseAllBut(kept) {
  for (const player of document.querySelectorAll("video, audio")) {
    if (player instanceof HTMLMediaElement && !kept?.contains(player)) player.pause();
  }
}

/**
 * Says that a file cannot be shown, and loads it again for as long as its frame is on the page, as
 * the network may come back.
 * @param {HTMLElement} frame @param {HTMLElement} media @param {string} href
 * @param {() => Promise<unknown>} reload
 */
function reloadOnError(frame, media, href, reload) {
  const excuse = [paragraph("note", "It cannot be shown here"), link(href, "Open the file")];
  let waitMs = RELOAD_MS_MIN;
  media.onerror = () => {
    frame.classList.add("is-broken");
    frame.append(...excuse);
    setTimeout(() => frame.isConnected && loadWhenNear(frame, reload), waitMs);
    waitMs = Math.min(2 * waitMs, RELOAD_MS_MAX);
  };
  media.onload = media.onloadedmetadata = () => {
    frame.classList.remove("is-broken");
    for (const part of excuse) part.remove();
  };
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
 * @param {Media[]} all
 * @returns {[Media, Media | undefined][]}
 */
export function withPosters(all) {
  const files = all.map(atHand);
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
export function frameOf(file, poster, label, isOpened) {
  const { kind, href, is_remote } = atHand(file);
  const frame = element("div", { className: "frame" });
  if (href === null) return emptyFrame("Not downloaded");
  if (kind === "file" || (is_remote && !isOpened)) {
    frame.append(link(href, is_remote ? "Not downloaded: open it online" : "Open the file"));
    if (!isOpened) frame.querySelector("a")?.setAttribute("tabindex", "-1");
    return frame;
  }

  if (kind === "image" || kind === "poster") {
    const picture = element("img", { alt: label, decoding: "async", draggable: false });
    picture.referrerPolicy = "no-referrer";
    const load = () => loadPicture(picture, isOpened ? href : small(href));
    reloadOnError(frame, picture, href, load);
    if (isOpened) picture.src = href;
    else loadWhenNear(picture, load);
    frame.append(picture);
    return frame;
  }

  const player = element(kind, { controls: true, ariaLabel: label, preload: "none" });
  // A browser plays a clicked video only after a moment, by which the reviewer may have moved on.
  player.onplay = () =>
    player.closest("[aria-current=false], [inert]") ? player.pause() : pauseAllBut(player);
  // Some browsers ignore a click on a video of which nothing is loaded.
  player.onclick = (event) => {
    if (!player.paused || player.readyState > 0) return;
    event.preventDefault();
    player.play().catch(() => {});
  };
  const still = poster?.is_remote && !isOpened ? null : poster?.href;
  const begin = async () => {
    // With a poster there is something to see before anything is read.
    if (!still) player.preload = "metadata";
    else if (isOpened) player.setAttribute("poster", still);
    else {
      // Without its poster it shows its first frame, or fails in turn and is loaded again.
      await loadPicture(new Image(), small(still)).catch(() => {
        player.preload = "metadata";
      });
      player.setAttribute("poster", small(still));
    }
  };
  reloadOnError(frame, player, href, async () => {
    player.preload = "metadata";
    player.load();
    await begin();
  });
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
