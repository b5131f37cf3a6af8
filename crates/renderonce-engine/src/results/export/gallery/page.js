// The page: totals, search, filter, pages, the tray of ticks and the viewer.

// Only one page of cards exists at a time, however many rows there are.
const PAGE_SIZE = 60;

const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

const { about, rows: lists } = JSON.parse($("data").textContent);
$("data").remove();
const rows = lists.splice(0).map(([id, title, status, take, cost, isRefunded, error, media]) => {
  return { id, title, status, take, cost, isRefunded, error, media, words: null };
});
const ticks = new Ticks(about, rows);

let filter = "all";
let matches = rows;
let page = 0;
let viewed = 0;

function showTotals() {
  document.title = `${about.name} · renderonce`;
  $("name").textContent = about.name;
  $("target").textContent = visible(about.target);
  $("sandbox").hidden = !about.sandbox;
  for (const name of ["total", "done", "failed"]) $(name).textContent = count(about.counts[name]);
  $("spent").textContent = dollars(about.spent);

  const choice = (value, name, number) =>
    element(
      "label",
      { id: `filter-${value}` },
      element("input", { type: "radio", name: "status", value, onchange: () => search(value) }),
      `${name} `,
      element("b", {}, count(number)),
    );
  $("filters").append(choice("all", "All", rows.length));
  for (const [status, [name]] of STATUSES) {
    if (about.counts[status] === 0) continue;
    $("filters").append(choice(status, name, about.counts[status]));
    const share = element("span", { className: `is-${status}` });
    share.style.flexGrow = about.counts[status];
    $("progress").append(share);
  }
  $("filters").append(choice("ticked", "Ticked", 0));
}

function search(status = filter, wantedPage = 0) {
  filter = status;
  const words = folded($("search").value).split(/\s+/).filter(Boolean);
  const wordsOf = (row) => (row.words ??= folded(`${row.id} ${row.title} ${row.error ?? ""}`));
  matches = (filter === "ticked" ? ticks.rows() : rows).filter(
    (row) =>
      (!STATUSES.has(filter) || row.status === filter) &&
      words.every((word) => wordsOf(row).includes(word)),
  );
  // Ticking a whole campaign is `redo --all`, and too dear to be one slip of the mouse away.
  const tickable = filter === "ticked" ? 0 : matches.filter(canTick).length;
  $("tick-all").hidden = tickable < 2 || (words.length === 0 && filter !== "failed");
  $("tick-all").textContent = `Tick these ${count(tickable)}`;
  showPage(wantedPage);
}

function showPage(wanted) {
  const pages = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  page = Math.min(Math.max(Math.trunc(wanted) || 0, 0), pages - 1);
  const first = page * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  $("grid").replaceChildren(...shown.map((row, place) => cardOf(row, () => view(first + place))));

  const all = `${count(matches.length)} ${matches.length === 1 ? "row" : "rows"}`;
  const range = pages > 1 ? `${count(first + 1)}–${count(first + shown.length)} of ` : "";
  $("shown").textContent = matches.length > 0 ? range + all : "No row matches";
  $("pager").hidden = pages === 1;
  $("previous").disabled = page === 0;
  $("next").disabled = page === pages - 1;
  Object.assign($("page"), { max: pages, value: page + 1 });
  $("pages").textContent = count(pages);

  // `run` writes the page anew, and a reload should come back to the same place.
  const place = new URLSearchParams({ search: $("search").value, status: filter, page: page + 1 });
  try {
    history.replaceState(null, "", `#${place}`);
  } catch {
    // Safari allows only so many of these a minute.
  }
}

function turnTo(wanted) {
  showPage(wanted);
  $("shown").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function cardOf(row, onOpen) {
  const onTick = (isTicked) => tick([row], isTicked);
  return Object.assign(card(row, { isTicked: ticks.has(row), onTick, onOpen }), { row });
}

function tick(chosen, isTicked) {
  ticks.set(chosen, isTicked);
  showTicks();
}

function showTicks() {
  for (const box of document.querySelectorAll(".tick input")) {
    box.checked = ticks.has(box.closest(".card").row);
  }
  const ticked = ticks.rows();
  const lines = commands(about, ticked, $("shell").value);
  document.querySelector("#filter-ticked b").textContent = count(ticked.length);
  $("tray").hidden = ticked.length === 0;
  $("ticked").textContent = `${count(ticked.length)} ticked`;
  $("advice").textContent = "This marks them. The next run renders and pays.";
  Object.assign($("command"), { value: lines.join("\n"), rows: lines.length || 1 });
}

async function copy() {
  let isCopied = true;
  try {
    await navigator.clipboard.writeText($("command").value);
  } catch {
    // Over plain http there is no `navigator.clipboard`.
    $("command").select();
    isCopied = document.execCommand("copy");
  }
  $("advice").textContent = isCopied
    ? "Copied. Paste it where you ran renderonce."
    : "The browser refused. Copy the selected text yourself.";
}

function view(place) {
  if (place < 0 || place >= matches.length) return;
  viewed = place;
  const hadFocus = $("viewed").contains(document.activeElement);
  $("viewed").replaceChildren(cardOf(matches[place], null));
  $("place").textContent = `${count(place + 1)} of ${count(matches.length)}`;
  if (hadFocus) $("close").focus();
  if ($("viewer").open) return;
  for (const playing of $("grid").querySelectorAll("video, audio")) playing.pause();
  $("viewer").showModal();
}

// Back in the grid, the focus is on the row that was seen last.
function leaveViewer() {
  $("viewed").replaceChildren();
  const itsPage = Math.floor(viewed / PAGE_SIZE);
  if (itsPage !== page) showPage(itsPage);
  $("grid").children[viewed % PAGE_SIZE]?.querySelector("h2 button").focus();
}

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("#search, #page, #command, #shell, video, audio")) return;
  const key = event.key.toLowerCase();
  if (key === "x") {
    const current = $("viewer").open ? $("viewed") : event.target.closest(".card");
    current?.querySelector(".tick input")?.click();
  } else if ($("viewer").open) {
    if (key === "arrowleft") view(viewed - 1);
    if (key === "arrowright") view(viewed + 1);
  } else if (key === "/") {
    event.preventDefault();
    $("search").select();
  }
}

function restorePlace() {
  const place = new URLSearchParams(location.hash.slice(1));
  const choices = [...$("filters").querySelectorAll("input")];
  const choice = choices.find(({ value }) => value === place.get("status")) ?? choices[0];
  choice.checked = true;
  $("search").value = place.get("search") ?? "";
  search(choice.value, place.get("page") - 1);
}

$("search").oninput = () => search();
$("tick-all").onclick = () => tick(matches.filter(canTick), true);
$("previous").onclick = () => turnTo(page - 1);
$("next").onclick = () => turnTo(page + 1);
$("page").onchange = () => turnTo($("page").value - 1);
$("shell").value = navigator.platform.startsWith("Win") ? "powershell" : "sh";
$("shell").onchange = showTicks;
$("copy").onclick = copy;
$("clear").onclick = () => {
  tick(ticks.rows(), false);
  if (filter === "ticked") search();
  $("shown").focus({ preventScroll: true });
};
$("back").onclick = () => view(viewed - 1);
$("forward").onclick = () => view(viewed + 1);
$("close").onclick = () => $("viewer").close();
$("viewer").onclick = (event) => {
  if (event.target === $("viewer")) $("viewer").close();
};
$("viewer").onclose = leaveViewer;
addEventListener("keydown", press);
addEventListener("hashchange", restorePlace);
// Another tab of this page has changed the ticks.
addEventListener("storage", () => {
  ticks.load();
  showTicks();
});

showTotals();
restorePlace();
showTicks();
