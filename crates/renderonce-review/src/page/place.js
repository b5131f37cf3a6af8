// The reviewer's place, kept in the address so that a reload and Back return to it.

const MATRIX_PREFIX = "matrix.";

/** @returns {Place} */
export function readPlace() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const matrix = [...parts].filter(([name]) => name.startsWith(MATRIX_PREFIX));
  return {
    search: parts.get("search") ?? "",
    filter: parts.get("show") ?? "all",
    matrix: Object.fromEntries(
      matrix.map(([name, value]) => [name.slice(MATRIX_PREFIX.length), value]),
    ),
    at: Math.max(Number.parseInt(parts.get("at") ?? "", 10) || 0, 0),
    id: parts.get("id"),
    isOpen: parts.has("open"),
    scroll: history.state?.scroll ?? 0,
  };
}

/** Whether the page itself added the history's current entry, which Back therefore only closes. */
export const isOwnEntry = () => history.state?.isOwn === true;

/** @param {Place} place */
export function writePlace(place, isNewEntry = false) {
  const parts = new URLSearchParams({ show: place.filter, at: String(place.at) });
  if (place.search) parts.set("search", place.search);
  for (const [name, value] of Object.entries(place.matrix)) parts.set(MATRIX_PREFIX + name, value);
  if (place.id !== null) parts.set("id", place.id);
  if (place.isOpen) parts.set("open", "1");
  const state = { scroll: place.scroll, isOwn: isNewEntry || isOwnEntry() };
  if (location.hash === `#${parts}` && history.state?.scroll === state.scroll) return;
  try {
    history[isNewEntry ? "pushState" : "replaceState"](state, "", `#${parts}`);
  } catch {
    // Safari allows only so many of these a minute.
  }
}
