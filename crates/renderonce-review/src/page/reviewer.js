// Who decides. The page asks once, and the browser remembers the answer, even "nobody".

import { byId, visible } from "./dom.js";

const NAME_ENTRY = "renderonce reviewer";

/** `null` until the question is answered. @type {string | null} */
let reviewer = null;

export const reviewerName = () => reviewer || null;

/** The question is no dialog, which would swallow the keys of someone who starts at once. */
export function askWhoDecides() {
  /** @type {HTMLInputElement} */
  const field = byId("reviewer");
  /** @param {boolean} isAsking */
  const show = (isAsking) => {
    byId("who").hidden = !isAsking;
    byId("rename").hidden = isAsking;
    byId("rename").textContent = reviewer ? `Deciding as ${visible(reviewer)}` : "Give your name";
  };
  const answer = () => {
    reviewer = field.value.trim();
    show(false);
    try {
      localStorage.setItem(NAME_ENTRY, reviewer);
    } catch {
      // It is asked again after a reload.
    }
  };
  try {
    reviewer = localStorage.getItem(NAME_ENTRY);
  } catch {
    // Storage is off.
  }
  field.value = reviewer ?? "";
  // A name counts as soon as it is typed, and the question stays so that no card moves.
  field.oninput = () => {
    reviewer = field.value.trim();
  };
  field.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) answer();
  };
  byId("named").onclick = answer;
  byId("rename").onclick = () => {
    show(true);
    field.select();
  };
  show(reviewer === null);
}
