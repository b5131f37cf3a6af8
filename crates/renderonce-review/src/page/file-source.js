// The rows of a page in a file, as they will stand once its decisions are imported.

import { Drafts, keyOf } from "./drafts.js";
import { filtersOf, subjectOf } from "./rows.js";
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

/**
 * What an import will make of a card. It follows `decide` in the engine's `standing/verdicts.rs`.
 * @param {Card} card @param {Map<string, Draft[]>} draftsByTake
 * @returns {Card}
 */
function decided(card, draftsByTake) {
  if (!card.takes.some((take) => draftsByTake.has(take.id))) return card;
  // Approving another item's take keeps it only for the row and the item that were seen.
  /** @param {Draft} draft */
  const isOwn = (draft) => draft.id === card.id && draft.fingerprint === card.fingerprint;
  const picked = card.takes.findLastIndex((take) =>
    draftsByTake
      .get(take.id)
      ?.some((it) => it.verdict === "approved" && (isOwn(it) || !take.is_of_other_item)),
  );
  const takes = card.takes.map((take) => {
    const draft = draftsByTake.get(take.id)?.at(-1);
    if (draft) return { ...take, verdict: draft.verdict, reason: draft.reason };
    return picked >= 0 && take.verdict === "approved" ? { ...take, verdict: null } : take;
  });
  const next = { ...card, takes, has_new_take: false };
  if (card.status === "running" || card.status === "in_doubt") return next;
  if (picked >= 0) return { ...next, subject: picked, status: "done" };

  /** @param {number | undefined} place */
  const verdictsAt = (place = -1) => [card.takes[place]?.verdict, takes[place]?.verdict];
  const [before, now] = verdictsAt(card.subject);
  const isRetried = card.status === "failed" && verdictsAt(takes.length - 1)[1] === "rejected";
  const isRejected = now === "rejected" && before !== "rejected";
  if (isRetried || (isRejected && ["done", "failed"].includes(card.status))) next.status = "again";
  if (card.status === "again" && before === "rejected" && !now) {
    next.status = subjectOf(card)?.status ?? card.status;
  }
  return next;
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
    for (const draft of this.drafts.all()) {
      if (this.#isImported(draft)) this.drafts.set(keyOf(draft), undefined);
    }
  }

  /** @param {Decision} decision */
  #takeOf(decision) {
    return this.#byId.get(decision.id)?.takes.find((take) => take.id === decision.take_id);
  }

  /** Whether the ledger has had it, or a later decision in its place. @param {Draft} draft */
  #isImported(draft) {
    if (!draft.isSaved || draft.pageMs >= this.head.written_ms) return false;
    const take = this.#takeOf(draft);
    const isKept = take?.verdict === "approved" && this.#byId.get(draft.id)?.status === "done";
    return (take?.decided_ms ?? 0) > draft.basisMs || (draft.verdict === "approved" && isKept);
  }

  /** The drafts that an import can take. A newer page knows takes that this one does not. */
  toImport() {
    return this.drafts.all().filter((it) => this.#takeOf(it) || it.pageMs > this.head.written_ms);
  }

  #cards() {
    if (!this.#current) {
      const drafts = grouped(this.drafts.all(), (draft) => draft.take_id);
      this.#current = this.#written.map((card) => decided(card, drafts));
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
    /** @type {Summary["counts"]} */
    const counts = {};
    /** @type {Map<string, number | undefined>} */
    const prices = new Map();
    for (const card of all) {
      for (const name of filtersOf(card)) counts[name] = (counts[name] ?? 0) + 1;
      if (card.status === "again") prices.set(JSON.stringify(card.item), card.price);
    }
    const asked = { asked: prices.size, asked_micros: totalOf([...prices.values()]) };
    const cards = rows.flatMap((row) => all[this.#places[row] ?? -1] ?? []);
    return { cards, summary: { ...this.head.summary, counts, ...asked } };
  }

  /** @param {Query} query */
  async subjects(query) {
    return this.#matches(query).flatMap((card) => {
      const { id, fingerprint, price = null } = card;
      const take = subjectOf(card);
      return take ? [{ id, take_id: take.id, fingerprint, price }] : [];
    });
  }

  /** @param {Decision[]} decisions */
  async decide(decisions) {
    const earlier = this.drafts.all();
    const [byTake, byRow] = [grouped(earlier, (it) => it.take_id), grouped(earlier, (it) => it.id)];
    const atMs = Math.max(Date.now(), (earlier.at(-1)?.atMs ?? 0) + 1);
    /** Each draft that changes, as it was and as it is now. @type {Map<string, (Draft | undefined)[]>} */
    const changes = new Map();
    /** @param {string} key @param {Draft | undefined} draft */
    const change = (key, draft) => changes.set(key, [this.drafts.get(key), draft]);

    for (const decision of decisions) {
      // A take has one verdict, whichever row it was given on, and a row has one approved take.
      for (const other of byTake.get(decision.take_id) ?? []) {
        if (other.verdict !== decision.verdict) change(keyOf(other), undefined);
      }
      for (const other of decision.verdict === "approved" ? (byRow.get(decision.id) ?? []) : []) {
        if (other.verdict === "approved") change(keyOf(other), undefined);
      }
    }
    for (const decision of decisions) {
      const basisMs = this.#takeOf(decision)?.decided_ms ?? 0;
      const pageMs = this.head.written_ms;
      change(keyOf(decision), { ...decision, atMs, pageMs, basisMs, isSaved: false });
    }
    for (const [key, [, draft]] of changes) this.drafts.set(key, draft);
    this.#current = null;
    return async () => this.#undo(changes);
  }

  /** @param {Map<string, (Draft | undefined)[]>} changes */
  #undo(changes) {
    for (const [key, [before]] of changes) {
      const now = this.drafts.get(key);
      const { verdict = null, reason = null } = (now && this.#takeOf(now)) ?? {};
      // What has been saved may have been imported, and then the next file must take it back.
      const draft = before ?? (now?.isSaved ? { ...now, verdict, reason } : undefined);
      this.drafts.set(key, draft && { ...draft, atMs: Date.now(), isSaved: false });
    }
    this.#current = null;
  }

  /** The file for `renderonce review --import`, whose drafts now count as saved. */
  save() {
    const drafts = this.toImport();
    for (const draft of drafts) this.drafts.set(keyOf(draft), { ...draft, isSaved: true });
    const lines = drafts.map(({ id, take_id, verdict, reason, fingerprint, atMs, basisMs }) => {
      // It is later than the decision that the page showed, even if this clock is slow.
      const at_ms = Math.max(Math.round(atMs), basisMs + 1);
      return JSON.stringify({ id, take_id, verdict, reason, fingerprint, at_ms });
    });
    return `${lines.join("\n")}\n`;
  }
}
