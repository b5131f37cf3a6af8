// What follows from a row's card.

import { STATUSES } from "./words.js";

/**
 * The take that a card is about.
 * @param {Card} card
 * @returns {Take | undefined}
 */
export const subjectOf = (card) => card.takes[card.subject ?? -1];

/**
 * The take that a card shows, and that a decision on it names. A new take is what there is to
 * judge, even while an older one is in use.
 * @param {Card} card
 */
export const frontOf = (card) =>
  card.has_new_take ? card.takes.findLast((take) => take.status === "done") : subjectOf(card);

/** The take that a retry follows. @param {Card} card */
export const failureOf = (card) => card.takes.findLast((take) => take.status === "failed");

/**
 * The filters that have a row. `Entry::filters` in `../index.rs` is its twin.
 * @param {Card} card
 */
export function filtersOf(card) {
  const take = subjectOf(card);
  const unjudged = card.status === "done" && (take?.flags ? "flagged" : "unreviewed");
  return [
    "all",
    card.status,
    card.status !== "changed" && (take?.verdict ?? unjudged),
    card.has_new_take && "new_take",
  ].flatMap((name) => (name ? [name] : []));
}

/**
 * A word for where a row stands, and the class that colours it.
 * @param {Card} card
 * @returns {[string, string]}
 */
export function stateOf(card) {
  const take = frontOf(card);
  const isRetried = card.status === "again" && card.takes.at(-1)?.status === "failed";
  const showsVerdict = ["done", "again", "changed"].includes(card.status) && !isRetried;
  if (showsVerdict && take?.verdict === "rejected") return ["Rejected", "rejected"];
  if (card.status !== "done") return [STATUSES[card.status][0], card.status];
  if (take?.verdict) return ["Approved", "approved"];
  if (take?.flags) return ["Flagged", "flagged"];
  return card.has_new_take ? ["New take", "new_take"] : ["Not reviewed", "unreviewed"];
}

/** @typedef {{ take: Take, verdict: Verdict | null, label: string, isMade: boolean }} Choice */

/**
 * What can be decided while one of a row's takes is in front. No choice is a toggle.
 * @param {Card} card @param {Take | undefined} take
 * @param {boolean} isWaiting Whether a decision on it is on its way, which the card does not show yet.
 * @returns {Choice[]}
 */
export function choicesOf(card, take, isWaiting = false) {
  if (!take || card.status === "waiting") return [];
  const [isGood, isChanged] = [take.status === "done", card.status === "changed"];
  /** @type {Choice[]} */
  const choices = [];
  if (isGood) {
    // While another take is owed or has failed, approving again settles the row.
    const isInUse = take === subjectOf(card) && card.status === "done";
    const isMade = take.verdict === "approved" && isInUse;
    choices.push({ take, verdict: "approved", label: isChanged ? "Keep" : "Approve", isMade });
  }
  const isRetried = card.status === "again" && card.takes.at(-1)?.status === "failed";
  const failure = (card.status === "failed" || isRetried) && failureOf(card);
  if (failure) choices.push({ take: failure, verdict: "retry", label: "Retry", isMade: isRetried });
  else if (isGood) {
    const isMade = take.verdict === "rejected";
    choices.push({ take, verdict: "rejected", label: "Reject", isMade });
  }
  const cleared = isRetried ? failure : (isWaiting || (take.verdict && !failure)) && take;
  if (cleared) choices.push({ take: cleared, verdict: null, label: "Clear", isMade: false });
  return choices;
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

/** An item's links to pictures. @param {unknown} item @returns {Media[]} */
function linkedPictures(item) {
  const links = membersOf(item).flatMap(([path, value]) => {
    if (typeof value !== "string" || !/^https?:\/\/\S+$/i.test(value)) return [];
    const isPicture =
      /\.(png|jpe?g|webp|gif|avif)([?#]|$)/i.test(value) ||
      /image|img|photo|picture|frame|logo/i.test(path);
    return isPicture ? [value] : [];
  });
  return [...new Set(links)].map((href) => ({ kind: "image", href, is_remote: true }));
}

/**
 * The files that were uploaded for `take`, in the places where the row has other ones today.
 * @param {Card} card @param {Take | undefined} take
 */
function earlierUploads(card, take) {
  const isUpload = (/** @type {unknown} */ value) =>
    card.uploads?.some((it) => it.sha256 === value);
  const today = new Map(membersOf(card.item));
  const members = membersOf(take?.item).filter(([path]) => isUpload(today.get(path)));
  return linkedPictures(Object.fromEntries(members));
}

/**
 * The row's source photos, each with its caption: those that `take` was made from where they are no
 * longer the row's, and then today's.
 * @param {Card} card @param {Take | undefined} take
 * @returns {[string, Media][]}
 */
export function sourcesOf(card, take) {
  const copies = new Map(card.copies);
  const linked = linkedPictures(card.item).map((it) => {
    const href = copies.get(it.href ?? "");
    return href ? { kind: it.kind, href } : it;
  });
  const today = [...(card.uploads ?? []).filter((it) => it.href), ...linked];
  const earlier = [...(take?.earlier_photos ?? []), ...earlierUploads(card, take)];
  /** @param {string} name @returns {(file: Media) => [string, Media]} */
  const named = (name) => (file) => [name, file];
  return [
    ...earlier.map(named("Source then")),
    ...today.map(named(earlier.length > 0 ? "Source today" : "Source")),
  ];
}
