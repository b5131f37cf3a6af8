"""What a check works with: a folder, a sandbox, a browser, and the page in one of its two forms."""

import csv
import json
import os
import shlex
import subprocess
import threading
import urllib.request
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, BrowserContext, Locator, Page, Route
from playwright.sync_api import expect as soon

from sdk import API_KEY, expect

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PHOTO = EXAMPLES / "product-photos/photos/mug.png"
PHONE: dict[str, Any] = {
    "viewport": {"width": 320, "height": 568},
    "is_mobile": True,
    "has_touch": True,
}
# Longer than the page takes two clicks for one, or a change for unseen.
GLANCE_MS = 750
TIMEOUT_SECONDS = 600
PAGE_SIZE = 60
FORMAT = 'target.format = "acme/promo"\nitem.input.title = "{{ title }}"\n'
THREE = [("A", "Mug"), ("B", "Lamp"), ("C", "Jug")]


def numbered(count: int) -> list[tuple[str, str]]:
    return [(f"P{number:05}", f"Product {number}") for number in range(count)]


@dataclass
class PhotoHost:
    """A shop's server, which has `photo` under every path."""

    url: str = ""
    photo: Path = PHOTO
    # Each path with its referrer.
    requests: list[tuple[str, str | None]] = field(default_factory=list)


@dataclass
class Desk:
    binary: Path
    folder: Path
    service: str
    browser: Browser
    is_served: bool
    stack: ExitStack
    # What every command of the check is given, such as `-c`.
    flags: str = ""
    # Errors of the page's script, and requests that left this machine. Any fails the check.
    troubles: list[str] = field(default_factory=list)
    page: Page = field(init=False)
    server: subprocess.Popen[str] = field(init=False)

    # The engineer's side

    def shell(self, command: str, status: int = 0, place: str = ".") -> str:
        done = subprocess.run(
            ["sh", "-ec", command],
            cwd=self.folder / place,
            env=self.environment(),
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
        expect(f"the status of {command!r} ({done.stderr})", done.returncode, status)
        return done.stdout

    def environment(self) -> dict[str, str]:
        return {
            "PATH": f"{self.binary.parent}{os.pathsep}{os.environ['PATH']}",
            "SUME_API_BASE_URL": self.service,
            "SUME_API_KEY": API_KEY,
        }

    def call(self, words: str, status: int = 0) -> Any:
        return json.loads(self.shell(f"renderonce {words} --json {self.flags}", status))

    def spawn(self, words: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            [self.binary, *shlex.split(f"{words} {self.flags}")],
            cwd=self.folder,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def campaign(
        self,
        rows: Iterable[Sequence[str]],
        settings: str = FORMAT,
        columns: str = "sku title",
        place: str = ".",
    ) -> None:
        folder = self.folder / place
        folder.mkdir(exist_ok=True)
        (folder / "renderonce.toml").write_text(
            f'name = "review"\ncatalog = {{ path = "catalog.csv", id = "sku" }}\n{settings}'
        )
        with (folder / "catalog.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns.split(), *rows])

    def sandbox(self, route: str, **body: object) -> Any:
        data = json.dumps(body).encode() if body else None
        with urllib.request.urlopen(f"{self.service}/sandbox/{route}", data) as reply:
            return json.load(reply)

    def photo_host(self) -> PhotoHost:
        host = PhotoHost()

        class Photos(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                host.requests.append((self.path, self.headers["Referer"]))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(host.photo.read_bytes())

            def log_message(self, *_: object) -> None:
                pass

        server = self.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Photos))
        threading.Thread(target=server.serve_forever).start()
        self.stack.callback(server.shutdown)
        host.url = f"http://127.0.0.1:{server.server_port}"
        return host

    def pay(self, more: str = "", status: int = 0) -> int:
        """Runs, and gives how many renders the sandbox's bill grew by."""
        before = self.sandbox("bill")["renders"]
        self.call(f"run --yes {more}", status)
        return int(self.sandbox("bill")["renders"] - before)

    def column(self, member: str) -> list[Any]:
        """One member of each row of an export."""
        self.call("export rows.jsonl")
        lines = (self.folder / "rows.jsonl").read_bytes().splitlines()
        return [json.loads(line)[member] for line in lines]

    # The reviewer's side

    def new_browser(self, **options: Any) -> BrowserContext:
        """One that has seen nothing yet, and reaches only what the check has started."""

        def stop(route: Route) -> None:
            self.troubles.append(f"a request for {route.request.url}")
            route.abort()

        def note(message: Any) -> None:
            # A server that has gone is for the page to report.
            if message.type == "error" and "Failed to load resource" not in message.text:
                self.troubles.append(message.text)

        permissions = ["clipboard-read", "clipboard-write"]
        context = self.browser.new_context(permissions=permissions, **options)
        self.stack.callback(context.close)
        context.route(lambda url: not url.startswith(("file:", "http://127.0.0.1:")), stop)
        context.on("console", note)
        context.on("weberror", lambda error: self.troubles.append(error.error.message))
        return context

    def open(self, file: str = "out/gallery.html", **options: Any) -> Page:
        """Opens the served page, or else `file`. `options` describe the device."""
        if self.is_served:
            self.server = self.spawn("review")
            url = self.server.stdout.readline().strip() if self.server.stdout else ""
        else:
            url = (self.folder / file).as_uri()
        self.page = self.new_browser(**options).new_page()
        self.page.goto(url)
        soon(self.cards.first).to_be_visible()
        return self.page

    def another_tab(self) -> Page:
        tab = self.page.context.new_page()
        tab.goto(self.page.url.partition("#")[0])
        soon(tab.locator(".card").first).to_be_visible()
        return tab

    def another_reviewer(self, name: str) -> Page:
        page = self.new_browser().new_page()
        page.goto(self.page.url.partition("#")[0])
        page.get_by_label("Who is deciding?").fill(name)
        page.keyboard.press("Enter")
        page.locator(".card").first.focus()
        return page

    def glance(self) -> None:
        self.page.wait_for_timeout(GLANCE_MS)

    def catch_up(self) -> None:
        """A file is opened again after a run. A served page must need nothing."""
        if not self.is_served:
            self.page.reload()

    def stop_news(self) -> None:
        """Keeps a served page as it is until the next decision, as a hidden one asks for none."""
        self.page.evaluate("Object.defineProperty(document, 'hidden', {value: true})")

    def commit(self) -> None:
        """Gets the decisions into the ledger, in the way that the page says."""
        soon(self.page.locator("#news")).not_to_have_text("Saving…")
        soon(self.page.locator("#trouble")).to_be_hidden()
        if self.is_served:
            return
        with self.page.expect_download() as download:
            self.page.locator("#save").click()
        download.value.save_as(self.folder / "downloads" / download.value.suggested_filename)
        self.page.get_by_role("button", name="Copy the command").click()
        soon(self.page.locator("#copy")).to_have_text("Copied")
        command = self.page.evaluate("navigator.clipboard.readText()")
        expect("whether a terminal would act on the command", command.isprintable(), True)
        self.page.locator("#finish").click()
        self.shell(command, place="downloads")

    @property
    def cards(self) -> Locator:
        return self.page.locator("#grid .card")

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)

    def choose(self, place: int, label: str) -> None:
        self.cards.nth(place).get_by_role("button", name=label).click()

    def show(self, name: str) -> None:
        """Picks a filter by its name and its count."""
        self.page.get_by_role("radio", name=name, exact=True).check()

    def expect_ids(self, *ids: str) -> None:
        soon(self.page.locator("#grid .id")).to_have_text(list(ids))

    def expect_states(self, *states: str) -> None:
        soon(self.cards.locator(".state")).to_have_text(list(states))

    def expect_opened(self, title: str) -> None:
        soon(self.page.locator("#heading h2")).to_have_text(title)
        soon(self.page.locator("#viewer")).to_be_visible()


def expect_loaded(pictures: Locator, count: int) -> None:
    soon(pictures).to_have_count(count)
    for picture in pictures.all():
        picture.scroll_into_view_if_needed()
        soon(picture).not_to_have_js_property("naturalWidth", 0)


Check = Callable[[Desk], None]
# Each check, and whether its page is served.
CHECKS: list[tuple[Check, bool]] = []


def served(check: Check) -> Check:
    CHECKS.append((check, True))
    return check


def as_file(check: Check) -> Check:
    CHECKS.append((check, False))
    return check


def both_ways(check: Check) -> Check:
    return as_file(served(check))
