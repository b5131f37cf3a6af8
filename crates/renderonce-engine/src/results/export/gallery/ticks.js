// Which renders are ticked. A tick belongs to one take, so it is gone once that is replaced:
// left on the row, it would ask to pay for the good render again.

const canTick = (row) => VERBS.has(row.status);

class Ticks {
  #name;
  #rows;
  #takes = new Map();

  constructor(about, rows) {
    this.#name = JSON.stringify(["renderonce", location.pathname, about.name, about.target]);
    this.#rows = rows;
    this.load();
  }

  has(row) {
    return canTick(row) && this.#takes.get(row.id) === row.take;
  }

  rows() {
    return this.#takes.size > 0 ? this.#rows.filter((row) => this.has(row)) : [];
  }

  set(rows, isTicked) {
    for (const row of rows) {
      if (isTicked) this.#takes.set(row.id, row.take);
      else this.#takes.delete(row.id);
    }
    try {
      const takes = this.rows().map((row) => [row.id, row.take]);
      localStorage.setItem(this.#name, JSON.stringify(takes));
    } catch {
      // Storage is off or full. The ticks last until the page is closed.
    }
  }

  load() {
    try {
      this.#takes = new Map(JSON.parse(localStorage.getItem(this.#name)));
    } catch {
      // Likewise.
    }
  }
}

