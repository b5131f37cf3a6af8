// One row as a card, in the grid or enlarged.

// Each status with its name, and what stands in the place of a render.
const STATUSES = new Map([
  ["done", ["Done", "The render has no files"]],
  ["failed", ["Failed", "No render"]],
  ["running", ["Running", "Being rendered"]],
  ["in_doubt", ["In doubt", "See renderonce status"]],
  ["changed", ["Changed", "The next run renders it"]],
  ["again", ["Again", "The next run renders it"]],
  ["new", ["New", "Not rendered yet"]],
  ["invalid", ["Invalid", "The row has no item"]],
]);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Control characters would be unseen, and overrides would reverse their neighbours.
function visible(text) {
  return text
    .replace(/[\0-\b\v\f\x0e-\x1f]/g, (c) => String.fromCharCode(0x2400 + c.charCodeAt(0)))
    .replace(/[\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

function dollars(amount) {
  return `$${amount.replace(/\B(?=(\d{3})+\.)/g, ",")}`;
}

const note = (text) => element("span", { className: "note" }, text);

function link(href, text) {
  return element("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);
}

function player(row, { kind, href }, poster) {
  const label = visible(row.title || row.id);
  const made =
    kind === "video" || kind === "audio"
      ? element(kind, {
          controls: true,
          playsInline: true,
          // With a poster there is something to see before anything is read.
          preload: poster ? "none" : "metadata",
          ariaLabel: label,
          ...(poster && { poster: poster.href }),
        })
      : element("img", { loading: "lazy", decoding: "async", alt: label });
  made.addEventListener("error", () => {
    const outside = note(kind === "video" ? "It cannot be played here" : "It cannot be shown here");
    const holder = made.closest(".render");
    holder?.replaceChildren(outside, link(href, "Open the file"));
  });
  made.src = href;
  return made;
}

function render(row, file, poster, onOpen) {
  const holder = element("div", { className: "render" });
  if (!file) {
    holder.append(note(STATUSES.get(row.status)[1]));
  } else if (!file.isLocal) {
    const words = "Not downloaded";
    holder.append(file.href ? link(file.href, `${words}: open it online`) : note(words));
  } else if (file.kind === "file") {
    holder.append(link(file.href, "Open the file"));
  } else {
    const shown = player(row, file, poster);
    // A picture opens as the title does, which is the way there by keyboard.
    if (shown.localName === "img") shown.onclick = onOpen;
    holder.append(shown);
  }
  return holder;
}

// With `onOpen` the card shows its first render. Without, it is the enlarged one, and shows all.
function card(row, { isTicked, onTick, onOpen }) {
  const all = row.media.map(([kind, href, isLocal]) => ({ kind, href, isLocal }));
  const posters = all.filter((file) => file.kind === "poster");
  const files = all.length > posters.length ? all.filter((file) => file.kind !== "poster") : all;
  const renders = (onOpen || files.length === 0 ? [files[0]] : files).map((file, place) =>
    render(row, file, posters[place]?.isLocal ? posters[place] : null, onOpen),
  );
  const more = files.length - renders.length;

  const [id, title] = [visible(row.id), visible(row.title)];
  const verb = canTick(row) && (row.status === "done" ? "Redo" : "Retry");
  const box = element("input", {
    type: "checkbox",
    checked: isTicked,
    ariaLabel: `${verb} ${id}`,
    onchange: () => onTick(box.checked),
  });
  const heading = element("span", {}, title || id || "(no id)");
  const cost = row.isRefunded ? "refunded" : row.cost && dollars(row.cost);
  return element(
    "li",
    { className: "card" },
    element(
      "div",
      { className: "renders" },
      ...renders,
      more > 0 && element("span", { className: "more" }, `+${more}`),
    ),
    element(
      "h2",
      { dir: "auto", title },
      onOpen ? element("button", { type: "button", onclick: onOpen }, heading) : heading,
    ),
    element(
      "p",
      { className: "facts" },
      element("bdi", { className: "id", title: id }, id),
      cost && element("span", { className: "cost" }, cost),
    ),
    row.error && element("p", { className: "error", dir: "auto" }, visible(row.error)),
    element(
      "p",
      { className: "verdict" },
      element("span", { className: `status is-${row.status}` }, STATUSES.get(row.status)[0]),
      verb && element("label", { className: "tick" }, box, verb),
    ),
  );
}

