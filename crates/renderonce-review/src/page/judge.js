// Making decisions. One rule holds throughout: a decision is about the take that is on the screen,
// as its maker saw it. Where that is in doubt, nothing is decided, and the page says so.

import { askFirst } from "./dom.js";
import { choicesOf, frontOf } from "./rows.js";
import { costOf, counted, totalOf } from "./words.js";

/** @typedef {import("./rows.js").Choice} Choice */

/** A decision that comes sooner after a card has changed was meant for the card as it was. */
const GLANCE_MS = 700;
/** @type {Record<string, string | undefined>} */
const DEEDS = {
  Approve: "Approved",
  Reject: "Rejected",
  Keep: "Kept",
  Retry: "To be retried:",
  Clear: "Cleared",
};

export class Judge {
  /** Reasons that were typed and have not gone with a decision yet, by take. @type {Map<string, string>} */
  typed = new Map();
  /** The keys that are being acted on were pressed before their row came on the screen. */
  isBlind = false;
  /** When each row last got another take, and another decision. @type {Map<number, { take: number, decision: number }>} */
  #changes = new Map();
  #review;

  /** @param {import("./review.js").Review} review */
  constructor(review) {
    this.#review = review;
  }

  /** Notes that a card is about to replace another. @param {Card} old @param {Card} card */
  notice(old, card) {
    const [before, take] = [frontOf(old), frontOf(card)];
    const times = this.#changes.get(card.row) ?? { take: -GLANCE_MS, decision: -GLANCE_MS };
    const isNew = before && take?.id !== before.id && !take?.verdict;
    if (isNew) times.take = performance.now();
    if (card.seen !== old.seen) times.decision = performance.now();
    if (isNew || card.seen !== old.seen) this.#changes.set(card.row, times);
  }

  /** Says why nothing was decided. @param {string} cause */
  refuse(cause) {
    this.#review.decisions.news = `Nothing was decided. ${cause}`;
    this.#review.draw();
    return false;
  }

  /** @param {Card} card @param {Take} take */
  #whyTooSoon(card, take) {
    const times = this.#changes.get(card.row);
    if (!times) return null;
    const since = performance.now() - GLANCE_MS;
    if (times.take > since && take === frontOf(card)) return "A new take has just come.";
    const isOthers = times.decision > since && !this.#review.decisions.isOwn(card);
    return isOthers ? "Someone else has just decided on this row." : null;
  }

  /**
   * Decides by a key, on the current row. X stands for Retry too.
   * @param {Verdict | null} verdict
   */
  decideCurrent(verdict) {
    const { onScreen: card, place, grid, viewer } = this.#review;
    if (!card || this.isBlind) return this.refuse("The row was not on the screen yet.");
    const view = place.isOpen ? viewer : grid;
    if (!view.isInView) {
      view.bringIntoView();
      return this.refuse("The take was off the screen. Look at the marked one, and then decide.");
    }
    const take = place.isOpen ? viewer.chosen : frontOf(card);
    const isWaiting = take !== undefined && this.#review.decisions.noteOn(take) !== null;
    const choice = choicesOf(card, take, isWaiting).find(
      (it) => it.verdict === verdict || (it.verdict === "retry" && verdict === "rejected"),
    );
    if (!choice) return this.refuse(`That cannot be done to ${card.id} as it stands.`);
    return this.decide(card, choice);
  }

  /**
   * Makes a choice on a card as it was drawn, and tells whether that could be done. Making it twice
   * is making it once.
   * @param {Card} card @param {Choice} choice @param {number | null} file
   */
  decide(card, { take, verdict, label, isMade }, file = null) {
    const { decisions } = this.#review;
    const typed = this.typed.get(take.id)?.trim();
    const isWaiting = decisions.noteOn(take) !== null;
    const isSame = (typed ?? take.reason ?? "") === (take.reason ?? "") && file === null;
    const cause = isMade && isSame ? null : this.#whyTooSoon(card, take);
    if (cause) return this.refuse(`${cause} Look at it, and then decide.`);
    this.typed.delete(take.id);
    if (isMade && isSame && !isWaiting) return true;
    const decision = {
      id: card.id,
      take_id: take.id,
      verdict,
      // The reason for one verdict is none for another.
      reason: typed ?? (isMade || !take.reason ? null : ""),
      fingerprint: card.fingerprint,
      seen: card.seen ?? null,
      file,
    };
    decisions.make([decision], DEEDS[label] ?? label);
    return true;
  }

  /**
   * Decides on every matching row of a filter, after asking. A row that someone decides on while the
   * question is open is skipped, as each decision says what was seen.
   * @param {string} label @param {Query} query @param {Verdict} verdict
   */
  async decideAll(label, query, verdict) {
    const { decisions, source } = this.#review;
    await decisions.settled();
    const subjects = await source.subjects(query);
    if (subjects.length === 0) return this.refuse("None of these rows is left to decide on.");
    const prices = new Map(subjects.map((it) => [it.take_id, it.price]));
    const cost =
      verdict === "approved"
        ? "It costs nothing."
        : `The next run will pay for ${costOf(prices.size, totalOf([...prices.values()]))}.`;
    const scope =
      query.filter === "unreviewed"
        ? "These are the matching rows that nobody has reviewed and no check has flagged, on every page."
        : "These are the matching rows on every page.";
    const deed = `${label} ${counted(subjects.length, "row")}`;
    if (!(await askFirst(`${deed}?`, `${scope} ${cost}`, deed))) return false;
    decisions.make(
      subjects.map(({ id, take_id, fingerprint, seen = null }) => ({
        ...{ id, take_id, verdict, reason: null },
        ...{ fingerprint, seen, file: null },
      })),
      DEEDS[label] ?? label,
    );
    return true;
  }

  /** Undoes the last act, and returns to its row. Resolves to whether that row is now the current one. */
  async undo() {
    const act = await this.#review.decisions.undo();
    // What has just changed is the reviewer's own doing.
    if (act) this.#changes.clear();
    const [first, ...others] = act?.decisions ?? [];
    return first !== undefined && others.length === 0 && this.#review.goToId(first.id);
  }
}
