// What the page calls things.

/**
 * Each status with its name, and what stands in the place of a render.
 * @type {Record<Status, [string, string]>}
 */
export const STATUSES = {
  done: ["Done", "The render has no files"],
  again: ["Another take asked for", "The next run renders it"],
  changed: ["Changed", "The next run renders it"],
  failed: ["Failed", "No render"],
  running: ["Rendering", "Being rendered"],
  in_doubt: ["In doubt", "It is not known whether this was sent"],
  new: ["Not rendered", "Not rendered yet"],
  waiting: ["Waiting", "It waits for another campaign"],
  invalid: ["Invalid", "The row needs mending"],
};

/** The filters that are offered even when they are empty. The others are the statuses. */
export const MAIN_FILTERS = {
  all: "All",
  unreviewed: "Not reviewed",
  approved: "Approved",
  rejected: "Rejected",
  new_take: "Has a new take",
};

/** @param {number} number */
export const numeral = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${numeral(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {string} amount As the engine writes it: `1234.50`. */
export const dollars = (amount) => `$${amount.replace(/\B(?=(\d{3})+\.)/g, ",")}`;

/** @param {(number | null | undefined)[]} prices @returns {number | null} `null` if one is unknown. */
export function totalOf(prices) {
  const known = prices.flatMap((price) => price ?? []);
  return known.length === prices.length ? known.reduce((sum, price) => sum + price, 0) : null;
}

/** @param {number} takes @param {number | null} micros */
export function costOf(takes, micros) {
  const price =
    micros === null
      ? "price not known yet"
      : `about ${dollars((Math.ceil(micros / 10_000) / 100).toFixed(2))}`;
  return `${counted(takes, "new take")}, ${price}`;
}

/** @param {NonNullable<Card["shares"]>} shares */
export function sharing({ count, ids }) {
  const more = count > ids.length ? ` and ${numeral(count - ids.length)} more` : "";
  return `Shares its render with ${ids.join(", ")}${more}`;
}

/** What each check's flag says of a picture. @type {Record<string, string | undefined>} */
const FLAGS = {
  broken: "it cannot be decoded",
  blank: "it is all of one colour",
  ratio: "it has another shape than was asked for",
  duplicate: "another product has the very same picture",
  size: "it is too small",
  background: "its background has another colour",
};

/** @param {string[]} flags */
export const flagged = (flags) => `Flagged: ${flags.map((it) => FLAGS[it] ?? it).join("; ")}`;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
