"""Runs Sume's own Python SDK, and curl, against the sandbox and the guard.

    pip install -r checks/requirements.txt
    python checks/sdk.py target/debug/renderonce

The SDK shows that the sandbox speaks the service's language. The sandbox's bill
shows what the guard saves.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import sume_client  # type: ignore[import-untyped]

API_KEY = "not-a-real-key"
MODEL = "gpt-image-2"
TIMEOUT_SECONDS = 30


class CheckError(Exception):
    """Something is not as it should be."""


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise CheckError(f"{what}: wanted {wanted!r}, got {got!r}")


@contextmanager
def serve(binary: Path, *arguments: str) -> Iterator[str]:
    """Starts a command that listens, and gives the URL that it prints."""
    command = [str(binary), *arguments, "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        # A command that prints nothing would hold up the read for ever.
        watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
        watchdog.start()
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            watchdog.cancel()
            if not re.fullmatch(r"http://127\.0\.0\.1:\d+", url):
                raise CheckError(f"`{arguments[0]}` printed {url!r} and not its URL")
            yield url
        finally:
            watchdog.cancel()
            process.kill()


def guard(binary: Path, sandbox: str, *flags: str) -> AbstractContextManager[str]:
    return serve(binary, "guard", "--base-url", sandbox, *flags)


def sdk(url: str) -> Any:
    """The SDK ignores base-URL variables: built otherwise, it calls the service."""
    return sume_client.SyncClient(base_url=url, api_key=API_KEY, timeout=TIMEOUT_SECONDS)


def fetch(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
        return bytes(reply.read())


def expect_bill(sandbox: str, what: str, **wanted: int) -> None:
    bill = json.loads(fetch(f"{sandbox}/sandbox/bill"))
    expect(f"the bill {what}", {name: bill[name] for name in wanted}, wanted)


def error_code(call: Callable[[], object]) -> str | None:
    try:
        call()
    except sume_client.SumeClientError as error:
        return str(error.code)
    return None


def sdk_submits_polls_and_fetches(binary: Path) -> None:
    flags = ("--latency-ms", "100", "--fail-matching", "broken")
    with serve(binary, "sandbox", *flags) as sandbox:
        client = sdk(sandbox)
        for model, prompt, outcome in [
            (MODEL, "a red mug", sume_client.Completed()),
            ("sume/auto", "a mug that turns", sume_client.Completed()),
            (MODEL, "a broken mug", sume_client.Failed()),
        ]:
            job = client.submit(model, {"prompt": prompt})
            *_, last = job.poll_request_status(delay=0.02)
            expect(f"the end of {prompt!r}", last, outcome)
            if outcome == sume_client.Completed():
                artifact = job.get()["result"]["artifacts"][0]
                picture = fetch(artifact["url"])
                checksum = hashlib.sha256(picture).hexdigest()
                expect("its size", len(picture), artifact["size_bytes"])
                expect("its checksum", checksum, artifact["checksum_sha256"])
        code = error_code(lambda: client.submit(MODEL, {"prompt": "a", "colour": 1}))
        expect("an unknown member", code, "invalid_request")
        expect_bill(sandbox, "after three jobs", renders=2, refunded=1)


def sdk_cancels_and_uploads(binary: Path) -> None:
    flags = ("--latency-ms", "600000", "--running-jobs", "1")
    with serve(binary, "sandbox", *flags) as sandbox:
        running = sdk(sandbox).submit(MODEL, {"prompt": "takes the only place"})
        code = error_code(running.cancel)
        expect("canceling a started job", code, "job_generation_already_started")
        with guard(binary, sandbox) as guarded:
            for client in (sdk(sandbox), sdk(guarded)):
                photo = client.upload(b"a photo", "image/jpeg")
                expect("the uploaded file", fetch(photo), b"a photo")
                job = client.submit(MODEL, {"prompt": "waits", "image_urls": [photo]})
                expect("a waiting job", job.status(), sume_client.Queued())
                job.cancel()
                expect("a canceled job", job.status(), sume_client.Cancelled())
        expect_bill(sandbox, "after two cancels", renders=1, refunded=2)
        expect_bill(sandbox, "after two uploads", uploads=2, keys_at_media_host=0)


def shop_script(url: str) -> list[str]:
    """What a shop would write. The SDK gives each submit a new random key."""
    client = sdk(url)
    prompts = ("a red mug", "a blue mug", "a crème teapot")
    results = [client.subscribe(MODEL, {"prompt": prompt}) for prompt in prompts]
    return [result["result"]["artifacts"][0]["url"] for result in results]


def script_run_twice_is_billed_twice_directly(binary: Path) -> None:
    with serve(binary, "sandbox") as sandbox:
        shop_script(sandbox)
        shop_script(sandbox)
        expect_bill(sandbox, "after two runs", renders=6, paid_twice=3)


def script_run_twice_is_billed_once_through_the_guard(binary: Path) -> None:
    with (
        serve(binary, "sandbox") as sandbox,
        guard(binary, sandbox, "--derive", "shop") as guarded,
    ):
        first = shop_script(guarded)
        expect("the second run's pictures", shop_script(guarded), first)
        expect_bill(sandbox, "after two runs", renders=3, paid_twice=0, replays=3)


def curl(url: str, header: str) -> int:
    command = [
        *("curl", "--disable", "--silent", "--show-error"),
        *("--output", os.devnull, "--write-out", "%{http_code}"),
        *("--header", f"Authorization: Bearer {API_KEY}"),
        *("--header", "Content-Type: application/json"),
        *("--header", header),
        *("--data", json.dumps({"model": MODEL, "prompt": header})),
        f"{url}/v1/image-router/generate",
    ]
    return int(subprocess.check_output(command, timeout=TIMEOUT_SECONDS))


def blank_key_is_billed_twice_directly_and_refused_by_the_guard(binary: Path) -> None:
    # With an unset variable after the colon, curl leaves the header out.
    # With a semicolon it sends an empty one.
    for header in ("Idempotency-Key: ", "Idempotency-Key;"):
        with serve(binary, "sandbox") as sandbox, guard(binary, sandbox) as guarded:
            for url, status in ((sandbox, 202), (guarded, 400)):
                answers = [curl(url, header), curl(url, header)]
                expect(f"the answers to {header!r}", answers, [status, status])
                expect_bill(sandbox, f"after {url}", submits=2, renders=2, paid_twice=1)


def placeholder_key_stops_other_work_directly_and_is_refused_by_the_guard(binary: Path) -> None:
    # `curl` makes each header the prompt, so these are two pieces of work with one key.
    headers = ("Idempotency-Key: undefined", "Idempotency-Key:  undefined")
    with serve(binary, "sandbox") as sandbox, guard(binary, sandbox) as guarded:
        for url, statuses in ((guarded, [400, 400]), (sandbox, [202, 409])):
            expect(f"the answers of {url}", [curl(url, header) for header in headers], statuses)
        expect_bill(sandbox, "after both", submits=2, renders=1)


CHECKS = (
    sdk_submits_polls_and_fetches,
    sdk_cancels_and_uploads,
    script_run_twice_is_billed_twice_directly,
    script_run_twice_is_billed_once_through_the_guard,
    blank_key_is_billed_twice_directly_and_refused_by_the_guard,
    placeholder_key_stops_other_work_directly_and_is_refused_by_the_guard,
)


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the sandbox and the guard.")
    parser.add_argument("binary", type=Path, help="the renderonce command")
    binary = parser.parse_args().binary.resolve()
    if not binary.is_file():
        parser.error(f"{binary} is not there; build it with `cargo build`")
    # Proxy variables catch loopback too.
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1"
    failures = 0
    for check in CHECKS:
        name = check.__name__.replace("_", " ")
        try:
            check(binary)
        except (CheckError, sume_client.SumeClientError) as error:
            failures += 1
            print(f"FAILED {name}: {error}", flush=True)
        else:
            print(f"ok     {name}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
