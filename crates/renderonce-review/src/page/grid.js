// One page of cards. With a matrix, each product's cards are a table under its name.

import { choiceButton, stateLabel } from "./buttons.js";
import { arrange, byId, element, fillIfChanged, isOnScreen, paragraph, visible } from "./dom.js";
import { columnsThatFit, combinationOf, layTable } from "./matrix.js";
import { emptyFrame, frameOf, withPosters } from "./media.js";
import { choicesOf, frontOf, stateOf } from "./rows.js";
import { counted, dollars, flagged, STATUSES, sharing } from "./words.js";

/** @typedef {import("./review.js").Review} Review */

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
    this.#tiles = new Map(cards.map(({ row }) => [row, this.#tileOf(row)]));
    const places = cards.map((card) => [card.row, card.product, card.title]);
    const layout = JSON.stringify([places, this.#review.query.combinations, columnsThatFit()]);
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
    let columns = 1;
    const sections = groups.map((group) => {
      const { product, title = "" } = group[0] ?? {};
      /** @type {[Card, HTMLElement][]} */
      const cells = group.map((card) => [card, this.#tileOf(card.row)]);
      const list = element("ul", {}, ...cells.map(([, tile]) => tile));
      if (product === undefined) return element("section", {}, list);
      columns = layTable(list, cells, this.#review);
      const id = element("bdi", { className: "id" }, visible(product));
      const heading = element("h2", { dir: "auto" }, visible(title), " ", id);
      return element("section", { className: "product" }, heading, list);
    });
    byId("grid").style.setProperty("--columns", String(columns));
    arrange(byId("grid"), sections);
  }

  /** @param {number} row */
  #tileOf(row) {
    return this.#tiles.get(row) ?? this.#newTile(row);
  }

  /** @param {number} row */
  #newTile(row) {
    const parts = ["picture", "text"].map((className) => element("div", { className }));
    const tile = element("li", { className: "card" }, ...parts);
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
    const [review, tile, take] = [this.#review, this.#tiles.get(card.row), frontOf(card)];
    const [picture, text] = tile?.children ?? [];
    if (!tile || !picture || !text) return;
    const title = visible(card.title || card.id || "(no id)");
    const state = stateLabel(review, card);
    const isCurrent = card.row === review.current?.row;
    tile.className = `card is-${stateOf(card)[1]}`;
    tile.tabIndex = isCurrent ? 0 : -1;
    tile.ariaCurrent = String(isCurrent);
    tile.ariaLabel = `${title}, ${visible(card.id)}, ${state.textContent}`;

    fillIfChanged(picture, take?.files.length ? [take.files, take.file] : card.status, () => {
      const files = withPosters(take?.files ?? []);
      const picked = files.find(([file]) => take?.file && file.number === take.file);
      const first = picked ?? files[0];
      if (!first) return [emptyFrame(STATUSES[card.status][1])];
      const rest = picked
        ? `Picture ${take?.file} of ${files.length}`
        : `+${files.length - 1} more`;
      const more = files.length > 1 && element("span", { className: "more" }, rest);
      return [frameOf(...first, title, false), more];
    });
    fillIfChanged(text, [card, state.textContent], () => {
      const choices = choicesOf(card, take);
      /** @param {import("./rows.js").Choice} choice */
      const buttonOf = (choice) => {
        const button = choiceButton(choice, () => review.judge.decide(card, choice));
        // The keys decide, so that one Tab leaves the grid.
        button.tabIndex = -1;
        return button;
      };
      const buttons = choices.filter((it) => it.verdict).map(buttonOf);
      const [clear] = choices.filter((it) => !it.verdict).map(buttonOf);
      const cost = take?.cost && (take.status === "done" ? dollars(take.cost) : "");
      const takes = card.takes.length > 1 && counted(card.takes.length, "take");
      const changed = card.changes?.map((change) => change.member).join(", ");
      const heading = card.product === undefined ? title : combinationOf(review.about, card);
      return [
        element("h3", { dir: "auto", title: heading }, heading),
        card.product === undefined && element("bdi", { className: "id" }, visible(card.id)),
        card.shares && paragraph("note", sharing(card.shares)),
        changed && paragraph("note", `Old render. Changed since: ${changed}`),
        take?.flags && paragraph("note", flagged(take.flags)),
        take?.reason && paragraph("reason", take.reason),
        take?.verdict && take.decided_by && paragraph("note", `Decided by ${take.decided_by}`),
        card.error && paragraph("error", card.error),
        element(
          "p",
          { className: "facts" },
          state,
          clear ??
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

  get isInView() {
    return isOnScreen(this.#currentTile?.firstElementChild);
  }

  /** The reviewer has scrolled on, so the first card that she can see becomes the current one. */
  bringIntoView() {
    const [row] = [...this.#tiles].find(([, tile]) => isOnScreen(tile.firstElementChild)) ?? [];
    if (row !== undefined) this.#review.select(row);
    this.focus(true);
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
