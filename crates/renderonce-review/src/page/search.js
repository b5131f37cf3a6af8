// Finding rows by their words. The server does the same in `../search.rs`.

import { membersOf } from "./rows.js";

/** @param {string} text @returns {Pick<Query, "words" | "ids">} */
export function parseSearch(text) {
  const pieces = text.split(/[\s,;]+/).filter(Boolean);
  // `160x230` should find `160 × 230`.
  const words = pieces.flatMap((piece) =>
    /^\d+([x×]\d+)+$/i.test(piece) ? piece.split(/[x×]/i) : [piece],
  );
  return { words, ids: pieces };
}

/** @param {string} text */
const fold = (text) =>
  text
    .replace(/['`´‘’ʼ]/g, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[“”„]/g, '"')
    .replace(/[\u2010-\u2015−]/g, "-")
    .replaceAll("×", "x")
    .replaceAll("ς", "σ")
    .replaceAll("ß", "ss");

/** Each row's id, title, values and error, folded, by its place in the catalog. @type {string[]} */
const foldedRows = [];

/** @param {Card} card */
function textOf(card) {
  foldedRows[card.row] ??= fold(
    [card.id, card.title, card.error, ...membersOf(card.item).map(([, value]) => value)].join("\n"),
  );
  const reasons = card.takes.flatMap((take) => (take.reason ? [fold(take.reason)] : []));
  return [foldedRows[card.row], ...reasons].join("\n");
}

/**
 * The cards that hold every word, and those of a list of ids.
 * @param {Card[]} cards @param {Query} query
 */
export function searched(cards, query) {
  if (query.words.length === 0) return cards;
  const words = query.words.map(fold);
  const found = cards.filter((card) => {
    const text = textOf(card);
    return words.every((word) => text.includes(word));
  });

  const ids = new Set(query.ids.map(fold));
  if (ids.size < 2) return found;
  /** @param {Card} card */
  const idsOf = (card) => [card.id, card.product ?? card.id].map(fold).filter((id) => ids.has(id));
  const named = cards.filter((card) => idsOf(card).length > 0);
  const known = new Set(named.flatMap(idsOf));
  // Where ids are numbers, `160 x 230` is still a size.
  if (known.size < 2 || (known.size < ids.size && found.length > 0)) return found;
  const either = new Set([...named, ...found]);
  return cards.filter((card) => either.has(card));
}
