// An opened row: its source photos and its takes side by side, and its whole item.

import { arrange, byId, element, fillIfChanged, link, paragraph, visible } from "./dom.js";
import { choiceButtons, combinationOf, stateLabel } from "./grid.js";
import { emptyFrame, frameOf, withPosters } from "./media.js";
import { choicesOf, membersOf, sourcesOf, subjectOf } from "./rows.js";
import { costOf, dollars, numeral, STATUSES, sharing } from "./words.js";

const SWIPE_PIXELS_MIN = 60;

/** @param {Card} card @param {unknown} value */
function valueText(card, value) {
  if (value === null || value === undefined) return "(none)";
  const upload = card.uploads?.find((it) => it.sha256 === value);
  return visible(upload?.name ?? (typeof value === "string" ? value : JSON.stringify(value)));
}

/**
 * One text with the words that differ marked, as an edit is hard to find in a long prompt.
 * @param {string} before @param {string} after
 */
function edited(before, after) {
  const [old, now] = [before.split(/(?<=\s)/), after.split(/(?<=\s)/)];
  let [start, end] = ["", ""];
  while (old.length > 0 && old[0] === now[0]) {
    start += old.shift();
    now.shift();
  }
  while (old.length > 0 && old.at(-1) === now.at(-1)) {
    end = old.pop() + end;
    now.pop();
  }
  const gap = /\S$/.test(old.join("")) && " ";
  return [start, element("del", {}, old.join("")), gap, element("ins", {}, now.join("")), end];
}

/** @param {Card} card */
function detailsOf(card) {
  const changes = (card.changes ?? []).flatMap((change) => [
    element("dt", {}, visible(change.member)),
    element(
      "dd",
      { dir: "auto" },
      ...edited(valueText(card, change.old), valueText(card, change.new)),
    ),
  ]);
  const members = membersOf(card.item).flatMap(([path, value]) => [
    element("dt", {}, visible(path)),
    element("dd", { dir: "auto" }, valueText(card, value)),
  ]);
  const advice = "The row was edited after this render. Keep it, or the next run makes a new one.";
  return [
    card.error && paragraph("error", card.error),
    card.shares && paragraph("notice", `${sharing(card.shares)}. A decision holds for them all.`),
    card.status === "changed" && paragraph("notice", advice),
    changes.length > 0 && element("h3", {}, "What changed"),
    changes.length > 0 && element("dl", {}, ...changes),
    members.length > 0 && element("h3", {}, "What is sent"),
    members.length > 0 && element("dl", {}, ...members),
  ];
}

/** @param {Card} card @param {Take} take @param {string | null} note */
function captionOf(card, take, note) {
  const isGood = take.status === "done";
  const verdict = take.verdict === "approved" ? "Approved" : take.verdict && "Rejected";
  const state = note ?? (isGood ? verdict : STATUSES[take.status][0]);
  const tone = note ? "new" : isGood ? take.verdict : take.status;
  const facts = [
    card.takes.length > 1 && take === subjectOf(card) && card.status === "done" && "in use",
    take.is_of_other_item && "before an edit",
    isGood && take.cost && dollars(take.cost),
  ];
  const href = withPosters(take.files)[0]?.[0].href;
  return [
    element("b", {}, `Take ${card.takes.indexOf(take) + 1}`),
    state && element("span", { className: `state is-${tone}` }, state),
    element("span", { className: "note" }, facts.filter(Boolean).join(" · ")),
    href && link(href, "Full size"),
    take.reason && paragraph("reason", take.reason),
  ];
}

export class Viewer {
  /** The row that is drawn. @type {string | undefined} */
  #id;
  /** The take that a decision is for. A newer one never takes its place. @type {string | undefined} */
  #chosenId;
  /** By take id, or by a source photo's link. @type {Map<string, HTMLElement>} */
  #figures = new Map();
  #review;
  /** @type {HTMLInputElement} */
  #reason = byId("reason");

  /** @param {import("./review.js").Review} review */
  constructor(review) {
    this.#review = review;
    byId("back").onclick = () => review.move(-1);
    byId("forward").onclick = () => review.move(1);
    byId("close").onclick = () => review.close();
    this.#reason.onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) this.decide("rejected");
    };
    /** @type {Touch | undefined} */
    let start;
    byId("stage").ontouchstart = ({ touches, target }) => {
      // A player has a slider of its own, and a zoomed page is being panned.
      const isFree = !(target instanceof HTMLMediaElement) && (visualViewport?.scale ?? 1) < 1.1;
      start = touches.length === 1 && isFree ? touches[0] : undefined;
    };
    byId("stage").ontouchend = ({ changedTouches: [end] }) => {
      if (!start || !end) return;
      const [across, down] = [end.clientX - start.clientX, end.clientY - start.clientY];
      const isSwipe = Math.abs(across) > Math.max(SWIPE_PIXELS_MIN, 2 * Math.abs(down));
      if (isSwipe) review.move(across < 0 ? 1 : -1);
    };
  }

  get #chosen() {
    return this.#review.current?.takes.find((take) => take.id === this.#chosenId);
  }

  /** @returns {HTMLMediaElement | null | undefined} */
  get player() {
    return this.#figures.get(this.#chosenId ?? "")?.querySelector("video, audio");
  }

  /** @param {number} place */
  choose(place) {
    const take = this.#review.current?.takes[place];
    if (!take || take.id === this.#chosenId) return;
    this.#chosenId = take.id;
    this.#reason.value = take.reason ?? "";
    this.draw();
    this.#figures.get(take.id)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** @param {1 | -1} direction */
  chooseNext(direction) {
    const takes = this.#review.current?.takes ?? [];
    this.choose(takes.findIndex((take) => take.id === this.#chosenId) + direction);
  }

  /** Decides on the chosen take, and goes on to the next row. @param {Verdict | null} verdict */
  decide(verdict) {
    const reason = verdict === "rejected" ? this.#reason.value.trim() : "";
    byId("viewer").focus();
    const isMade = this.#review.decide(this.#chosen, verdict, reason || null);
    if (isMade && verdict) this.#review.move(1);
  }

  draw() {
    const review = this.#review;
    const card = review.place.isOpen ? review.current : undefined;
    // A row that was opened before its first take has none chosen.
    if (card?.id !== this.#id || (card?.takes.length && !this.#chosen)) {
      // A new take is what there is to judge, even where an older one is approved.
      const newest = card?.has_new_take && card.takes.findLast((it) => it.status === "done");
      const take = newest || (card && (subjectOf(card) ?? card.takes.at(-1)));
      [this.#id, this.#chosenId] = [card?.id, take?.id];
      this.#reason.value = take?.reason ?? "";
      this.#figures.clear();
      byId("inside").scrollTop = 0;
    }
    this.#drawStage(card);
    if (!card) return;
    const { at } = review.place;
    byId("position").textContent = `${numeral(at + 1)} of ${numeral(review.rows.length)}`;
    const state = stateLabel(review, card);
    fillIfChanged(byId("heading"), [card.id, card.title, state.textContent], () => [
      element("h2", { dir: "auto" }, visible(card.title || card.id)),
      element("bdi", { className: "id" }, visible(card.product ?? card.id)),
      element("span", { className: "note" }, visible(combinationOf(review, card))),
      state,
    ]);
    fillIfChanged(byId("details"), card, () => detailsOf(card));
    this.#drawChoices(card);
  }

  /** @param {Card} card */
  #drawChoices(card) {
    const take = this.#chosen;
    const hadFocus = byId("choices").contains(document.activeElement);
    fillIfChanged(byId("choices"), [card, take?.id], () =>
      choiceButtons(card, take, (verdict) => this.decide(verdict)),
    );
    if (hadFocus && document.activeElement === document.body) byId("viewer").focus();
    const choices = choicesOf(card, take);
    this.#reason.hidden = !choices.some(({ label }) => label === "Reject");
    const canSpend = choices.some(({ verdict, isMade }) => verdict === "rejected" && !isMade);
    const spends = canSpend && (take === subjectOf(card) || take?.status !== "done");
    byId("price").textContent =
      spends && ["done", "failed"].includes(card.status)
        ? `${take?.status === "done" ? "Rejecting" : "Retrying"} asks for ${costOf(1, card.price ?? null)}`
        : "";
  }

  /** @param {string} key @param {string} className */
  #figure(key, className) {
    const parts = [element("div", { className: "picture" }), element("figcaption", {})];
    const figure = this.#figures.get(key) ?? element("figure", { className }, ...parts);
    this.#figures.set(key, figure);
    const [picture = figure, caption = figure] = figure.children;
    return { figure, picture, caption };
  }

  /** @param {Card | undefined} card */
  #drawStage(card) {
    if (!card) return arrange(byId("stage"), []);
    const sources = sourcesOf(card).map((file) => {
      const { figure, picture, caption } = this.#figure(file.href ?? "", "source");
      fillIfChanged(picture, file, () => [frameOf(file, undefined, "Source photo", true)]);
      fillIfChanged(caption, file, () => [
        element("b", {}, "Source"),
        file.href && link(file.href, "Full size"),
      ]);
      return figure;
    });
    const takes = card.takes.map((take, place) => {
      const { figure, picture, caption } = this.#figure(take.id, "take");
      const [label, note] = [`Take ${place + 1}`, this.#review.decisions.noteOn(take)];
      figure.ariaCurrent = String(take.id === this.#chosenId);
      figure.onclick = () => this.choose(place);
      fillIfChanged(picture, [take.files, take.status], () =>
        take.files.length > 0
          ? withPosters(take.files).map((files) => frameOf(...files, label, true))
          : [emptyFrame(take.error ?? STATUSES[take.status][1])],
      );
      fillIfChanged(caption, [card, note], () => captionOf(card, take, note));
      return figure;
    });
    if (takes.length === 0) {
      const { figure, picture } = this.#figure("none", "take");
      fillIfChanged(picture, card.status, () => [emptyFrame(STATUSES[card.status][1])]);
      takes.push(figure);
    }
    arrange(byId("stage"), [...sources, ...takes]);
  }
}
