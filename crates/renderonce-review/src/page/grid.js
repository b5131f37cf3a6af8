// One page of cards. With a matrix, each product's cards stand together under its name.

import { arrange, byId, element, fillIfChanged, paragraph, visible } from "./dom.js";
import { emptyFrame, frameOf, withPosters } from "./media.js";
import { choicesOf, stateOf, subjectOf } from "./rows.js";
import { counted, dollars, STATUSES, sharing } from "./words.js";

/** @typedef {import("./review.js").Review} Review */

/**
 * The buttons that decide on a take. Pressing one that is down takes the decision back.
 * @param {Card} card @param {Take | undefined} take @param {(verdict: Verdict | null) => void} decide
 */
export function choiceButtons(card, take, decide) {
  return choicesOf(card, take).map(({ verdict, label, isMade }) =>
    element(
      "button",
      {
        type: "button",
        className: `choice is-${label === "Retry" ? "again" : verdict}`,
        ariaPressed: String(isMade),
        ariaKeyShortcuts: verdict === "approved" ? "A" : "X",
        onclick: () => decide(isMade ? null : verdict),
      },
      label,
    ),
  );
}

/** @param {Review} review @param {Card} card */
export function combinationOf({ about }, card) {
  const values = about?.combinations[card.combination ?? -1] ?? [];
  return values.map((value, place) => `${about?.matrix[place]} ${value}`).join(" · ");
}

/** @param {Review} review @param {Card} card */
export function stateLabel(review, card) {
  const [note] = card.takes.flatMap((take) => review.decisions.noteOn(take) ?? []);
  const [text, tone] = note ? [note, review.decisions.failure ? "failed" : "new"] : stateOf(card);
  return element("span", { className: `state is-${tone}` }, text);
}

export class Grid {
  /** Each card's element, by its row. @type {Map<number, HTMLElement>} */
  #tiles = new Map();
  #layout = "";
  #review;

  /** @param {Review} review */
  constructor(review) {
    this.#review = review;
  }

  /** @param {Card[]} cards */
  draw(cards) {
    const hadFocus = byId("grid").contains(document.activeElement);
    this.#tiles = new Map(
      cards.map(({ row }) => [row, this.#tiles.get(row) ?? this.#newTile(row)]),
    );
    const layout = JSON.stringify(cards.map((card) => [card.row, card.product, card.title]));
    if (layout !== this.#layout) this.#lay(cards);
    this.#layout = layout;
    for (const card of cards) this.#drawTile(card);
    if (hadFocus && !byId("grid").contains(document.activeElement)) this.focus(false);
  }

  /** @param {Card[]} cards */
  #lay(cards) {
    /** @type {Card[][]} */
    const groups = [];
    for (const card of cards) {
      const group = groups.at(-1);
      if (group && group[0]?.product === card.product) group.push(card);
      else groups.push([card]);
    }
    const sections = groups.map((group) => {
      const { product, title = "" } = group[0] ?? {};
      const tiles = group.flatMap((card) => this.#tiles.get(card.row) ?? []);
      const id = element("bdi", { className: "id" }, visible(product ?? ""));
      return element(
        "section",
        { className: product === undefined ? "" : "product" },
        product !== undefined && element("h2", { dir: "auto" }, visible(title), " ", id),
        element("ul", {}, ...tiles),
      );
    });
    const each = Math.max(...groups.map((group) => group.length), 1);
    byId("grid").style.setProperty("--each", String(each));
    arrange(byId("grid"), sections);
  }

  /** @param {number} row */
  #newTile(row) {
    const parts = ["picture", "text"].map((className) => element("div", { className }));
    const tile = element("li", { className: "card" }, ...parts);
    // Before a button's own click, which is for the current row.
    tile.addEventListener("click", () => this.#review.select(row), { capture: true });
    tile.addEventListener("focusin", () => this.#review.select(row));
    tile.onclick = ({ target }) => {
      const isControl = target instanceof Element && target.closest("a, button, video, audio");
      if (isControl) tile.focus({ preventScroll: true });
      else this.#review.open();
    };
    return tile;
  }

  /** @param {Card} card */
  #drawTile(card) {
    const [review, tile, take] = [this.#review, this.#tiles.get(card.row), subjectOf(card)];
    const [picture, text] = tile?.children ?? [];
    if (!tile || !picture || !text) return;
    const title = visible(card.title || card.id || "(no id)");
    const state = stateLabel(review, card);
    const isCurrent = card.row === review.current?.row;
    tile.className = `card is-${stateOf(card)[1]}`;
    tile.tabIndex = isCurrent ? 0 : -1;
    tile.ariaCurrent = String(isCurrent);
    tile.ariaLabel = `${title}, ${visible(card.id)}, ${state.textContent}`;

    fillIfChanged(picture, take?.files.length ? take.files : card.status, () => {
      const [first, ...others] = withPosters(take?.files ?? []);
      if (!first) return [emptyFrame(STATUSES[card.status][1])];
      const more =
        others.length > 0 && element("span", { className: "more" }, `+${others.length} more`);
      return [frameOf(...first, title, false), more];
    });
    fillIfChanged(text, [card, state.textContent], () => {
      const buttons = choiceButtons(card, take, (verdict) => review.decide(take, verdict));
      // The keys decide, so that one Tab leaves the grid.
      for (const button of buttons) button.tabIndex = -1;
      const cost = take?.cost && (take.status === "done" ? dollars(take.cost) : "");
      const takes = card.takes.length > 1 && counted(card.takes.length, "take");
      const changed = card.changes?.map((change) => change.member).join(", ");
      const heading = card.product === undefined ? title : visible(combinationOf(review, card));
      return [
        element("h3", { dir: "auto", title: heading }, heading),
        card.product === undefined && element("bdi", { className: "id" }, visible(card.id)),
        card.shares && paragraph("note", sharing(card.shares)),
        changed && paragraph("note", `Old render. Changed since: ${changed}`),
        take?.reason && paragraph("reason", take.reason),
        card.error && paragraph("error", card.error),
        element(
          "p",
          { className: "facts" },
          state,
          element("span", { className: "cost" }, [takes, cost].filter(Boolean).join(" · ")),
        ),
        buttons.length > 0 && element("p", { className: "choices" }, ...buttons),
      ];
    });
  }

  get #currentTile() {
    return this.#tiles.get(this.#review.current?.row ?? -1);
  }

  /** @returns {HTMLMediaElement | null | undefined} */
  get player() {
    return this.#currentTile?.querySelector("video, audio");
  }

  /** Gives the current card the focus. @param {boolean} mayScroll */
  focus(mayScroll) {
    this.#currentTile?.focus({ preventScroll: true });
    if (mayScroll) this.#currentTile?.scrollIntoView({ block: "nearest" });
  }

  /**
   * How many places away the card above or below the current one is. From a page's first or last
   * line, it is the nearest card of the next page.
   * @param {1 | -1} direction
   */
  stepsToLine(direction) {
    const tiles = [...this.#tiles.values()];
    const at = this.#currentTile ? tiles.indexOf(this.#currentTile) : -1;
    const boxes = tiles.map((tile) => tile.getBoundingClientRect());
    const own = boxes[at];
    if (!own) return direction;
    const beyond = boxes.flatMap((box, place) => {
      const down = (box.top - own.top) * direction;
      const distance = down * 100 + Math.abs(box.left - own.left);
      return down > own.height / 2 ? [{ place, distance }] : [];
    });
    const [nearest] = beyond.sort((a, b) => a.distance - b.distance);
    return (nearest?.place ?? (direction > 0 ? tiles.length : -1)) - at;
  }
}
