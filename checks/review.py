"""Runs campaigns on the sandbox, and reviews them in headless Chromium: served, and as a file.

    pip install -r checks/requirements.txt
    python checks/review.py target/debug/renderonce [WORD...]

It needs `chromium` on the PATH. Words pick the checks whose names hold one of them.
"""

import argparse
import shutil
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import Browser, Error, sync_playwright
from playwright.sync_api import expect as soon

# These add their checks to CHECKS.
from reviews import comparing, deciding, finding, hurrying, looking  # noqa: F401
from reviews.desk import CHECKS, Check, Desk
from sdk import CheckError, serve

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def troubles_of(check: Check, is_served: bool, binary: Path, browser: Browser) -> list[str]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        service = stack.enter_context(serve(binary, "sandbox", "--quiet"))
        desk = Desk(binary, folder, service, browser, is_served, stack)
        try:
            check(desk)
        except (CheckError, AssertionError, Error) as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next(frame.lineno for frame in frames if frame.name == check.__name__)
            desk.troubles.append(f"line {line}: {error}")
        return desk.troubles


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the review page.")
    parser.add_argument("binary", type=Path, help="the renderonce command")
    parser.add_argument("words", nargs="*", default=[""], help="parts of the checks' names")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    if not binary.is_file():
        parser.error(f"{binary} is not there; build it with `cargo build`")
    chromium = shutil.which("chromium") or parser.error("chromium is not on the PATH")
    checks = [it for it in CHECKS if any(word in it[0].__name__ for word in arguments.words)]
    if not checks:
        parser.error("no check has such a name")
    soon.set_options(timeout=30_000)
    failures = 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        for check, is_served in checks:
            troubles = troubles_of(check, is_served, binary, browser)
            failures += bool(troubles)
            verdict = "FAILED" if troubles else "ok    "
            name = f"{check.__name__.replace('_', ' ')} ({'served' if is_served else 'file'})"
            print(f"{verdict} {name}", *troubles, sep="\n       ", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
