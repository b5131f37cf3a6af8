// What stands around the grid: the totals, the search, the filters and the pages.

import { byId, element, fillIfChanged, visible } from "./dom.js";
import { countsAmong, labelOf, scoreLines, valuesOf } from "./matrix.js";
import { counted, dollars, MAIN_FILTERS, numeral, STATUSES } from "./words.js";

const SEARCH_DELAY_MS = 120;

/**
 * The buttons that decide on many rows, by filter: a label, the rows that it is for, and a verdict.
 * @type {Record<string, [string, string, Verdict][] | undefined>}
 */
const BULK = {
  failed: [["Retry", "failed", "retry"]],
  flagged: [["Reject", "flagged", "rejected"]],
  changed: [["Keep", "changed", "approved"]],
  unreviewed: [
    ["Approve", "unreviewed", "approved"],
    ["Reject", "unreviewed", "rejected"],
  ],
};

export class Header {
  #review;
  /** @type {HTMLInputElement} */
  #search = byId("search");
  /** @type {HTMLInputElement} */
  #page = byId("page");
  #timer = 0;

  /** @param {import("./review.js").Review} review */
  constructor(review) {
    this.#review = review;
    this.#search.value = review.place.search;
    this.#search.oninput = () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#startSearch(), SEARCH_DELAY_MS);
    };
    this.#search.onblur = () => this.#startSearch();
    byId("previous").onclick = () => review.turnTo(review.page - 1);
    byId("next").onclick = () => review.turnTo(review.page + 1);
    this.#page.onchange = () => review.turnTo((Math.trunc(this.#page.valueAsNumber) || 1) - 1);
  }

  #startSearch() {
    clearTimeout(this.#timer);
    const search = this.#search.value;
    if (search !== this.#review.place.search) this.#review.narrow({ search });
  }

  /** Goes to the rows that were searched for. Resolves to whether the reviewer knew which is first. */
  async finishSearch() {
    const review = this.#review;
    this.#startSearch();
    const wasShown = !review.loading;
    while (review.loading) await review.loading;
    review.grid.focus(true);
    const isNamed = review.rows.length === 1 || review.current?.id === this.#search.value.trim();
    return wasShown || isNamed;
  }

  /** @param {About} about @param {Summary} summary */
  draw(about, summary) {
    const passing = this.#review.query.combinations;
    const counts = countsAmong(summary, passing);
    this.#drawTotals(about, summary);
    this.#drawFilters(counts);
    this.#drawMatrix(about);
    this.#drawPages();
    this.#drawBulk(counts);
    byId("scores").hidden = about.matrix.length === 0;
    fillIfChanged(byId("score-lines"), [about.combinations, summary.combinations, passing], () =>
      scoreLines(about, summary, passing),
    );
  }

  /** @param {About} about @param {Summary} summary */
  #drawTotals(about, { counts, spent, costs_unknown }) {
    document.title = `${about.name} · renderonce`;
    byId("name").textContent = about.name;
    byId("target").textContent = visible(about.target);
    byId("sandbox").hidden = !about.sandbox;
    for (const name of ["all", "unreviewed", "approved"]) {
      byId(`total-${name}`).textContent = numeral(counts[name] ?? 0);
    }
    const isKnown = costs_unknown === 0 || Number(spent) > 0;
    byId("spent").textContent = isKnown ? dollars(spent) : "Not known yet";
    byId("unknown").textContent =
      costs_unknown > 0 ? `${counted(costs_unknown, "render")} with no final cost` : "";

    const shares = ["approved", "rejected", "unreviewed"].map((name) => counts[name] ?? 0);
    shares.push((counts.all ?? 0) - shares.reduce((sum, share) => sum + share));
    for (const [place, bar] of byId("progress").querySelectorAll("span").entries()) {
      bar.hidden = !shares[place];
      bar.style.flexGrow = String(shares[place]);
    }
  }

  /** @param {Counts} counts */
  #drawFilters(counts) {
    const review = this.#review;
    const statuses = Object.entries(STATUSES).flatMap(([name, [label]]) =>
      name === "done" ? [] : [[name, label]],
    );
    const filters = [...Object.entries(MAIN_FILTERS), ["flagged", "Flagged"], ...statuses];
    fillIfChanged(byId("filters"), null, () =>
      filters.map(([value = "", label]) => {
        const onclick = () => review.narrow({ filter: value });
        const radio = element("input", { type: "radio", name: "filter", value, onclick });
        return element("label", {}, radio, `${label} `, element("b", {}));
      }),
    );
    for (const label of byId("filters").querySelectorAll("label")) {
      const [radio, count] = [label.querySelector("input"), label.querySelector("b")];
      if (!radio || !count) continue;
      radio.checked = radio.value === review.place.filter;
      count.textContent = numeral(counts[radio.value] ?? 0);
      label.hidden = !(radio.value in MAIN_FILTERS || counts[radio.value] || radio.checked);
    }
  }

  /** @param {About} about */
  #drawMatrix(about) {
    const { matrix, combinations } = about;
    const review = this.#review;
    /** @type {() => HTMLSelectElement[]} */
    const selects = () => [...byId("matrix").querySelectorAll("select")];
    const onchange = () => {
      const chosen = selects().filter((select) => select.selectedIndex > 0);
      review.narrow({ matrix: Object.fromEntries(chosen.map((it) => [it.name, it.value])) });
    };
    fillIfChanged(byId("matrix"), [matrix, combinations], () =>
      matrix.map((name, place) => {
        const options = valuesOf(combinations, place).map(
          (value) => new Option(labelOf(about, place, value), value),
        );
        const all = new Option(`Every ${visible(name)}`);
        return element("select", { name, ariaLabel: name, onchange }, all, ...options);
      }),
    );
    for (const select of selects()) {
      const value = review.place.matrix[select.name];
      const place = [...select.options].findLastIndex((option) => option.value === value);
      if (select.selectedIndex !== Math.max(place, 0)) select.selectedIndex = Math.max(place, 0);
    }
  }

  #drawPages() {
    const { rows, page, pages, pageSize } = this.#review;
    const last = Math.min((page + 1) * pageSize, rows.length);
    const range = pages > 1 ? `${numeral(page * pageSize + 1)}–${numeral(last)} of ` : "";
    const shown = rows.length > 0 ? range + counted(rows.length, "row") : "No row matches";
    fillIfChanged(byId("shown"), shown, () => [shown]);
    byId("pager").hidden = pages === 1;
    byId("previous").toggleAttribute("disabled", page === 0);
    byId("next").toggleAttribute("disabled", page === pages - 1);
    byId("pages").textContent = numeral(pages);
    this.#page.max = String(pages);
    if (document.activeElement !== this.#page) this.#page.valueAsNumber = page + 1;
  }

  /** @param {Counts} counts */
  #drawBulk(counts) {
    const { place, rows } = this.#review;
    const all = BULK[place.filter === "all" ? "unreviewed" : place.filter] ?? [];
    const offered = all.filter(([, filter]) => counts[filter] && rows.length > 1);
    fillIfChanged(byId("bulk"), offered, () =>
      offered.map(([label, filter, verdict]) =>
        element(
          "button",
          { type: "button", onclick: () => this.#review.decideAll(label, filter, verdict) },
          filter === "unreviewed" ? `${label} the rest…` : `${label} all these…`,
        ),
      ),
    );
  }
}
