// The keyboard. A key that is pressed while the page is on its way to a row waits for that row, so
// that it neither falls on another nor is lost.

import { byId } from "./dom.js";

/** @typedef {import("./review.js").Review} Review */
/** One that gives a promise makes later keys wait. It resolves to whether the reviewer knew which row would come. @typedef {() => unknown} KeyAct */
/** @typedef {Record<string, KeyAct | undefined>} Keys */

const TEXT_FIELD = "input:not([type=radio]), select";

/** The keys that wait, while any do. @type {KeyboardEvent[] | null} */
let typedAhead = null;

/** @param {HTMLMediaElement | null | undefined} player */
function togglePlay(player) {
  // A play that is cut short by the next key is no fault.
  if (player?.paused) player.play().catch(() => {});
  else player?.pause();
}

/** @param {Review} review @param {Verdict | null} verdict */
function decideAndGoOn(review, verdict) {
  if (!review.judge.decideCurrent(verdict)) return undefined;
  if (review.place.isOpen) byId("viewer").focus();
  return verdict && review.move(1);
}

/** @param {Review} review @returns {Keys} */
function shortcutsOf(review) {
  const { grid, viewer, place } = review;
  /** @type {Keys} */
  const keys = {
    a: () => decideAndGoOn(review, "approved"),
    x: () => decideAndGoOn(review, "rejected"),
    u: () => decideAndGoOn(review, null),
    z: () => review.judge.undo(),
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
    keys.c = () => viewer.toggleTable();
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

/** What a key does where the focus is now. `undefined` leaves it to the browser. @param {Review} review @param {string} key */
function actOf(review, key) {
  const focus = document.activeElement ?? document.body;
  if (focus.matches("#search") && ["enter", "arrowdown"].includes(key)) {
    return () => review.header.finishSearch();
  }
  if (focus.matches("#reason") && key === "enter") return () => decideAndGoOn(review, "rejected");
  if (focus.matches("#reason") && key === "escape") return () => byId("viewer").focus();
  if (focus.matches(TEXT_FIELD)) return undefined;
  if (focus.matches("a, button, input, summary") && ["enter", " "].includes(key)) return undefined;
  if (focus.matches("input") && ["arrowleft", "arrowright"].includes(key)) return undefined;
  return shortcutsOf(review)[key];
}

/** Does to a text field what the browser would have done with a key. @param {string} key */
function typeLate(key) {
  const field = document.activeElement;
  if (!(field instanceof HTMLInputElement && field.matches("#search, #reason"))) return;
  const [start, end] = [field.selectionStart ?? 0, field.selectionEnd ?? 0];
  if (key === "Backspace") {
    field.setRangeText("", start < end ? start : Math.max(start - 1, 0), end, "end");
  } else if ([...key].length === 1) field.setRangeText(key, start, end, "end");
  field.dispatchEvent(new Event("input"));
}

/** Holds keys back until `arrival` resolves, and then acts on them in turn. @param {Review} review @param {Promise<unknown>} arrival */
async function holdKeys(review, arrival) {
  typedAhead = [];
  try {
    review.judge.isBlind = !(await arrival);
    for (let event = typedAhead.shift(); event; event = typedAhead.shift()) {
      const act = actOf(review, event.key.toLowerCase());
      const outcome = act ? act() : typeLate(event.key);
      if (outcome instanceof Promise) review.judge.isBlind = !(await outcome);
    }
  } finally {
    [typedAhead, review.judge.isBlind] = [null, false];
  }
}

/** @param {Review} review @param {KeyboardEvent} event */
function press(review, event) {
  const { target } = event;
  const key = event.key.toLowerCase();
  const isUndo = key === "z" && !event.shiftKey;
  if (((event.ctrlKey || event.metaKey) && !isUndo) || event.altKey || event.isComposing) return;
  if (!(target instanceof Element) || target.closest("dialog") || /^(tab|f\d+)$/.test(key)) return;

  const act = actOf(review, key);
  if (!act && !typedAhead) return;
  event.preventDefault();
  event.stopPropagation();
  // A key that is held down must not decide on row after row.
  if (event.repeat && (typedAhead || !key.startsWith("arrow"))) return;
  if (!typedAhead && review.loading && !target.matches("#search")) holdKeys(review, review.loading);
  if (typedAhead) return void typedAhead.push(event);
  const outcome = act?.();
  if (outcome instanceof Promise) holdKeys(review, outcome);
}

/** @param {Review} review */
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
