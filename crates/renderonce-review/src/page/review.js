// The review itself: which rows match, which is current, and what each act of the reviewer does.

import { Decisions } from "./decisions.js";
import { askFirst, byId } from "./dom.js";
import { Grid } from "./grid.js";
import { Header } from "./header.js";
import { loadAhead } from "./media.js";
import { isOwnEntry, readPlace, writePlace } from "./place.js";
import { choicesOf, subjectOf } from "./rows.js";
import { parseSearch } from "./search.js";
import { Tray } from "./tray.js";
import { Viewer } from "./viewer.js";
import { costOf, counted, messageOf, totalOf } from "./words.js";

/** Only one page of cards exists at a time, however many rows there are. */
const PAGE_SIZE = 60;
/** A rejection that comes sooner after a new take was meant for the old one. */
const GLANCE_MS = 700;
/** @type {Record<string, string | undefined>} */
const DEEDS = { Approve: "Approved", Reject: "Rejected", Keep: "Kept", Retry: "To be retried:" };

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
  /** When each row last got another take on the screen. @type {Map<number, number>} */
  #arrivals = new Map();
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
    this.grid = new Grid(this);
    this.viewer = new Viewer(this);
    this.header = new Header(this);
    this.tray = new Tray(this);
  }

  /** @returns {Query} */
  get #query() {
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
    const each = (this.#query.combinations ?? this.about?.combinations)?.length || 1;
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

  /** @param {number} page */
  #rowsOf(page) {
    return this.rows.slice(page * this.pageSize, (page + 1) * this.pageSize);
  }

  /** Runs something that asks the source, and shows why if it fails. @param {() => Promise<void>} work */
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
    return this.#attempt(async () => {
      const query = this.#query;
      const list = await this.source.list(query, this.place.id);
      if (call !== this.#calls.list) return;
      this.about = list.about;
      // The matrix's filters mean something only once its combinations are known.
      if (String(query.combinations) !== String(this.#query.combinations)) return this.load();
      if (list.edition !== this.#edition) this.#cards.clear();
      [this.rows, this.#edition, this.#calls.listed] = [list.rows, list.edition, call];
      const at = list.found === null ? this.place.at : list.rows.indexOf(list.found);
      this.place.at = Math.max(Math.min(at, list.rows.length - 1), 0);
      this.place.isOpen &&= list.rows.length > 0;
      await this.refresh();
      this.#listedFor = JSON.stringify(this.#summary);
      if (call === this.#calls.list) scrollTo(0, scroll);
      this.#lookAhead();
    });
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
      const take = subjectOf(card);
      if (old && take?.status === "done" && take.id !== subjectOf(old)?.id && !take.verdict) {
        this.#arrivals.set(card.row, performance.now());
      }
      this.#cards.set(card.row, card);
    }
  }

  #lookAhead() {
    const next = this.page + 1;
    if (next >= this.pages) return;
    this.#attempt(async () => {
      await this.#fetch(next);
      const cards = this.#rowsOf(next).flatMap((row) => this.#cards.get(row) ?? []);
      loadAhead(cards.flatMap((card) => subjectOf(card)?.files ?? []));
    });
  }

  /** Takes in what a run or another reviewer has done. Rows that have come to match go last. */
  async catchUp() {
    const call = this.#calls.list;
    if (call !== this.#calls.listed) return this.trouble ? this.load() : undefined;
    await this.refresh();
    const summary = JSON.stringify(this.#summary);
    if (summary === this.#listedFor || this.trouble) return;
    await this.#attempt(async () => {
      const list = await this.source.list(this.#query, null);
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
    this.viewer.draw();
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
    const start = { at: 0, id: null, scroll };
    const { at, id, scroll: earlier } = endsSearch || start;
    this.place = { ...before, ...change, at, id, scroll: earlier, isOpen: false };
    if (change.search === undefined || endsSearch) this.#beforeSearch = null;
    else if (before.search.trim() === "") this.#beforeSearch = before;
    return this.load();
  }

  /** @param {number} at */
  async #goTo(at) {
    const page = this.page;
    this.place.at = Math.max(Math.min(at, this.rows.length - 1), 0);
    this.draw();
    if (this.page === page) return;
    const refreshed = this.refresh().then(() => this.#lookAhead());
    if (!this.current) await refreshed;
  }

  /** @param {number} row */
  select(row) {
    if (row !== this.current?.row) this.#goTo(this.rows.indexOf(row));
  }

  /** @param {number} steps */
  async move(steps) {
    await this.#goTo(this.place.at + steps);
    if (!this.place.isOpen) this.grid.focus(true);
  }

  /** @param {number} page */
  async turnTo(page) {
    await this.#goTo(Math.min(page, this.pages - 1) * this.pageSize);
    scrollTo(0, 0);
    this.grid.focus(false);
  }

  open() {
    if (this.place.isOpen || !this.current) return;
    for (const player of byId("grid").querySelectorAll("video")) player.pause();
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

  /**
   * Decides on a take of the current row, and tells whether that could be done.
   * @param {Take | undefined} take @param {Verdict | null} verdict @param {string | null} reason
   */
  decide(take, verdict, reason = null) {
    const card = this.current;
    const own = card?.takes.find((it) => it.id === take?.id);
    if (!card || !own) return false;
    const choice = choicesOf(card, own).find((it) => it.verdict === verdict);
    const isWaiting = this.decisions.noteOn(own) !== null;
    if (verdict ? !choice : !own.verdict && !isWaiting) return false;
    if (choice?.isMade && !isWaiting && (!reason || reason === own.reason)) return true;
    const age = performance.now() - (this.#arrivals.get(card.row) ?? -GLANCE_MS);
    if (verdict === "rejected" && age < GLANCE_MS) {
      this.decisions.news = "A new take has just come. Look at it, and then decide.";
      this.draw();
      return false;
    }
    const decision = {
      id: card.id,
      take_id: own.id,
      verdict,
      reason,
      fingerprint: card.fingerprint,
    };
    this.decisions.make([decision], DEEDS[choice?.label ?? ""] ?? "Cleared");
    return true;
  }

  /**
   * Decides on every matching row of a filter, after asking.
   * @param {string} label @param {string} filter @param {Verdict} verdict
   */
  decideAll(label, filter, verdict) {
    return this.#attempt(async () => {
      await this.decisions.settled();
      const subjects = await this.source.subjects({ ...this.#query, filter });
      const prices = new Map(subjects.map((it) => [it.take_id, it.price]));
      const cost =
        verdict === "rejected"
          ? `The next run will pay for ${costOf(prices.size, totalOf([...prices.values()]))}.`
          : "It costs nothing.";
      const scope =
        filter === "unreviewed"
          ? "These are the matching rows that nobody has reviewed, on every page."
          : "These are the matching rows on every page.";
      const rows = counted(subjects.length, "row");
      if (subjects.length === 0) {
        this.decisions.news = "None of these rows is left to decide on.";
        return this.draw();
      }
      if (!(await askFirst(`${label} ${rows}?`, `${scope} ${cost}`, `${label} ${rows}`))) return;
      const decisions = subjects.map(({ price: _, ...take }) => ({
        ...take,
        verdict,
        reason: null,
      }));
      this.decisions.make(decisions, DEEDS[label] ?? label);
    });
  }

  /** Undoes the last act, and returns to its row. */
  async undo() {
    const [first, ...others] = (await this.decisions.undo())?.decisions ?? [];
    const at = this.rows.findIndex((row) => this.#cards.get(row)?.id === first?.id);
    if (first && others.length === 0 && at >= 0) await this.move(at - this.place.at);
  }
}
