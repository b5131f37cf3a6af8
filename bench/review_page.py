"""Times the served review page in headless Chromium, as lines of the benchmark's table.

Usage: review_page.py BINARY SCRATCH_FOLDER
"""

import os
import random
import shutil
import statistics
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from processes import ENVIRONMENT, ROUNDS, measure, sandbox
from shops import replace, shop

BINARY = Path(sys.argv[1]).resolve()
SCRATCH = Path(sys.argv[2]).resolve()
ROWS = int(os.environ.get("BENCH_REVIEW_ROWS", "100000"))
DECISIONS = 50
DECISIONS_A_SECOND = 5
PAGE_SIZE = 60
SIDE_PIXELS = 2048
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
HAS_TEXT = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
HAS_PICTURES = """() => [...document.querySelectorAll("#grid img")].slice(0, 10)
    .filter(picture => picture.complete && picture.naturalWidth).length == 10"""


def renderonce(folder: Path, *words: str) -> None:
    measure([BINARY, *words, "-c", folder], SCRATCH / "last.out")


@contextmanager
def review(folder: Path) -> Iterator[str]:
    command = [str(BINARY), "review", "--quiet", "-c", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as process:
        try:
            assert process.stdout is not None
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def new_page(browser: Browser) -> Page:
    """No row is opened, so the catalog's links to photos are never followed."""
    return browser.new_page(viewport={"width": 1366, "height": 768})


def wait_for(page: Page, selector: str, text: str) -> None:
    page.wait_for_function(HAS_TEXT, arg=[selector, text])


def timed(label: str, act: Callable[[int], None], rest: Callable[[], object] = tuple) -> None:
    """`act` is given the round's number. `rest` comes before each round, and is not timed."""
    seconds = []
    for number in range(ROUNDS):
        rest()
        began = time.perf_counter()
        act(number)
        seconds.append(time.perf_counter() - began)
    figure = f"{statistics.median(seconds):.2f} s, and at most {max(seconds):.2f} s"
    print(f"| `review`: {label} | {figure} |", flush=True)


def steady_decisions(page: Page, label: str) -> None:
    """Saving keeps up if the last decision waits no longer than a single one does."""
    ids = page.locator("#grid .id").all_text_contents()
    page.locator(".card").nth(ROUNDS).focus()
    began = time.perf_counter()
    for number in range(DECISIONS):
        time.sleep(max(began + number / DECISIONS_A_SECOND - time.perf_counter(), 0))
        page.keyboard.press("x")
    pressed = time.perf_counter()
    wait_for(page, "#news", f"Rejected {ids[ROUNDS + DECISIONS - 1]}")
    wait_for(page, "#cost", f"{ROUNDS + DECISIONS} new takes")
    figure = f"{time.perf_counter() - pressed:.2f} s after the last, of {pressed - began:.1f} s"
    deed = f"{DECISIONS} decisions at {DECISIONS_A_SECOND} a second"
    print(f"| `review`: {deed}, {label} | all saved {figure} |", flush=True)


def many_rows(browser: Browser) -> None:
    folder = shop(SCRATCH / "review", ROWS)
    with sandbox(BINARY) as service:
        renderonce(folder, "run", "--yes", "--base-url", service.url)

    def start(_: int) -> None:
        with review(folder):
            pass

    def first_screen(_: int) -> None:
        page.goto("about:blank")
        page.goto(url)
        wait_for(page, "#shown", f"of {ROWS:,} rows")

    def search(number: int) -> None:
        page.fill("#search", f"no. {ROWS - 1 - number}")
        wait_for(page, "#grid .id", f"SKU-{ROWS - 1 - number:07}")

    def reject(number: int) -> None:
        page.keyboard.press("x")
        wait_for(page, "#news", f"Rejected {ids[number]}")

    timed(f"starting the server on {ROWS:,} rendered rows", start)
    for others in ["none", "all"]:
        with review(folder) as url, new_page(browser) as page:
            timed(f"the first screen, with {others} approved", first_screen)
            ids = page.locator("#grid .id").all_text_contents()
            timed(f"a decision, with {others} approved", reject)
            steady_decisions(page, f"with {others} approved")
            timed(f"a search, with {others} approved", search)
        renderonce(folder, "approve", *ids)
        renderonce(folder, "approve", "--all")


def large_png() -> bytes:
    """Faint noise, which packs about as badly as a photograph."""

    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    draw, faint = random.Random(26), bytes(128 + byte % 16 for byte in range(256))
    lines = (b"\0" + draw.randbytes(3 * SIDE_PIXELS).translate(faint) for _ in range(SIDE_PIXELS))
    head = b"IHDR" + struct.pack(">IIBBBBB", SIDE_PIXELS, SIDE_PIXELS, 8, 2, 0, 0, 0)
    chunks = [head, b"IDAT" + zlib.compress(b"".join(lines), 1), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def large_pictures(browser: Browser) -> None:
    folder = shop(SCRATCH / "review", PAGE_SIZE * (ROUNDS + 1))
    # The ledger never learns the renders' sizes, so a larger picture can stand in for each. A copy
    # of the campaign downloads them, which tells their names.
    with sandbox(BINARY, "--sizes", "missing", "--checksums", "missing") as service:
        renderonce(folder, "run", "--yes", "--base-url", service.url)
        copy = shutil.copytree(folder, folder / "copy")
        replace(copy / "renderonce.toml", "download = false", "")
        renderonce(copy, "run", "--base-url", service.url)
    picture = folder / "large.png"
    size = picture.write_bytes(large_png())
    (folder / "out/media").mkdir(exist_ok=True)
    for path in (copy / "out/media").iterdir():
        (folder / "out/media" / path.name).hardlink_to(picture)

    def turn(number: int) -> None:
        page.locator("#next").dispatch_event("click")
        wait_for(page, "#shown", f"{(number + 1) * PAGE_SIZE + 1}–")
        page.wait_for_function(HAS_PICTURES)

    for when, pause_ms in [("at once", 0), ("after 5 s on the last", 5_000)]:
        with review(folder) as url, new_page(browser) as page:
            page.goto(url)
            page.wait_for_function(HAS_PICTURES)
            label = f"the next page of {size / 1e6:.0f} MB pictures, {when}"
            timed(label, turn, partial(page.wait_for_timeout, pause_ms))


if __name__ == "__main__":
    chromium = shutil.which("chromium") or sys.exit("`review` needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        many_rows(browser)
        large_pictures(browser)
