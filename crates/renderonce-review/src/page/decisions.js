// Decisions on their way to the source, in the order that they were made. None counts as saved
// until the source has said so.

import { counted, messageOf } from "./words.js";

/** What one key or click decided, and what it is called. @typedef {{ decisions: Decision[], name: string }} Act */

export class Decisions {
  /** @type {Act[]} */
  #waiting = [];
  /** Of the takes in those. @type {Set<string>} */
  #takeIds = new Set();
  /** @type {{ act: Act, undo: () => Promise<void> }[]} */
  #done = [];
  #work = Promise.resolve();
  #source;
  #events;
  /** Why the waiting ones were not saved. @type {string | null} */
  failure = null;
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

  /** @param {Decision[]} decisions @param {string} verb As in "Approved". */
  make(decisions, verb) {
    const what = decisions.length === 1 ? decisions[0]?.id : counted(decisions.length, "row");
    this.#waiting.push({ decisions, name: `${verb} ${what}` });
    this.send();
  }

  send() {
    this.failure = null;
    this.#changed();
    this.#work = this.#work.then(async () => {
      for (let [act] = this.#waiting; act && !this.failure; [act] = this.#waiting) {
        try {
          this.#done.push({ act, undo: await this.#source.decide(act.decisions) });
          await this.#events.stored();
          this.#waiting.shift();
          this.news = act.name;
        } catch (error) {
          this.failure = messageOf(error);
        }
        this.#changed();
      }
    });
  }

  /** Resolves when no decision is on its way. */
  settled() {
    return this.#work;
  }

  /** Gives up the decisions that were not saved. */
  discard() {
    if (!this.failure) return;
    this.#waiting = [];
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
        const act = unsaved ?? last?.act;
        this.news = act ? `Undone: ${act.name}` : "Nothing to undo";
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
