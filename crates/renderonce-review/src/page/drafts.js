// The decisions of a page in a file, every one in turn, until they are imported.
// Each has an entry of its own in the browser's storage, so that no tab can write over another's.

/**
 * `atMs` is when it was made, `pageMs` when its page was written, and `basisMs` when the ledger had
 * last had a decision on the row by then.
 * @typedef {Decision & { atMs: number, pageMs: number, basisMs: number, isSaved: boolean }} Draft
 */

/** @param {Draft} draft */
const keyOf = (draft) => `${draft.atMs} ${draft.take_id} ${draft.id}`;

export class Drafts {
  /** @type {Map<string, Draft>} */
  #drafts = new Map();
  #prefix;
  /** Storage is off or full, so some drafts last only until the page is closed. */
  isFragile = false;

  /** @param {About} about @param {() => void} onChange Called when another tab decides. */
  constructor(about, onChange) {
    this.#prefix = JSON.stringify([about.campaign, about.name, about.target, about.sandbox]);
    try {
      for (const name of Object.keys(localStorage)) this.#load(name, localStorage.getItem(name));
    } catch {
      this.isFragile = true;
    }
    addEventListener("storage", (event) => {
      if (this.#load(event.key ?? "", event.newValue)) onChange();
    });
  }

  /** @param {string} name @param {string | null} text */
  #load(name, text) {
    if (!name.startsWith(this.#prefix)) return false;
    const key = name.slice(this.#prefix.length);
    if (text === null) this.#drafts.delete(key);
    else this.#drafts.set(key, JSON.parse(text));
    return true;
  }

  /** Oldest first. */
  all() {
    return [...this.#drafts.values()].sort((a, b) => a.atMs - b.atMs);
  }

  /** @param {Draft} draft */
  add(draft) {
    this.#set(keyOf(draft), draft);
  }

  /** Replaces each draft by what `change` makes of it. `undefined` removes it. @param {(draft: Draft) => Draft | undefined} change */
  update(change) {
    for (const [key, draft] of [...this.#drafts]) {
      const changed = change(draft);
      if (changed !== draft) this.#set(key, changed);
    }
  }

  /** @param {string} key @param {Draft | undefined} draft */
  #set(key, draft) {
    if (draft) this.#drafts.set(key, draft);
    else this.#drafts.delete(key);
    try {
      if (draft) localStorage.setItem(this.#prefix + key, JSON.stringify(draft));
      else localStorage.removeItem(this.#prefix + key);
    } catch {
      this.isFragile = true;
    }
  }
}
