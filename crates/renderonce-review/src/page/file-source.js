// The rows of a page in a file, as they will stand once its decisions are imported.

import { Drafts } from "./drafts.js";
import { reviewerName } from "./reviewer.js";
import { failureOf, filtersOf, subjectOf } from "./rows.js";
import { searched } from "./search.js";
import { totalOf } from "./words.js";

/** @typedef {import("./drafts.js").Draft} Draft */

/** @template T @param {T[]} values @param {(value: T) => string} nameOf */
function grouped(values, nameOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const value of values) {
    const group = groups.get(nameOf(value));
    if (group) group.push(value);
    else groups.set(nameOf(value), [value]);
  }
  return groups;
}

/** @param {Card | undefined} card */
const lastDecidedMs = (card) => Math.max(...(card?.takes ?? []).map((it) => it.decided_ms ?? 0), 0);

/**
 * What an import will make of a card, after one more decision. The latest on a row stands.
 * @param {Card} card @param {Draft} draft @param {Card} written The card before any draft.
 * @returns {Card}
 */
function decided(card, draft, written) {
  const place = card.takes.findIndex((take) => take.id === draft.take_id);
  const { verdict, by: decided_by } = draft;
  const takes = card.takes.map((take, at) => {
    if (at === place && verdict !== "retry") {
      const file = draft.file ?? (take.verdict === verdict ? take.file : null);
      return { ...take, verdict, decided_by, file, reason: draft.reason ?? take.reason };
    }
    const isOutdone = verdict === "approved" && take.verdict === "approved";
    return isOutdone ? { ...take, verdict: null } : take;
  });
  const next = { ...card, takes, has_new_take: false };
  const [own, last] = [written.takes[place], takes.at(-1)];
  if (!own || !last || ["running", "in_doubt"].includes(card.status)) return next;
  // Approving another item's take keeps it only for the row and the item that were seen.
  const isAsSeen = draft.id === card.id && draft.fingerprint === card.fingerprint;
  if (verdict === "approved") {
    return isAsSeen || !own.is_of_other_item ? { ...next, subject: place, status: "done" } : next;
  }
  const isShown = place === card.subject;
  if (verdict === "retry") return card.status === "failed" ? { ...next, status: "again" } : next;
  if (verdict === "rejected") {
    return isShown && card.status === "done" ? { ...next, status: "again" } : next;
  }
  if (!isShown && own.status !== "failed") {
    return { ...next, has_new_take: written.has_new_take && card.subject === written.subject };
  }
  const endsRequest = own.verdict === "rejected" || own.status === "failed";
  const status = written.status === "again" && endsRequest ? last.status : written.status;
  return { ...next, status, subject: written.subject, has_new_take: written.has_new_take };
}

/** @implements {Source} */
export class FileSource {
  /** As they were written, in the order that they are shown. */
  #written;
  #byId;
  /** The same with the drafts applied, until the next decision. @type {Card[] | null} */
  #current = null;
  /** Where each row of the catalog is among them. @type {number[]} */
  #places = [];
  onChange = () => {};

  /** @param {Head} head @param {Card[]} cards */
  constructor(head, cards) {
    this.head = head;
    this.#written = cards;
    this.#byId = new Map(cards.map((card) => [card.id, card]));
    for (const [place, card] of cards.entries()) this.#places[card.row] = place;
    this.drafts = new Drafts(head.about, () => {
      this.#current = null;
      this.onChange();
    });
    this.#forgetImported();
  }

  /** @param {Decision} decision */
  #takeOf(decision) {
    return this.#byId.get(decision.id)?.takes.find((take) => take.id === decision.take_id);
  }

  /** A page that was written after an import shows what came of the saved drafts, applied or not. */
  #forgetImported() {
    const byRow = grouped(this.drafts.all(), (draft) => draft.id);
    this.drafts.update((draft) => {
      const card = this.#byId.get(draft.id);
      if (!card || draft.pageMs >= this.head.written_ms) return draft;
      const [seen, basisMs] = [card.seen ?? null, lastDecidedMs(card)];
      if (seen === (draft.seen ?? null)) return draft;
      // It follows a draft of this reviewer's own, which is the ledger's latest decision.
      const follows =
        draft.atMs > basisMs && byRow.get(draft.id)?.some((it) => it.atMs === basisMs);
      if (follows) return { ...draft, seen, basisMs };
      return draft.isSaved ? undefined : draft;
    });
  }

  /** The drafts that an import can take. A newer page knows takes that this one does not. */
  toImport() {
    return this.drafts.all().filter((it) => this.#takeOf(it) || it.pageMs > this.head.written_ms);
  }

  #cards() {
    if (!this.#current) {
      const drafts = grouped(this.drafts.all(), (draft) => draft.take_id);
      this.#current = this.#written.map((written) =>
        written.takes
          .flatMap((take) => drafts.get(take.id) ?? [])
          .sort((a, b) => a.atMs - b.atMs)
          .reduce((card, draft) => decided(card, draft, written), written),
      );
    }
    return this.#current;
  }

  /** @param {Query} query */
  #matches(query) {
    return searched(this.#cards(), query).filter(
      (card) =>
        filtersOf(card).includes(query.filter) &&
        (query.combinations?.includes(card.combination ?? 0) ?? true),
    );
  }

  /** @param {Query} query @param {string | null} find */
  async list(query, find) {
    const cards = this.#matches(query);
    const found = cards.find((card) => card.id === find)?.row ?? null;
    return { about: this.head.about, edition: 0, rows: cards.map((card) => card.row), found };
  }

  /** @param {number} _edition @param {number[]} rows */
  async cards(_edition, rows) {
    const all = this.#cards();
    /** @type {Counts} */
    const counts = {};
    /** @type {Counts[]} */
    const combinations = this.head.about.combinations.map(() => ({}));
    /** @type {Map<string, number | undefined>} */
    const prices = new Map();
    for (const card of all) {
      const own = combinations[card.combination ?? -1] ?? {};
      for (const name of filtersOf(card)) {
        counts[name] = (counts[name] ?? 0) + 1;
        own[name] = (own[name] ?? 0) + 1;
      }
      if (card.status === "again") prices.set(JSON.stringify(card.item), card.price);
    }
    const asked = { asked: prices.size, asked_micros: totalOf([...prices.values()]) };
    const cards = rows.flatMap((row) => all[this.#places[row] ?? -1] ?? []);
    return { cards, summary: { ...this.head.summary, counts, combinations, ...asked } };
  }

  /** @param {Query} query */
  async subjects(query) {
    return this.#matches(query).flatMap((card) => {
      const { id, fingerprint, seen, price = null } = card;
      const take = card.status === "failed" ? failureOf(card) : subjectOf(card);
      const isUsable = take?.verdict ? take.verdict === "approved" : !take?.flags;
      const isOpen = take && (card.status !== "changed" || isUsable);
      return isOpen ? [{ id, take_id: take.id, fingerprint, seen, price }] : [];
    });
  }

  /**
   * Makes drafts. Each is later than the decision that its card shows, even if this clock is slow.
   * @param {Decision[]} decisions
   */
  #add(decisions) {
    const nowMs = Math.max(Date.now(), (this.drafts.all().at(-1)?.atMs ?? 0) + 1);
    const drafts = decisions.map((decision) => {
      const basisMs = lastDecidedMs(this.#byId.get(decision.id));
      const times = { atMs: Math.max(nowMs, basisMs + 1), pageMs: this.head.written_ms, basisMs };
      return { ...decision, ...times, isSaved: false };
    });
    for (const draft of drafts) this.drafts.add(draft);
    this.#current = null;
    return drafts;
  }

  /** @param {Decision[]} decisions */
  async decide(decisions) {
    const before = this.#cards();
    const made = this.#add(decisions);
    return { undo: async () => this.#undo(made, before), skipped: [], seen: {} };
  }

  /** @param {Draft[]} made @param {Card[]} before The cards before those. */
  #undo(made, before) {
    const times = new Map(made.map((it) => [it.id, it.atMs]));
    /** @type {Decision[]} */
    const reversals = [];
    this.drafts.update((draft) => {
      if (times.get(draft.id) !== draft.atMs) return draft;
      if (!draft.isSaved) return undefined;
      // What has been saved may have been imported, and then the next file must take it back.
      const card = before[this.#places[this.#byId.get(draft.id)?.row ?? -1] ?? -1];
      const own = card?.takes.find((it) => it.id === draft.take_id);
      const approved = card?.takes.find((it) => it !== own && it.verdict === "approved");
      for (const take of [own, approved]) {
        if (!take) continue;
        const { id: take_id, verdict = null, reason, file } = take;
        reversals.push({ ...draft, take_id, verdict, reason: reason ?? "", file: file ?? 0 });
      }
      return draft;
    });
    this.#add(reversals);
  }

  /** The file for `renderonce review --import`, with every draft. They now count as saved. */
  save() {
    const drafts = new Set(this.toImport());
    this.drafts.update((it) => (drafts.has(it) ? { ...it, isSaved: true } : it));
    const lines = [...drafts].map((draft) => {
      const { id, take_id, verdict, reason, fingerprint, atMs: at_ms, seen, file } = draft;
      const by = draft.by ?? reviewerName();
      return JSON.stringify({ id, take_id, verdict, reason, fingerprint, at_ms, by, seen, file });
    });
    return `${lines.join("\n")}\n`;
  }
}
