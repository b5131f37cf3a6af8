// What follows from a row's card.

import { STATUSES } from "./words.js";

/**
 * The take that a card is about.
 * @param {Card} card
 * @returns {Take | undefined}
 */
export const subjectOf = (card) => card.takes[card.subject ?? -1];

/**
 * The filters that have a row. `Entry::filters` in `../index.rs` is its twin.
 * @param {Card} card
 */
export function filtersOf(card) {
  const verdict = subjectOf(card)?.verdict ?? (card.status === "done" && "unreviewed");
  return [
    "all",
    card.status,
    card.status !== "changed" && verdict,
    card.has_new_take && "new_take",
  ].flatMap((name) => (name ? [name] : []));
}

/**
 * A word for where a row stands, and the class that colours it.
 * @param {Card} card
 * @returns {[string, string]}
 */
export function stateOf(card) {
  const take = subjectOf(card);
  if (card.has_new_take) return ["New take", "new_take"];
  if (card.status === "done" || (card.status === "again" && take?.status === "done")) {
    if (take?.verdict === "rejected") return ["Rejected", "rejected"];
  }
  if (card.status !== "done") return [STATUSES[card.status][0], card.status];
  return take?.verdict ? ["Approved", "approved"] : ["Not reviewed", "unreviewed"];
}

/** @typedef {{ verdict: Verdict, label: string, isMade: boolean }} Choice */

/**
 * What can be decided about one of a row's takes.
 * @param {Card} card @param {Take | undefined} take
 * @returns {Choice[]}
 */
export function choicesOf(card, take) {
  if (!take || card.status === "waiting") return [];
  const isSubject = take === subjectOf(card);
  const isRejected = take.verdict === "rejected";
  if (take.status !== "done") {
    const isOwed = card.status === "again" && isRejected && isSubject;
    const hasFailed = card.status === "failed" && take === card.takes.at(-1);
    return isOwed || hasFailed ? [{ verdict: "rejected", label: "Retry", isMade: isOwed }] : [];
  }
  if (card.status === "changed") return [{ verdict: "approved", label: "Keep", isMade: false }];
  // While another take is owed or has failed, approving again settles the row.
  const isApproved = take.verdict === "approved" && isSubject && card.status === "done";
  return [
    { verdict: "approved", label: "Approve", isMade: isApproved },
    { verdict: "rejected", label: "Reject", isMade: isRejected },
  ];
}

/**
 * Each value of an item, after its path.
 * @param {unknown} value
 * @returns {[string, unknown][]}
 */
export function membersOf(value, path = "") {
  if (value === null || typeof value !== "object") return path ? [[path, value]] : [];
  return Object.entries(value).flatMap(([name, inner]) =>
    membersOf(inner, path ? `${path}.${name}` : name),
  );
}

/**
 * The photos that a render was made from: the item's local files, and its links to pictures.
 * @param {Card} card
 * @returns {Media[]}
 */
export function sourcesOf(card) {
  const links = membersOf(card.item).flatMap(([path, value]) => {
    if (typeof value !== "string" || !/^https?:\/\/\S+$/i.test(value)) return [];
    const isPicture =
      /\.(png|jpe?g|webp|gif|avif)([?#]|$)/i.test(value) ||
      /image|img|photo|picture|frame|logo/i.test(path);
    return isPicture ? [value] : [];
  });
  /** @type {Media[]} */
  const remote = [...new Set(links)].map((href) => ({ kind: "image", href, is_remote: true }));
  return [...(card.uploads ?? []).filter((upload) => upload.href), ...remote];
}
