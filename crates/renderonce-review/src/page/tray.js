// The strip at the foot: what the decisions will cost, whether they are saved, and undo. A page in a
// file also saves its decisions from here.

import { commandFor } from "./command.js";
import { byId, element, fillIfChanged, visible } from "./dom.js";
import { FileSource } from "./file-source.js";
import { costOf, counted, numeral } from "./words.js";

const SKIPPED_NAMED_MAX = 3;

/** @param {FileSource} source */
function saveFile(source) {
  const { about } = source.head;
  // A name that no earlier file has, as a browser would otherwise change it behind the command's back.
  const time = new Date().toISOString().replace(/[-:]|\..*/g, "");
  const download = `decisions-${about.name.replace(/[^\w-]/g, "_")}-${time}.jsonl`;
  const href = URL.createObjectURL(new Blob([source.save()], { type: "application/jsonl" }));
  element("a", { href, download }).click();

  /** @type {HTMLTextAreaElement} */
  const command = byId("command");
  /** @type {HTMLDialogElement} */
  const dialog = byId("saved");
  byId("file-name").textContent = download;
  byId("ledger-gap").hidden = !about.ledger_is_remote;
  command.value = commandFor(about, `review --import ${download}`);
  byId("copy").textContent = "Copy the command";
  byId("copy").onclick = async () => {
    command.select();
    // Over plain http there is no `navigator.clipboard`.
    const copying = navigator.clipboard?.writeText(command.value) ?? Promise.reject();
    byId("copy").textContent = await copying.then(
      () => "Copied",
      () => "Copy the selected text yourself",
    );
  };
  byId("finish").onclick = () => dialog.close();
  dialog.showModal();
}

/** @param {Skipped[]} skipped */
function skippedText(skipped) {
  const named = skipped.slice(0, SKIPPED_NAMED_MAX).map(({ id, reason }) => `${id}: ${reason}`);
  const more = skipped.length - named.length;
  const causes = [...named, ...(more > 0 ? [`and ${numeral(more)} more`] : [])].join("; ");
  return `Your decision on ${counted(skipped.length, "row")} was not applied. ${causes}`;
}

export class Tray {
  /** @type {import("./review.js").Review} */
  #review;
  /** @type {FileSource | null} */
  #file;

  /** @param {import("./review.js").Review} review */
  constructor(review) {
    const file = review.source instanceof FileSource ? review.source : null;
    this.#review = review;
    this.#file = file;
    byId("undo").onclick = () => review.judge.undo();
    byId("again").onclick = () => review.decisions.send();
    byId("discard").onclick = () => review.decisions.dismiss();
    byId("save").onclick = () => {
      if (file) saveFile(file);
      review.draw();
    };
    if (file) {
      const when = new Date(file.head.written_ms);
      const text = when.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
      byId("written").append("Written ", element("time", { dateTime: when.toISOString() }, text));
    }
    addEventListener("beforeunload", (event) => {
      if (review.decisions.unsaved > 0 || this.#isFragile()) event.preventDefault();
    });
  }

  #isFragile() {
    return this.#file?.drafts.isFragile && this.#file.toImport().some((draft) => !draft.isSaved);
  }

  /** @param {Summary | undefined} summary */
  draw(summary) {
    const { decisions, trouble } = this.#review;
    const { failure, unsaved, skipped } = decisions;
    const cost = summary?.asked ? `Asked for: ${costOf(summary.asked, summary.asked_micros)}` : "";
    const rule = this.#file
      ? "Decisions wait here until you save them"
      : "Each decision is saved at once";
    const news = unsaved > 0 ? (failure ? "" : "Saving…") : visible(decisions.news) || rule;
    const alarms = [
      failure &&
        `${counted(unsaved, "decision")} ${unsaved === 1 ? "was" : "were"} not saved: ${failure}`,
      skipped.length > 0 && skippedText(skipped),
      this.#isFragile() &&
        "This browser cannot keep your decisions. Save them before you close the page.",
      trouble,
    ];
    const alarm = alarms.find(Boolean) || "";
    for (const [id, text] of Object.entries({ cost, news, alarm: visible(alarm) })) {
      fillIfChanged(byId(id), text, () => [text]);
    }
    byId("trouble").hidden = alarm === "";
    byId("again").hidden = !failure;
    byId("discard").hidden = !failure && skipped.length === 0;
    byId("discard").textContent = failure ? "Discard" : "OK";
    byId("undo").toggleAttribute("disabled", !decisions.canUndo);

    const drafts = this.#file?.toImport() ?? [];
    const isSaved = drafts.every((draft) => draft.isSaved);
    byId("save").hidden = drafts.length === 0;
    byId("save").classList.toggle("primary", !isSaved);
    byId("save").textContent = isSaved
      ? `Save ${numeral(drafts.length)} again`
      : `Save ${counted(drafts.length, "decision")}`;
  }
}
