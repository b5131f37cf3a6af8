// An opened row: its source photos beside its takes, or beside its product's other combinations.

import { choiceButton, stateLabel } from "./buttons.js";
import { captionOf, detailsOf } from "./details.js";
import { arrange, byId, element, fillIfChanged, isOnScreen, link, visible } from "./dom.js";
import { combinationOf, layTable } from "./matrix.js";
import { emptyFrame, frameOf, withPosters } from "./media.js";
import { choicesOf, frontOf, sourcesOf, subjectOf } from "./rows.js";
import { costOf, numeral, STATUSES } from "./words.js";

const SWIPE_PIXELS_MIN = 60;
/** A drag that starts so near a player's foot is for its slider. */
const SLIDER_PIXELS = 64;

export class Viewer {
  /** The row that is drawn. @type {string | undefined} */
  #id;
  /** The take that a decision is for. A newer one never takes its place. @type {string | undefined} */
  #chosenId;
  /** The figures of the product that is drawn, by what they show. @type {Map<string, HTMLElement>} */
  #figures = new Map();
  /** @type {string | undefined} */
  #product;
  /** The figure of the chosen take. @type {HTMLElement | undefined} */
  #chosenFigure;
  /** Whether a product's combinations are shown together. A phone has no room for that. */
  #wantsTable = matchMedia("(min-width: 40.01rem) and (min-height: 30.01rem)").matches;
  #table = element("div", { id: "table" });
  #review;
  /** @type {HTMLInputElement} */
  #reason = byId("reason");

  /** @param {import("./review.js").Review} review */
  constructor(review) {
    this.#review = review;
    byId("back").onclick = () => review.move(-1);
    byId("forward").onclick = () => review.move(1);
    byId("close").onclick = () => review.close();
    byId("compare").onclick = () => this.toggleTable();
    this.#reason.oninput = () => {
      review.judge.typed.set(this.#reasonKey, this.#reason.value);
      this.#markUnsavedReason();
    };
    this.#listenToSwipes();
  }

  #listenToSwipes() {
    /** @type {Touch | undefined} */
    let start;
    byId("stage").ontouchstart = ({ touches, target }) => {
      const foot = target instanceof HTMLMediaElement && target.getBoundingClientRect().bottom;
      const isOnSlider = foot && foot - (touches[0]?.clientY ?? 0) < SLIDER_PIXELS;
      const isZoomed = (visualViewport?.scale ?? 1) >= 1.1;
      start = touches.length === 1 && !isOnSlider && !isZoomed ? touches[0] : undefined;
    };
    byId("stage").ontouchend = ({ changedTouches: [end] }) => {
      if (!start || !end) return;
      const [across, down] = [end.clientX - start.clientX, end.clientY - start.clientY];
      const isSwipe = Math.abs(across) > Math.max(SWIPE_PIXELS_MIN, 2 * Math.abs(down));
      if (isSwipe) this.#review.move(across < 0 ? 1 : -1);
    };
  }

  get chosen() {
    return this.#review.current?.takes.find((take) => take.id === this.#chosenId);
  }

  get #reasonKey() {
    return this.#chosenId ?? "";
  }

  /** @returns {HTMLMediaElement | null | undefined} */
  get player() {
    return this.#chosenFigure?.querySelector("video, audio");
  }

  get isInView() {
    return isOnScreen(this.#chosenFigure?.firstElementChild);
  }

  bringIntoView() {
    this.#chosenFigure?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  toggleTable() {
    this.#wantsTable = !this.#wantsTable;
    this.#review.draw();
    this.bringIntoView();
  }

  /** @param {number} place */
  choose(place) {
    const take = this.#review.current?.takes[place];
    if (!take || take.id === this.#chosenId) return;
    this.#chosenId = take.id;
    this.#review.draw();
    this.bringIntoView();
  }

  /** @param {1 | -1} direction */
  chooseNext(direction) {
    const takes = this.#review.current?.takes ?? [];
    this.choose(takes.findIndex((take) => take.id === this.#chosenId) + direction);
  }

  /**
   * Decides by a button, and goes on to the next row.
   * @param {Card} card @param {import("./rows.js").Choice} choice @param {number | null} file
   */
  #decide(card, choice, file = null) {
    const { judge } = this.#review;
    byId("viewer").focus();
    if (file === null && !this.isInView) {
      this.bringIntoView();
      judge.refuse("The take was off the screen. Look at it, and then decide.");
    } else if (judge.decide(card, choice, file) && choice.verdict) this.#review.move(1);
  }

  /** @param {Card[]} cards Those of the page. */
  draw(cards) {
    const review = this.#review;
    const card = review.place.isOpen ? review.current : undefined;
    // A row that was opened before its first take has none chosen.
    const isOtherRow = card?.id !== this.#id || (card?.takes.length && !this.chosen);
    if (isOtherRow) {
      const take = card && (frontOf(card) ?? card.takes.at(-1));
      [this.#id, this.#chosenId] = [card?.id, take?.id];
      review.judge.typed.delete("");
      byId("inside").scrollTop = 0;
    }
    if ((card?.product ?? card?.id) !== this.#product) this.#figures.clear();
    this.#product = card?.product ?? card?.id;
    if (!card) return arrange(byId("stage"), []);

    const siblings = cards.filter((it) => it.product !== undefined && it.product === card.product);
    this.#drawHeading(card, siblings.length > 1);
    this.#drawStage(card, this.#wantsTable ? siblings : []);
    fillIfChanged(byId("details"), [card, this.#chosenId], () => detailsOf(card, this.chosen));
    this.#drawChoices(card);
    if (isOtherRow) this.bringIntoView();
  }

  /** @param {Card} card @param {boolean} hasSiblings */
  #drawHeading(card, hasSiblings) {
    const review = this.#review;
    const { at } = review.place;
    byId("position").textContent = `${numeral(at + 1)} of ${numeral(review.rows.length)}`;
    byId("compare").hidden = !hasSiblings;
    byId("compare").ariaPressed = String(this.#wantsTable);
    const state = stateLabel(review, card);
    fillIfChanged(byId("heading"), [card.id, card.title, state.textContent], () => [
      element("h2", { dir: "auto" }, visible(card.title || card.id)),
      element("bdi", { className: "id" }, visible(card.product ?? card.id)),
      element("span", { className: "note" }, combinationOf(review.about, card)),
      state,
    ]);
  }

  /** @param {Card} card */
  #drawChoices(card) {
    const take = this.chosen;
    const choices = choicesOf(card, take);
    const hadFocus = byId("choices").contains(document.activeElement);
    fillIfChanged(byId("choices"), [card, take?.id], () =>
      choices.map((choice) => choiceButton(choice, () => this.#decide(card, choice))),
    );
    if (hadFocus && document.activeElement === document.body) byId("viewer").focus();
    const reason = this.#review.judge.typed.get(this.#reasonKey) ?? take?.reason ?? "";
    if (this.#reason.value !== reason) this.#reason.value = reason;
    this.#markUnsavedReason();

    const isShown = card.status === "done" && take === subjectOf(card);
    const dear = choices.find(
      (it) => !it.isMade && (it.verdict === "retry" || (it.verdict === "rejected" && isShown)),
    );
    byId("price").textContent = dear
      ? `${dear.label}ing asks for ${costOf(1, card.price ?? null)}`
      : "";
  }

  /** Text on a take that has its verdict already would otherwise pass for its reason. */
  #markUnsavedReason() {
    const stored = this.chosen?.reason ?? "";
    byId("unsaved").hidden = !this.chosen?.verdict || this.#reason.value.trim() === stored;
  }

  /** @param {string} key @param {string} className */
  #figure(key, className) {
    const parts = [element("div", { className: "picture" }), element("figcaption", {})];
    const figure = this.#figures.get(key) ?? element("figure", { className }, ...parts);
    this.#figures.set(key, figure);
    const [picture = figure, caption = figure] = figure.children;
    return { figure, picture, caption };
  }

  /** @param {Card} card @param {Card[]} siblings Those to show as a table, if there are several. */
  #drawStage(card, siblings) {
    const sources = sourcesOf(card, this.chosen).map(([name, file]) => {
      const { figure, picture, caption } = this.#figure(`${name} ${file.href}`, "source");
      fillIfChanged(picture, file, () => [frameOf(file, undefined, "Source photo", true)]);
      fillIfChanged(caption, file, () => [
        element("b", {}, name),
        file.href && link(file.href, "Full size"),
      ]);
      return figure;
    });
    if (siblings.length > 1) {
      /** @type {[Card, HTMLElement][]} */
      const cells = siblings.map((it) => [
        it,
        this.#takeFigure(it, it.id === card.id ? this.chosen : frontOf(it), true),
      ]);
      layTable(this.#table, cells, this.#review);
      arrange(
        this.#table,
        cells.map(([, figure]) => figure),
      );
      return arrange(byId("stage"), [...sources, this.#table]);
    }
    const takes = card.takes.length > 0 ? card.takes : [undefined];
    arrange(byId("stage"), [...sources, ...takes.map((it) => this.#takeFigure(card, it, false))]);
  }

  /** @param {Card} card @param {Take | undefined} take @param {boolean} isCell */
  #takeFigure(card, take, isCell) {
    const review = this.#review;
    const { figure, picture, caption } = this.#figure(`${card.row} ${take?.id} ${isCell}`, "take");
    const place = take ? card.takes.indexOf(take) : -1;
    const isChosen = card.id === this.#id && take?.id === this.#chosenId;
    if (isChosen) this.#chosenFigure = figure;
    figure.ariaCurrent = String(isChosen);
    const choose = () => (isCell ? review.select(card.row) : this.choose(place));
    figure.onclick = choose;
    const files = withPosters(take?.files ?? []);
    const status = take?.status ?? card.status;
    fillIfChanged(picture, [take?.files, status], () =>
      files.length > 0
        ? files.map((pair) => frameOf(...pair, `Take ${place + 1}`, true))
        : [emptyFrame(take?.error ?? STATUSES[status][1])],
    );
    // A click on a player's own buttons does not reach the figure.
    for (const player of picture.querySelectorAll("video, audio")) {
      if (player instanceof HTMLElement) player.onfocus = choose;
    }
    if (take) this.#drawPicks(card, take, picture);
    const note = review.decisions.noteOn(take);
    fillIfChanged(caption, [card, note], () => [
      isCell && element("b", { className: "combination" }, combinationOf(review.about, card)),
      ...(take ? captionOf(card, take, note) : []),
    ]);
    return figure;
  }

  /** A button on each picture of a take that has several. @param {Card} card @param {Take} take @param {Element} picture */
  #drawPicks(card, take, picture) {
    const approval = choicesOf(card, take).find((it) => it.verdict === "approved");
    for (const [place, [{ number }]] of withPosters(take.files).entries()) {
      const frame = picture.children[place];
      if (!frame || !number) continue;
      const button =
        frame.querySelector("button") ??
        element("button", { type: "button", className: "decides choice pick is-approved" });
      if (!button.isConnected) frame.append(button);
      button.hidden = !approval;
      button.textContent = `Use only picture ${number}`;
      button.ariaPressed = String(take.verdict === "approved" && take.file === number);
      button.onclick = (event) => {
        event.stopPropagation();
        this.#review.select(card.row);
        if (approval) this.#decide(card, approval, number);
      };
    }
  }
}
