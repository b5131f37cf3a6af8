"""Runs campaigns on the sandbox, and reviews them in headless Chromium.

    pip install -r checks/requirements.txt
    python checks/gallery.py target/debug/renderonce

It needs `chromium` on the PATH. Every page is opened from the disk. A request for
anything else is stopped and fails the check, and so does an error in the console.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Error, Locator, Page, Route, sync_playwright
from playwright.sync_api import expect as soon

from sdk import API_KEY, CheckError, expect, serve

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
TIMEOUT_SECONDS = 300
PAGE_SIZE = 60
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CAMPAIGN = """name = "review"
catalog = {{ path = "catalog.csv", id = "sku" }}
target.format = "acme/promo"
item.input.title = "{{{{ title }}}}"
results.download = {download}
"""
VIDEO_CAMPAIGN = """name = "review"
catalog = { path = "catalog.csv", id = "sku" }
target = { model = "seedance-2", router = "video" }
item = { prompt = "{{ title }}", aspect_ratio = "9:16" }
"""
# Ids and titles. Were the shell to obey an id, it would make the file `ran`.
AWKWARD = {
    "../x": "=1+1",
    "CON": "</script><script>document.title = 'ran'</script>",
    "-x": "<!--<script>",
    "a'; touch ran; '": "<img src=x onerror=\"document.title = 'ran'\">",
    "$(touch ran) `touch ran` \"\\'!*": "{{data}} &amp; {{script}}",
    "two\nlines \x1b[201~\x9b\u202e": "\x1b[31mred",
    "__proto__": "Crème 🎁",
    "50% #1?": "<b>bold</b>",
}


@dataclass
class Review:
    """An empty folder, a served sandbox, and a browser that has seen nothing yet."""

    binary: Path
    folder: Path
    service: str
    page: Page

    def shell(self, command: str, status: int = 0) -> str:
        environment = {
            "PATH": f"{self.binary.parent}{os.pathsep}{os.environ['PATH']}",
            "SUME_API_BASE_URL": self.service,
            "SUME_API_KEY": API_KEY,
        }
        done = subprocess.run(
            ["sh", "-ec", command],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        expect(f"the status of {command!r} ({done.stderr})", done.returncode, status)
        return done.stdout

    def campaign(
        self, rows: Iterable[tuple[str, str]], place: str = ".", download: bool = True
    ) -> None:
        folder = self.folder / place
        folder.mkdir(exist_ok=True)
        settings = CAMPAIGN.format(download=json.dumps(download))
        (folder / "renderonce.toml").write_text(settings)
        with (folder / "catalog.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("sku", "title"), *rows])

    def owed(self, flags: str) -> list[str]:
        """The ids that are marked for another take, which must be all that is planned."""
        plan = json.loads(self.shell(f"renderonce plan --json {flags}"))
        self.shell(f"renderonce export rows.jsonl {flags}")
        rows = map(json.loads, (self.folder / "rows.jsonl").read_bytes().splitlines())
        ids = [row["id"] for row in rows if row["status"] == "again"]
        expect("the renders planned", plan["renders"], len(ids))
        return ids

    def open(self, path: str) -> None:
        self.page.goto((self.folder / path).as_uri())

    @property
    def cards(self) -> Locator:
        return self.page.locator("#grid .card")

    def expect_ids(self, *ids: str) -> None:
        soon(self.cards.locator(".id")).to_have_text(list(ids))

    def expect_pictures(self, count: int) -> None:
        widths = self.cards.locator("img").evaluate_all(
            """pictures => Promise.all(pictures.map(picture => {
                picture.loading = "eager";
                return picture.decode().then(() => picture.naturalWidth, () => 0);
            }))"""
        )
        expect("the pictures that load", sum(map(bool, widths)), count)

    def copy(self) -> str:
        self.page.get_by_role("button", name="Copy command").click()
        soon(self.page.locator("#advice")).to_contain_text("Copied")
        return str(self.page.evaluate("navigator.clipboard.readText()"))


def example_is_searched_ticked_and_redone(review: Review) -> None:
    page = review.page
    for name in ("renderonce.toml", "catalog.csv"):
        shutil.copy(EXAMPLES / "black-friday" / name, review.folder)
    review.shell("renderonce run --sandbox")
    review.open("out/sandbox/gallery.html")
    soon(page.locator("dd")).to_have_text(["230", "230", "0", "$92.00"])
    soon(review.cards.first).to_contain_text("Gooseneck Kettle, Steel")
    soon(review.cards.first.locator(".cost")).to_have_text("$0.40")
    review.expect_pictures(PAGE_SIZE)

    page.get_by_label("Redo S001").check()
    page.get_by_role("searchbox").fill("BRULEE creme")
    review.expect_ids("S020", "S021")
    page.get_by_label("Redo S021").check()
    page.reload()
    review.expect_ids("S020", "S021")
    page.get_by_role("searchbox").fill("")
    page.get_by_role("radio", name="Ticked 2").check()
    review.expect_ids("S001", "S021")

    command = review.copy()
    expect("the command", command, "renderonce redo --sandbox -- S001 S021")
    review.shell(command)
    expect("the rows owed", review.owed("--sandbox"), ["S001", "S021"])

    # The ticks were on the old renders, and must not ask to pay for the new ones.
    review.shell("renderonce run --sandbox")
    page.reload()
    soon(page.locator("#spent")).to_have_text("$92.80")
    soon(page.get_by_role("radio", name="Ticked 0")).to_be_checked()
    soon(page.locator("#tray")).to_be_hidden()


def keyboard_alone_is_enough(review: Review) -> None:
    page = review.page
    review.campaign([("A", "Red mug"), ("B", "Lamp"), ("C", "Blue mug")])
    review.shell("renderonce run --sandbox")
    review.open("out/sandbox/gallery.html")
    for key in ("/", "m", "u", "g", "Tab", "Tab", "Tab", "Enter", "ArrowRight", "x"):
        page.keyboard.press(key)
    soon(page.get_by_role("dialog").get_by_role("heading")).to_have_text("Blue mug")
    page.keyboard.press("Escape")
    soon(page.get_by_role("button", name="Blue mug")).to_be_focused()
    for key in ("Shift+Tab", "Space"):
        page.keyboard.press(key)
    soon(page.locator("#command")).to_have_value("renderonce redo --sandbox -- A C")


def awkward_text_stays_text(review: Review) -> None:
    page = review.page
    review.campaign(AWKWARD.items(), place="it's 50% #1")
    flags = '--sandbox -c "it\'s 50% #1"'
    review.shell(f"renderonce run {flags}")
    review.shell(f"renderonce export team/pages/review.html {flags}")
    review.open("team/pages/review.html")
    review.expect_pictures(len(AWKWARD))
    titles = [title.replace("\x1b", "␛") for title in AWKWARD.values()]
    expect("the titles", review.cards.locator("h2").all_text_contents(), titles)
    expect("the page's title", page.title(), "review · renderonce")

    for box in review.cards.get_by_role("checkbox").all():
        box.check()
    command = review.copy()
    unprintable = {c for c in command if not c.isprintable()}
    expect("what a terminal would act on", unprintable, {"\n"})
    review.shell(command)
    expect("the rows owed", review.owed(flags), list(AWKWARD))
    expect("the files made by an id", list(review.folder.rglob("ran")), [])


def failed_rows_are_filtered_and_retried(review: Review) -> None:
    page = review.page
    review.campaign([("A", "Mug"), ("B", "Cracked"), ("C", "Cracked too"), ("D", "Jug")])
    review.shell("renderonce run --yes --limit 3", 5)
    review.open("out/gallery.html")
    soon(page.locator("dd")).to_have_text(["4", "1", "2", "$0.40"])
    page.get_by_label("Redo A").check()
    page.get_by_role("radio", name="New 1").check()
    review.expect_ids("D")
    soon(review.cards.get_by_role("checkbox")).to_have_count(0)
    page.get_by_role("radio", name="Failed 2").check()
    review.expect_ids("B", "C")
    soon(review.cards.locator(".cost")).to_have_text(["refunded"] * 2)
    soon(review.cards.locator(".error")).to_have_count(2)
    page.get_by_role("button", name="Tick these 2").click()

    command = review.copy()
    expect("the commands", command, "renderonce redo -- A\nrenderonce retry -- B C")
    review.shell(command)
    (review.folder / "catalog.csv").write_text("sku,title\nA,Mug\nB,Cracked\nC,Cracked too\n")
    expect("the rows owed", review.owed(""), ["A", "B", "C"])


def video_plays_behind_its_poster(review: Review) -> None:
    review.campaign([("A", "Mug")])
    (review.folder / "renderonce.toml").write_text(VIDEO_CAMPAIGN)
    review.shell("renderonce run --sandbox && renderonce export rows.jsonl --sandbox")
    _, poster = json.loads((review.folder / "rows.jsonl").read_bytes())["files"]
    review.open("out/sandbox/gallery.html")
    video = review.cards.locator("video[controls]")
    soon(video).to_have_js_property("poster", (review.folder / poster).as_uri())
    video.evaluate("video => video.play()")
    soon(video).to_have_js_property("ended", True)
    ratio = video.evaluate("video => video.videoWidth / video.videoHeight")
    expect("the ratio of the video that played", ratio, 9 / 16)


def policy_stops_other_scripts(review: Review) -> None:
    review.campaign([("A", "Mug")])
    review.shell("renderonce export page.html --sandbox")
    path = review.folder / "page.html"
    added = b"<script>window.ran = true</script></body>"
    path.write_bytes(path.read_bytes().replace(b"</body>", added))
    # In a page of its own, as the refusal is an error in the console.
    page = review.page.context.new_page()
    page.goto(path.as_uri())
    soon(page.locator(".card")).to_have_count(1)
    expect("what the added script set", page.evaluate("window.ran"), None)


def ten_thousand_rows_need_few_elements(review: Review) -> None:
    page = review.page
    review.campaign(((f"P{n:05}", f"Product {n}") for n in range(10_000)), download=False)
    review.shell("renderonce run --sandbox")
    review.open("out/sandbox/gallery.html")
    soon(page.locator("#done")).to_have_text("10,000")
    link = review.cards.first.get_by_role("link", name="Not downloaded")
    expect("the link's start", str(link.get_attribute("href"))[:17], "http://127.0.0.1:")

    page.get_by_role("button", name="Next", exact=True).click()
    soon(page.locator("#shown")).to_have_text("61–120 of 10,000 rows")
    page.get_by_role("spinbutton").fill("9999")
    page.keyboard.press("Enter")
    soon(review.cards.last).to_contain_text("P09999")
    page.get_by_role("searchbox").fill("p07777")
    review.expect_ids("P07777")
    page.get_by_role("searchbox").fill("product")
    page.get_by_role("button", name="Tick these 10,000").click()
    page.reload()
    soon(page.locator("#ticked")).to_have_text("10,000 ticked")
    elements = page.locator("*").count()
    expect(f"whether {elements} elements are under 2,000", elements < 2_000, True)


def hundred_thousand_rows_open(review: Review) -> None:
    review.campaign((f"P{n:05}", f"Product {n}") for n in range(100_000))
    review.shell("renderonce export page.html --sandbox")
    review.open("page.html")
    soon(review.cards).to_have_count(PAGE_SIZE)
    review.page.get_by_role("searchbox").fill("p99999")
    review.expect_ids("P99999")


CHECKS = (
    example_is_searched_ticked_and_redone,
    keyboard_alone_is_enough,
    awkward_text_stays_text,
    failed_rows_are_filtered_and_retried,
    video_plays_behind_its_poster,
    policy_stops_other_scripts,
    ten_thousand_rows_need_few_elements,
    hundred_thousand_rows_open,
)


def watched_page(browser: Browser, troubles: list[str]) -> Page:
    def stop(route: Route) -> None:
        troubles.append(f"a request for {route.request.url}")
        route.abort()

    def note(message: Any) -> None:
        if message.type == "error":
            troubles.append(message.text)

    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    context.route(lambda url: not url.startswith("file:"), stop)
    page = context.new_page()
    page.on("console", note)
    page.on("pageerror", lambda error: troubles.append(error.message))
    return page


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the review page.")
    parser.add_argument("binary", type=Path, help="the renderonce command")
    binary = parser.parse_args().binary.resolve()
    if not binary.is_file():
        parser.error(f"{binary} is not there; build it with `cargo build`")
    chromium = shutil.which("chromium") or parser.error("chromium is not on the PATH")
    soon.set_options(timeout=30_000)
    failures = 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        for check in CHECKS:
            troubles: list[str] = []
            page = watched_page(browser, troubles)
            with (
                tempfile.TemporaryDirectory() as folder,
                serve(binary, "sandbox", "--fail-matching", "Cracked") as service,
            ):
                try:
                    check(Review(binary, Path(folder), service, page))
                except (CheckError, AssertionError, Error) as error:
                    troubles.append(str(error))
                page.context.close()
            failures += bool(troubles)
            verdict = "FAILED" if troubles else "ok    "
            name = check.__name__.replace("_", " ")
            print(f"{verdict} {name}", *troubles, sep="\n       ", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
