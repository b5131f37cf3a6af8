"""Photos on a slow host: what an ordinary night takes, and how well a look tells pictures apart.

Usage: churn.py BINARY SCRATCH_FOLDER night|looks
"""

import hashlib
import io
import itertools
import json
import os
import random
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from processes import Command, Sandbox, measure, sandbox

Report = Callable[[str, object], None]

PHOTOS = int(os.environ.get("BENCH_PHOTOS", "5000"))
LATENCY_SECONDS = 0.05
CAMPAIGN = """name = "churn"
[catalog]
path = "catalog.csv"
id = "sku"
[target]
format = "acme/product-promo"
price_usd = "0.40"
[item]
input.title = "{{ sku }}"
input.image_url = "{{ image }}"
[results]
download = false
[photos]
recheck = "0s"
"""
# The photographs that scikit-image installs, by the people whom its `data` module credits.
PHOTOGRAPHS = (
    "astronaut.png brick.png camera.png cell.png chelsea.png clock_motion.png coffee.png coins.png "
    "grass.png gravel.png hubble_deep_field.jpg ihc.png moon.png motorcycle_left.png page.png "
    "retina.jpg rocket.jpg text.png"
)


class Host(ThreadingHTTPServer):
    """Serves the files of a folder, with an `ETag` as a bucket gives it."""

    request_queue_size = 128

    def __init__(self, folder: Path, latency_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.latency_seconds = folder, latency_seconds
        self.lock = threading.Lock()
        self.requests = self.bodies = self.at_once = self.most_at_once = 0

    def url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.server_port}/{name}"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Host

    def do_GET(self) -> None:
        host = self.server
        with host.lock:
            host.at_once += 1
            host.most_at_once = max(host.most_at_once, host.at_once)
        time.sleep(host.latency_seconds)
        body = (host.folder / self.path.split("?")[0].lstrip("/")).read_bytes()
        etag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
        is_known = self.headers["If-None-Match"] == etag
        with host.lock:
            host.at_once -= 1
            host.requests += 1
            host.bodies += not is_known
        self.send_response(304 if is_known else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if is_known else body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def shop(binary: Path, folder: Path, latency_seconds: float) -> Iterator[tuple[Host, Sandbox]]:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "host").mkdir(parents=True)
    (folder / "renderonce.toml").write_text(CAMPAIGN)
    with Host(folder / "host", latency_seconds) as host, sandbox(binary) as service:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield host, service
        host.shutdown()


def write_catalog(folder: Path, urls: dict[str, str]) -> None:
    rows = "".join(f"{sku},{url}\n" for sku, url in urls.items())
    (folder / "catalog.csv").write_text(f"sku,image\n{rows}")


def command(binary: Path, folder: Path, service: Sandbox, *words: str) -> Command:
    return [binary, *words, "--json", "-c", folder, "--base-url", service.url]


def night(binary: Path, folder: Path, report: Report) -> None:
    with shop(binary, folder, LATENCY_SECONDS) as (host, service):
        draw = random.Random(1)
        names = [f"{number}.jpg" for number in range(PHOTOS)]
        for name in names:
            patches = Image.frombytes("RGB", (8, 8), draw.randbytes(192))
            patches.resize((600, 600), Image.Resampling.BILINEAR).save(host.folder / name)
        nights = [("The first run", 1), ("A night with no change", 1), ("A night with new URLs", 2)]
        for title, version in nights:
            write_catalog(folder, {name: host.url(f"{name}?v={version}") for name in names})
            host.requests = host.bodies = 0
            cost = measure(command(binary, folder, service, "run", "--yes"), folder / "run.out")
            if service.bill("renders") != PHOTOS or host.requests != PHOTOS:
                raise SystemExit(f"{title}: not one render and one request for each photo")
            report(
                f"{title}, {PHOTOS:,} photos behind 50 ms",
                f"{cost}; {host.bodies:,} downloaded, at most {host.most_at_once} requests at once",
            )


def pictures() -> Iterator[tuple[str, Image.Image]]:
    """Each photograph, and each again as a small product on a white ground."""
    for name in PHOTOGRAPHS.split():
        path = distribution("scikit-image").locate_file(f"skimage/data/{name}")
        picture = Image.open(str(path)).convert("RGB")
        picture.thumbnail((800, 800))
        picture.info.clear()
        yield Path(name).stem, picture
        small, ground = picture.copy(), Image.new("RGB", (800, 800), "white")
        small.thumbnail((260, 260))
        ground.paste(small, (400 - small.width // 2, 400 - small.height // 2))
        yield f"{Path(name).stem}-on-white", ground


def saved(picture: Image.Image, kind: str = "JPEG", quality: int = 90) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, quality=quality)
    return file.getvalue()


def scaled(picture: Image.Image, factor: float) -> Image.Image:
    size = (round(picture.width * factor), round(picture.height * factor))
    return picture.resize(size, Image.Resampling.LANCZOS)


def cropped(picture: Image.Image, share: float) -> Image.Image:
    left, top = round(picture.width * share / 2), round(picture.height * share / 2)
    return picture.crop((left, top, picture.width - left, picture.height - top))


def tinted(picture: Image.Image, channel: int, levels: int) -> Image.Image:
    """Darkens one colour of all that is not white."""
    bands = list(picture.split())
    bands[channel] = bands[channel].point(lambda it: it if it > 250 else max(0, it - levels))
    return Image.merge("RGB", bands)


def badged(picture: Image.Image, share: float) -> Image.Image:
    copy, side = picture.copy(), round(picture.width * share)
    left, top = picture.width * 45 // 100, picture.height * 45 // 100
    ImageDraw.Draw(copy).rectangle((left, top, left + side, top + side), "red")
    return copy


def variants(picture: Image.Image, others: list[Image.Image]) -> dict[str, list[bytes]]:
    return {
        "Recompressed copies (JPEG at 85, 75 and 60, WebP at 80 and 60)": [
            *(saved(picture, "JPEG", quality) for quality in (85, 75, 60)),
            *(saved(picture, "WEBP", quality) for quality in (80, 60)),
        ],
        "Resized copies (to 150%, 75%, 50% and 33%, as JPEG at 80)": [
            saved(scaled(picture, factor), "JPEG", 80) for factor in (1.5, 0.75, 0.5, 1 / 3)
        ],
        "Other pictures of the same size": [saved(it.resize(picture.size)) for it in others],
        "Other colours (red, green or blue less by 20 of 255)": [
            saved(tinted(picture, channel, 20)) for channel in range(3)
        ],
        "Crops (by 5%, 10% and 20%)": [saved(cropped(picture, it)) for it in (0.05, 0.1, 0.2)],
        "Retouches 5% wide": [saved(badged(picture, 0.05))],
        "Retouches 1% wide": [saved(badged(picture, 0.01))],
    }


def looks(binary: Path, folder: Path, report: Report) -> None:
    """Renders a row for each pair from its original, and then gives it the other file."""
    originals = list(pictures())
    with shop(binary, folder, 0) as (host, service):
        before, after = {}, {}
        kinds: dict[str, list[str]] = {}
        numbers = itertools.count()
        for at, (name, picture) in enumerate(originals):
            (host.folder / name).write_bytes(saved(picture, "JPEG", 95))
            others = [originals[(at + step) % len(originals)][1] for step in (2, 4, 6)]
            for kind, files in variants(picture, others).items():
                for file in files:
                    sku = f"{name}-{next(numbers)}"
                    (host.folder / sku).write_bytes(file)
                    before[sku], after[sku] = host.url(name), host.url(sku)
                    kinds.setdefault(kind, []).append(sku)
        write_catalog(folder, before)
        measure(command(binary, folder, service, "run", "--yes"), folder / "run.out")
        write_catalog(folder, after)
        plan = folder / "plan.json"
        measure(command(binary, folder, service, "plan", "--out", str(plan)), folder / "plan.out")
        changed = {take["id"] for take in json.loads(plan.read_text())["takes"]}
    for kind, skus in kinds.items():
        count = len(changed.intersection(skus))
        report(
            f"{kind}, of {len(originals)} pictures",
            f"{count} count as changed, {len(skus) - count} as the same",
        )


if __name__ == "__main__":
    part = {"night": night, "looks": looks}[sys.argv[3]]
    scratch = Path(sys.argv[2]).resolve() / "churn"
    part(Path(sys.argv[1]).resolve(), scratch, lambda name, figure: print(f"| {name} | {figure} |"))
