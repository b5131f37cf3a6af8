// The keyboard.

import { byId } from "./dom.js";
import { subjectOf } from "./rows.js";

/** @typedef {Record<string, (() => unknown) | undefined>} Keys */

/** @param {HTMLMediaElement | null | undefined} player */
function togglePlay(player) {
  // A play that is cut short by the next key is no fault.
  if (player?.paused) player.play().catch(() => {});
  else player?.pause();
}

/** @param {import("./review.js").Review} review @returns {Keys} */
function keysOf(review) {
  const { grid, viewer, current, place } = review;
  /** @param {Verdict | null} verdict */
  const decide = (verdict) => {
    if (place.isOpen) return viewer.decide(verdict);
    if (review.decide(current && subjectOf(current), verdict) && verdict) review.move(1);
  };
  /** @type {Keys} */
  const keys = {
    a: () => decide("approved"),
    x: () => decide("rejected"),
    u: () => decide(null),
    z: () => review.undo(),
    r: () => {
      review.open();
      byId("reason").focus();
    },
    arrowleft: () => review.move(-1),
    arrowright: () => review.move(1),
  };
  if (place.isOpen) {
    for (let take = 1; take <= 9; take++) keys[take] = () => viewer.choose(take - 1);
    keys.arrowup = () => viewer.chooseNext(-1);
    keys.arrowdown = () => viewer.chooseNext(1);
    keys.escape = () => review.close();
    keys[" "] = () => togglePlay(viewer.player);
  } else {
    keys.arrowup = () => review.move(grid.stepsToLine(-1));
    keys.arrowdown = () => review.move(grid.stepsToLine(1));
    keys.enter = () => review.open();
    keys[" "] = () => (grid.player ? togglePlay(grid.player) : review.open());
    keys["/"] = () => /** @type {HTMLInputElement} */ (byId("search")).select();
  }
  return keys;
}

/** @param {import("./review.js").Review} review @param {KeyboardEvent} event */
function press(review, event) {
  const { target } = event;
  const key = event.key.toLowerCase();
  const isUndo = key === "z" && !event.shiftKey;
  if (((event.ctrlKey || event.metaKey) && !isUndo) || event.altKey) return;
  if (!(target instanceof Element) || target.closest("dialog")) return;

  if (target.matches("#search") && ["enter", "arrowdown"].includes(key)) {
    event.preventDefault();
    return review.grid.focus(true);
  }
  if (target.matches("#reason") && key === "escape") return byId("viewer").focus();
  if (target.matches("input:not([type=radio]), select")) return;
  if (target.matches("a, button, input") && ["enter", " "].includes(key)) return;
  if (target.matches("input") && ["arrowleft", "arrowright"].includes(key)) return;

  const act = keysOf(review)[key];
  if (!act) return;
  event.preventDefault();
  event.stopPropagation();
  // A key that is held down must not decide on row after row.
  if (!event.repeat || key.startsWith("arrow")) act();
}

/** @param {import("./review.js").Review} review */
export function listenToKeys(review) {
  // On the way down, before a video's own controls can take the key.
  addEventListener("keydown", (event) => press(review, event), { capture: true });
  // A player's slider and buttons keep keys to themselves, so a click leaves the focus outside it.
  addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLMediaElement) || target.matches(":focus-visible")) return;
    const holder = target.parentElement?.closest("[tabindex]");
    if (holder instanceof HTMLElement) holder.focus({ preventScroll: true });
  });
}
