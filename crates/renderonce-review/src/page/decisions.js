// Decisions on their way to the source, in the order that they were made. None counts as saved
// until the source has said so.

import { reviewerName } from "./reviewer.js";
import { counted, messageOf } from "./words.js";

/** What one key or click decided, and the word for it. @typedef {{ decisions: Decision[], verb: string }} Act */

/** @param {Decision[]} decisions */
const rowsOf = (decisions) =>
  decisions.length === 1 ? decisions[0]?.id : counted(decisions.length, "row");

/** @param {string} id @param {string | null | undefined} seen */
const stateKey = (id, seen) => `${seen ?? ""}\n${id}`;

export class Decisions {
  /** @type {Act[]} */
  #waiting = [];
  /** Of the takes in those. @type {Set<string>} */
  #takeIds = new Set();
  /** @type {{ act: Act, undo: () => Promise<void> }[]} */
  #done = [];
  /**
   * For a row as it was seen, this page's own decision that followed. A reviewer has seen her own
   * decisions, even where she is quicker than the cards.
   * @type {Map<string, string>}
   */
  #followers = new Map();
  /** The `seen` of each decision that this page has stored. @type {Set<string | undefined>} */
  #own = new Set();
  #work = Promise.resolve();
  #source;
  #events;
  /** Why the waiting ones were not saved. @type {string | null} */
  failure = null;
  /** Those that the source did not apply, until the reviewer has read of them. @type {Skipped[]} */
  skipped = [];
  /** What last happened. */
  news = "";

  /**
   * @param {Source} source
   * @param {{ stored: () => Promise<void>, changed: () => void }} events
   */
  constructor(source, events) {
    this.#source = source;
    this.#events = events;
  }

  get unsaved() {
    return this.#waiting.reduce((sum, act) => sum + act.decisions.length, 0);
  }

  get canUndo() {
    return this.#done.length + this.#waiting.length > 0;
  }

  /** What to say of a take whose decision has not been stored. @param {Take | undefined} take */
  noteOn(take) {
    if (!take || !this.#takeIds.has(take.id)) return null;
    return this.failure ? "Not saved" : "Saving…";
  }

  /** Whether a card's latest decision was made on this page. @param {Card} card */
  isOwn(card) {
    return this.#own.has(card.seen) || card.takes.some((take) => this.#takeIds.has(take.id));
  }

  /** @param {Omit<Decision, "by">[]} decisions @param {string} verb As in "Approved". */
  make(decisions, verb) {
    const by = reviewerName();
    this.#waiting.push({ decisions: decisions.map((it) => ({ ...it, by })), verb });
    this.send();
  }

  send() {
    this.failure = null;
    this.#changed();
    this.#work = this.#work.then(async () => {
      while (this.#waiting.length > 0 && !this.failure) await this.#storeWaiting();
    });
  }

  /** The cards are read again once for all that have gathered, so that saving keeps up. */
  async #storeWaiting() {
    const news = [];
    try {
      for (const act of [...this.#waiting]) news.push(await this.#store(act));
    } catch (error) {
      this.failure = messageOf(error);
    }
    if (news.length > 0) await this.#events.stored();
    this.#waiting.splice(0, news.length);
    this.news = news.at(-1) ?? this.news;
    this.#changed();
  }

  /** Resolves to what to say of it. @param {Act} act */
  async #store({ decisions, verb }) {
    const sent = decisions.map((it) => ({ ...it, seen: this.#latestSeen(it.id, it.seen) }));
    const { undo, skipped, seen } = await this.#source.decide(sent);
    const skippedIds = new Set(skipped.map((it) => it.id));
    const applied = sent.filter((it) => !skippedIds.has(it.id));
    for (const { id, seen: before } of applied) {
      const after = Object.hasOwn(seen, id) ? seen[id] : undefined;
      if (!after || after === before) continue;
      this.#followers.set(stateKey(id, before), after);
      this.#own.add(after);
    }
    this.skipped = this.skipped.concat(skipped);
    if (applied.length === 0) return "Nothing was decided";
    this.#done.push({ act: { decisions: applied, verb }, undo });
    return `${verb} ${rowsOf(applied)}`;
  }

  /** @param {string} id @param {string | null} seen @returns {string | null} */
  #latestSeen(id, seen) {
    const follower = this.#followers.get(stateKey(id, seen));
    return follower === undefined ? seen : this.#latestSeen(id, follower);
  }

  /** Resolves when no decision is on its way. */
  settled() {
    return this.#work;
  }

  /** Gives up the decisions that were not saved, or else the news of those that were skipped. */
  dismiss() {
    if (this.failure) this.#waiting = [];
    else this.skipped = [];
    this.failure = null;
    this.#changed();
  }

  /** Undoes the last act, and resolves to it. @returns {Promise<Act | undefined>} */
  undo() {
    const undone = this.#work.then(async () => {
      const unsaved = this.failure ? this.#waiting.pop() : undefined;
      const last = unsaved ? undefined : this.#done.at(-1);
      if (this.#waiting.length === 0) this.failure = null;
      try {
        await last?.undo();
        if (last) this.#done.pop();
        await this.#events.stored();
        if (last) this.#followers.clear();
        const act = unsaved ?? last?.act;
        this.news = act ? `Undone: ${act.verb} ${rowsOf(act.decisions)}` : "Nothing to undo";
        return act;
      } catch (error) {
        this.news = `Not undone: ${messageOf(error)}`;
        return undefined;
      } finally {
        this.#changed();
      }
    });
    this.#work = undone.then(() => {});
    return undone;
  }

  #changed() {
    this.#takeIds = new Set(this.#waiting.flatMap((act) => act.decisions.map((it) => it.take_id)));
    this.#events.changed();
  }
}
