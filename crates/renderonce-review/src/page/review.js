// The review itself: which rows match, and which of them is current.

import { Decisions } from "./decisions.js";
import { byId } from "./dom.js";
import { Grid } from "./grid.js";
import { Header } from "./header.js";
import { Judge } from "./judge.js";
import { loadAhead, pauseAllBut } from "./media.js";
import { isOwnEntry, readPlace, writePlace } from "./place.js";
import { frontOf } from "./rows.js";
import { parseSearch } from "./search.js";
import { Tray } from "./tray.js";
import { Viewer } from "./viewer.js";
import { messageOf } from "./words.js";

/** Only one page of cards exists at a time, however many rows there are. */
const PAGE_SIZE = 60;

export class Review {
  place = readPlace();
  /** @type {About | undefined} */
  about;
  /**
   * The rows that matched when they were listed. A decision removes none and a new render moves
   * none, so no card slips away under the pointer.
   * @type {number[]}
   */
  rows = [];
  /** Why the rows could not be read, if they could not. @type {string | null} */
  trouble = null;
  #edition = 0;
  /** @type {Map<number, Card>} */
  #cards = new Map();
  /** The card that was last drawn as the current one. @type {Card | undefined} */
  #drawn;
  /** The listing that is under way, if one is. @type {Promise<void> | null} */
  loading = null;
  /** @type {Summary | undefined} */
  #summary;
  /** The summary as of the last listing. */
  #listedFor = "";
  /** Where a search began, which ending it returns to. @type {Place | null} */
  #beforeSearch = null;
  /** Calls are numbered, as an answer can be overtaken by a later one's. */
  #calls = { list: 0, listed: 0, cards: 0, stored: 0 };
  #isGoingBack = false;

  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    const events = { stored: () => this.refresh(), changed: () => this.draw() };
    this.decisions = new Decisions(source, events);
    this.judge = new Judge(this);
    this.grid = new Grid(this);
    this.viewer = new Viewer(this);
    this.header = new Header(this);
    this.tray = new Tray(this);
  }

  /** @returns {Query} */
  get query() {
    const { search, filter, matrix } = this.place;
    const { matrix: names = [], combinations: all = [] } = this.about ?? {};
    const chosen = names.map((name) => (Object.hasOwn(matrix, name) ? matrix[name] : undefined));
    const passing = all.flatMap((values, place) =>
      values.every((value, at) => (chosen[at] ?? value) === value) ? [place] : [],
    );
    const isFiltered = passing.length > 0 && passing.length < all.length;
    return { ...parseSearch(search), filter, combinations: isFiltered ? passing : null };
  }

  /** A whole number of products, where they have few combinations. */
  get pageSize() {
    const each = (this.query.combinations ?? this.about?.combinations)?.length || 1;
    return each > PAGE_SIZE ? PAGE_SIZE : PAGE_SIZE - (PAGE_SIZE % each);
  }

  get page() {
    return Math.floor(this.place.at / this.pageSize);
  }

  get pages() {
    return Math.max(Math.ceil(this.rows.length / this.pageSize), 1);
  }

  get current() {
    return this.#cards.get(this.rows[this.place.at] ?? -1);
  }

  /** The current row's card as it is drawn, unless another is about to take its place. */
  get onScreen() {
    return !this.loading && this.#drawn?.row === this.current?.row ? this.#drawn : undefined;
  }

  /** @param {number} page */
  #rowsOf(page) {
    return this.rows.slice(page * this.pageSize, (page + 1) * this.pageSize);
  }

  /** Runs something that asks the source, and shows why if it fails. @param {() => Promise<unknown>} work */
  async #attempt(work) {
    try {
      await work();
    } catch (error) {
      this.trouble = messageOf(error);
      this.draw();
    }
  }

  /** Lists the rows that match, and goes to the place. @returns {Promise<void>} */
  load() {
    const [call, { scroll }] = [++this.#calls.list, this.place];
    const loading = this.#attempt(async () => {
      const query = this.query;
      const list = await this.source.list(query, this.place.id);
      if (call !== this.#calls.list) return;
      this.about = list.about;
      // The matrix's filters mean something only once its combinations are known.
      if (String(query.combinations) !== String(this.query.combinations)) return this.load();
      if (list.edition !== this.#edition) this.#cards.clear();
      [this.rows, this.#edition, this.#calls.listed] = [list.rows, list.edition, call];
      const at = list.found === null ? this.place.at : list.rows.indexOf(list.found);
      this.place.at = Math.max(Math.min(at, list.rows.length - 1), 0);
      this.place.isOpen &&= list.rows.length > 0;
      await this.refresh();
      this.#listedFor = JSON.stringify(this.#summary);
      if (call === this.#calls.list) scrollTo(0, scroll);
      this.#lookAhead();
    }).finally(() => {
      if (this.loading === loading) this.loading = null;
    });
    this.loading = loading;
    return loading;
  }

  /** Reads the current page's cards again. */
  refresh() {
    return this.#attempt(async () => {
      await this.#fetch(this.page);
      this.trouble = null;
      this.draw();
    });
  }

  /** @param {number} page */
  async #fetch(page) {
    const [call, edition] = [++this.#calls.cards, this.#edition];
    const answer = await this.source.cards(edition, this.#rowsOf(page));
    if (edition !== this.#edition) return;
    if (!answer) return this.load();
    const isLatest = call > this.#calls.stored;
    if (isLatest) [this.#summary, this.#calls.stored] = [answer.summary, call];
    for (const card of answer.cards) {
      const old = this.#cards.get(card.row);
      if (old && !isLatest) continue;
      if (old) this.judge.notice(old, card);
      this.#cards.set(card.row, card);
    }
  }

  #lookAhead() {
    const next = this.page + 1;
    if (next >= this.pages) return;
    this.#attempt(async () => {
      await this.#fetch(next);
      const cards = this.#rowsOf(next).flatMap((row) => this.#cards.get(row) ?? []);
      loadAhead(cards.flatMap((card) => frontOf(card)?.files ?? []));
    });
  }

  /** Takes in what a run or another reviewer has done. Rows that have come to match go last. */
  async catchUp() {
    const call = this.#calls.list;
    if (call !== this.#calls.listed) return this.trouble ? this.load() : undefined;
    // Storing a decision reads the cards too, and must not wait behind a listing.
    if (this.decisions.unsaved > 0 && !this.decisions.failure) return;
    await this.refresh();
    const summary = JSON.stringify(this.#summary);
    const hasEveryRow = this.place.filter === "all" && this.place.search.trim() === "";
    if (summary === this.#listedFor || hasEveryRow || this.trouble) return;
    await this.#attempt(async () => {
      const list = await this.source.list(this.query, null);
      if (call !== this.#calls.list || list.edition !== this.#edition) return;
      const known = new Set(this.rows);
      const added = list.rows.filter((row) => !known.has(row));
      [this.rows, this.#listedFor] = [this.rows.concat(added), summary];
      if (added.length > 0) await this.refresh();
    });
  }

  draw() {
    this.tray.draw(this.#summary);
    const rows = this.#rowsOf(this.page);
    const cards = rows.flatMap((row) => this.#cards.get(row) ?? []);
    if (!this.about || !this.#summary || cards.length < rows.length) return;
    const { isOpen } = this.place;
    const wasOpen = !byId("viewer").hidden;
    byId("viewer").hidden = !isOpen;
    byId("sheet").inert = isOpen;
    this.header.draw(this.about, this.#summary);
    this.grid.draw(cards);
    this.viewer.draw(cards);
    this.#drawn = this.current;
    pauseAllBut(document.querySelector(`${isOpen ? "#stage" : "#grid"} [aria-current=true]`));
    if (isOpen && !wasOpen) byId("viewer").focus({ preventScroll: true });
    if (wasOpen && !isOpen) this.grid.focus(true);
    if (this.#calls.list === this.#calls.listed) this.place.id = this.current?.id ?? null;
    this.remember();
  }

  remember() {
    if (!this.#isGoingBack) writePlace(this.place);
  }

  /** Changes the search or a filter. @param {Partial<Place>} change */
  narrow(change) {
    const before = this.place;
    const endsSearch = change.search?.trim() === "" && this.#beforeSearch;
    // The tools stay in view, and the results start right below them.
    const scroll = Math.min(before.scroll, byId("top").offsetHeight);
    // Of the rows that a search finds, the one with that very id is the current one.
    const start = { at: 0, id: change.search?.trim() || null, scroll };
    const { at, id, scroll: earlier } = endsSearch || start;
    this.place = { ...before, ...change, at, id, scroll: earlier, isOpen: false };
    if (change.search === undefined || endsSearch) this.#beforeSearch = null;
    else if (before.search.trim() === "") this.#beforeSearch = before;
    return this.load();
  }

  /** Resolves to whether the row could be drawn at once. @param {number} at */
  async #goTo(at) {
    const page = this.page;
    this.place.at = Math.max(Math.min(at, this.rows.length - 1), 0);
    this.draw();
    const isDrawn = this.onScreen !== undefined;
    if (this.page === page) return isDrawn;
    const refreshed = this.refresh().then(() => this.#lookAhead());
    if (!isDrawn) await refreshed;
    return isDrawn;
  }

  /** @param {number} row */
  select(row) {
    const at = this.rows.indexOf(row);
    if (at >= 0 && at !== this.place.at) this.#goTo(at);
  }

  /** Resolves to whether the row could be drawn at once. @param {number} steps */
  async move(steps) {
    const isDrawn = await this.#goTo(this.place.at + steps);
    if (!this.place.isOpen) this.grid.focus(true);
    return isDrawn;
  }

  /** Resolves to whether that row is among those that have been shown. @param {string} id */
  async goToId(id) {
    const at = this.rows.findIndex((row) => this.#cards.get(row)?.id === id);
    if (at >= 0) await this.move(at - this.place.at);
    return at >= 0;
  }

  /** @param {number} page */
  async turnTo(page) {
    await this.#goTo(Math.min(page, this.pages - 1) * this.pageSize);
    scrollTo(0, 0);
    this.grid.focus(false);
  }

  open() {
    if (this.place.isOpen || !this.current) return;

    this.place.isOpen = true;
    // The news of a scroll comes a frame late, and the history's new entry is written now.
    this.place.scroll = scrollY;
    if (!this.#isGoingBack) writePlace(this.place, true);
    this.draw();
  }

  close() {
    if (!this.place.isOpen) return;
    this.place.isOpen = false;
    if (isOwnEntry() && !this.#isGoingBack) {
      this.#isGoingBack = true;
      history.back();
    }
    this.draw();
  }

  /** Back closes an opened row, and leaves the reviewer at the row that she saw last. */
  followHistory() {
    const [wanted, isOwnDoing] = [readPlace(), this.#isGoingBack];
    this.#isGoingBack = false;
    /** @param {Place} place */
    const narrowing = (place) => JSON.stringify([place.search, place.filter, place.matrix]);
    if (!isOwnDoing && narrowing(wanted) !== narrowing(this.place)) return location.reload();
    if (!isOwnDoing) this.place.isOpen = wanted.isOpen;
    this.draw();
  }

  /** @param {string} label @param {string} filter @param {Verdict} verdict */
  decideAll(label, filter, verdict) {
    return this.#attempt(() => this.judge.decideAll(label, { ...this.query, filter }, verdict));
  }
}
