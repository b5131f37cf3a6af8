// The words beside an opened row's pictures: what is sent for it, and what became of each take.

import { element, link, paragraph, visible } from "./dom.js";
import { withPosters } from "./media.js";
import { membersOf, subjectOf } from "./rows.js";
import { dollars, flagged, STATUSES, sharing } from "./words.js";

/** @param {Card} card @param {unknown} value */
function valueText(card, value) {
  if (value === null || value === undefined) return "(none)";
  const upload = card.uploads?.find((it) => it.sha256 === value);
  return visible(upload?.name ?? (typeof value === "string" ? value : JSON.stringify(value)));
}

/**
 * One text with the words that differ marked, as an edit is hard to find in a long prompt.
 * @param {string} before @param {string} after
 */
function edited(before, after) {
  const [old, now] = [before.split(/(?<=\s)/), after.split(/(?<=\s)/)];
  let [start, end] = ["", ""];
  while (old.length > 0 && old[0] === now[0]) {
    start += old.shift();
    now.shift();
  }
  while (old.length > 0 && old.at(-1) === now.at(-1)) {
    end = old.pop() + end;
    now.pop();
  }
  const gap = /\S$/.test(old.join("")) && " ";
  return [start, element("del", {}, old.join("")), gap, element("ins", {}, now.join("")), end];
}

/** @param {Card} card @param {string} path @param {unknown} old @param {unknown} now */
const editOf = (card, path, old, now) => [
  element("dt", {}, visible(path)),
  element("dd", { dir: "auto" }, ...edited(valueText(card, old), valueText(card, now))),
];

/** @param {string} heading @param {HTMLElement[]} terms */
const section = (heading, terms) =>
  terms.length > 0 ? [element("h3", {}, heading), element("dl", {}, ...terms)] : [];

/** @param {Card} card @param {Take | undefined} take The one that is chosen. */
export function detailsOf(card, take) {
  /** @param {[string, unknown]} member */
  const term = ([path, value]) => [
    element("dt", {}, visible(path)),
    element("dd", { dir: "auto" }, valueText(card, value)),
  ];
  const changes = (card.changes ?? []).flatMap((it) => editOf(card, it.member, it.old, it.new));
  const number = take ? card.takes.indexOf(take) + 1 : 0;
  const advice = "The row was edited after this render. Keep it, or the next run makes a new one.";
  return [
    card.error && paragraph("error", card.error),
    take?.flags && paragraph("notice", `${flagged(take.flags)}. It is not used unless approved.`),
    card.shares && paragraph("notice", `${sharing(card.shares)}. A decision holds for them all.`),
    card.status === "changed" && paragraph("notice", advice),
    ...section("What changed", changes),
    ...section(`What take ${number} was made from`, membersOf(take?.item).flatMap(term)),
    ...section(take?.item ? "The row today" : "What is sent", membersOf(card.item).flatMap(term)),
  ];
}

/** @param {Card} card @param {Take} take @param {string | null} note */
export function captionOf(card, take, note) {
  const isGood = take.status === "done";
  const verdict = take.verdict === "approved" ? "Approved" : take.verdict && "Rejected";
  const judged = verdict || (take.flags && "Flagged");
  const state = note ?? (isGood ? judged : STATUSES[take.status][0]);
  const tone = note ? "new" : isGood ? (take.verdict ?? "flagged") : take.status;
  const facts = [
    take.verdict && take.decided_by && `by ${visible(take.decided_by)}`,
    card.takes.length > 1 && take === subjectOf(card) && card.status === "done" && "in use",
    take.is_of_other_item && "before an edit",
    isGood && take.cost && dollars(take.cost),
  ];
  const href = withPosters(take.files)[0]?.[0].href;
  return [
    element("b", {}, `Take ${card.takes.indexOf(take) + 1}`),
    state && element("span", { className: `state is-${tone}` }, state),
    element("span", { className: "note" }, facts.filter(Boolean).join(" · ")),
    href && link(href, "Full size"),
    take.reason && paragraph("reason", take.reason),
  ];
}
