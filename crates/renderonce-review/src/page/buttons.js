// The buttons that decide, and the word for where a row stands.

import { element } from "./dom.js";
import { stateOf } from "./rows.js";

/** @typedef {import("./rows.js").Choice} Choice */

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 30;

/** @param {Choice} choice @param {() => unknown} onclick */
export const choiceButton = ({ verdict, label, isMade }, onclick) =>
  element(
    "button",
    {
      type: "button",
      className: verdict ? `decides choice is-${verdict}` : "decides clear",
      ariaPressed: verdict && String(isMade),
      ariaKeyShortcuts: verdict === "approved" ? "A" : verdict ? "X" : "U",
      onclick,
    },
    label,
  );

/** @param {import("./review.js").Review} review @param {Card} card */
export function stateLabel({ decisions }, card) {
  const [note] = card.takes.flatMap((take) => decisions.noteOn(take) ?? []);
  const [text, tone] = note ? [note, decisions.failure ? "failed" : "new"] : stateOf(card);
  return element("span", { className: `state is-${tone}` }, text);
}

/**
 * The first click of a double one can bring another row under the pointer, so the second decides
 * nothing. Not every browser counts taps, so they are counted here.
 */
export function ignoreSecondClicks() {
  /** @type {MouseEvent | undefined} */
  let last;
  /** @param {MouseEvent} event */
  const onClick = (event) => {
    // A key that presses a button makes a click too.
    if (event.detail === 0) return;
    const isSecond =
      last !== undefined &&
      event.timeStamp - last.timeStamp < DOUBLE_CLICK_MS &&
      Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < DOUBLE_CLICK_PIXELS;
    last = event;
    const decides = event.target instanceof Element && event.target.closest(".decides");
    if (decides && (isSecond || event.detail > 1)) event.stopPropagation();
  };
  addEventListener("click", onClick, { capture: true });
}
