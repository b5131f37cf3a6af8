// A matrix on the page: short names for its values, a product's combinations as a table, and a
// score for each value.

import { element, visible } from "./dom.js";
import { numeral } from "./words.js";

const LABEL_CHARS_MAX = 36;
const COLUMN_PIXELS_MIN = 240;

/** The values of one name. @param {string[][]} combinations @param {number} name */
export const valuesOf = (combinations, name) => [
  ...new Set(combinations.map((values) => values[name] ?? "")),
];

/**
 * A value as a caption. A long one is numbered, and starts where it first differs from the value
 * that is most like it, since prompts often share their start.
 * @param {About} about @param {number} name @param {string} value
 */
export function labelOf(about, name, value) {
  if (value.length <= LABEL_CHARS_MAX) return visible(value);
  const values = valuesOf(about.combinations, name);
  const words = value.split(" ");
  const shared = values.map((other) => {
    const others = other.split(" ");
    return words.findIndex((word, place) => word !== others[place]);
  });
  const start = Math.max(...shared, 0);
  const rest = [...words.slice(start).join(" ")];
  const cut = rest.slice(0, LABEL_CHARS_MAX).join("") + (rest.length > LABEL_CHARS_MAX ? "…" : "");
  return `${values.indexOf(value) + 1}: ${start > 0 ? "…" : ""}${visible(cut)}`;
}

/** Empty where there is no matrix. @param {About | undefined} about @param {Card} card */
export function combinationOf(about, card) {
  if (!about) return "";
  const values = about.combinations[card.combination ?? -1] ?? [];
  /** @param {string} value @param {number} name */
  const named = (value, name) => `${about.matrix[name]} ${labelOf(about, name, value)}`;
  return values.map(named).join(" · ");
}

export const columnsThatFit = () => Math.max(Math.floor(innerWidth / COLUMN_PIXELS_MIN), 2);

/**
 * Makes `table` a table of one product's cards, and gives its count of columns. Each value of the
 * last name that varies has a column, so it lines up across the other names and across products.
 * @param {HTMLElement} table @param {[Card, HTMLElement][]} cells
 * @param {import("./review.js").Review} review
 */
export function layTable(table, cells, { about, query }) {
  const all = about?.combinations ?? [];
  const passing = all.filter((_, place) => query.combinations?.includes(place) ?? true);
  const name = about?.matrix.findLastIndex((_, name) => valuesOf(passing, name).length > 1) ?? -1;
  const across = valuesOf(passing, name);
  const columns = Math.min(across.length, columnsThatFit());
  /** @type {string[]} */
  const lines = [];
  for (const [card, cell] of cells) {
    const values = all[card.combination ?? 0] ?? [];
    const place = across.indexOf(values[name] ?? "");
    const others = values.filter((_, other) => other !== name);
    const line = JSON.stringify([others, Math.floor(place / columns)]);
    if (!lines.includes(line)) lines.push(line);
    cell.style.gridArea = `${lines.indexOf(line) + 1} / ${(place % columns) + 1}`;
  }
  table.style.setProperty("--columns", String(columns));
  return columns;
}

/**
 * How many rows each filter has among some combinations. `null` is all of them.
 * @param {Summary} summary @param {number[] | null} combinations
 */
export function countsAmong(summary, combinations) {
  if (!combinations) return summary.counts;
  /** @type {Counts} */
  const counts = {};
  for (const place of combinations) {
    for (const [name, count = 0] of Object.entries(summary.combinations[place] ?? {})) {
      counts[name] = (counts[name] ?? 0) + count;
    }
  }
  return counts;
}

/**
 * A line for each value among the passing combinations: the share of its verdicts that approve.
 * @param {About} about @param {Summary} summary @param {number[] | null} passing
 */
export function scoreLines(about, summary, passing) {
  const places = passing ?? about.combinations.map((_, place) => place);
  return about.matrix.flatMap((title, name) =>
    valuesOf(about.combinations, name).flatMap((value) => {
      const own = places.filter((place) => about.combinations[place]?.[name] === value);
      if (own.length === 0) return [];
      const { approved = 0, rejected = 0, unreviewed = 0 } = countsAmong(summary, own);
      const judged = approved + rejected;
      const score = judged > 0 ? `${Math.round((100 * approved) / judged)}%` : "–";
      const figures = [score, ...[approved, rejected, unreviewed].map(numeral)];
      const heading = element("th", { dir: "auto" }, `${title}: ${visible(value)}`);
      return [element("tr", {}, heading, ...figures.map((text) => element("td", {}, text)))];
    }),
  );
}
