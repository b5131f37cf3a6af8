"""Tries the checks on real photographs, as lines of the benchmark's table.

Usage: picture_checks.py BINARY SCRATCH_FOLDER
"""

import io
import json
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

from PIL import Image, ImageEnhance

from processes import Cost, measure, sandbox
from shops import PROMPT, replace, shop

BINARY = Path(sys.argv[1]).resolve()
SCRATCH = Path(sys.argv[2]).resolve()
MODEL = 'model = "gpt-image-2"\nrouter = "image"\nprice_usd = "0.04"'
SIDE_PIXELS = 1024
# The photographs that scikit-image installs, by the people whom its `data` module credits.
PHOTOGRAPHS = (
    "astronaut.png brick.png camera.png cell.png chelsea.png clock_motion.png coffee.png coins.png "
    "grass.png gravel.png hubble_deep_field.jpg ihc.png moon.png motorcycle_left.png "
    "motorcycle_right.png page.png retina.jpg rocket.jpg text.png"
)


def saved(picture: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, quality=80, compress_level=1)
    return file.getvalue()


def on_white(picture: Image.Image, side: int, strength: float) -> Image.Image:
    """A small product on a white ground, paler as `strength` goes from 1 to 0."""
    small = picture.resize((side, side))
    small = Image.blend(Image.new("RGB", small.size, "white"), small, strength)
    ground = Image.new("RGB", (SIDE_PIXELS, SIDE_PIXELS), "white")
    ground.paste(small, ((SIDE_PIXELS - side) // 2,) * 2)
    return ground


def pictures() -> Iterator[tuple[bytes, list[str]]]:
    """Each file, with the flags that it should get."""
    for number, name in enumerate(PHOTOGRAPHS.split()):
        path = distribution("scikit-image").locate_file(f"skimage/data/{name}")
        photo = Image.open(str(path)).convert("RGB").resize((SIDE_PIXELS, SIDE_PIXELS))
        photo.info.clear()
        product = on_white(photo, 400, 1)
        yield saved(photo, "JPEG"), []
        yield saved(product, "PNG"), []
        # Its twin differs by a shade that nobody would see.
        yield saved(on_white(ImageEnhance.Brightness(photo).enhance(0.98), 400, 1), "PNG"), []
        yield saved(on_white(photo, 50, 0.1), "JPEG"), []
        yield saved(on_white(photo, 50, 0.1), "WEBP"), []

        kind = ["JPEG", "PNG", "WEBP"][number % 3]
        whole = saved(photo, kind)
        yield whole[: len(whole) * 2 // 3], ["broken"]
        flat = photo.resize((1, 1), Image.Resampling.BOX).resize((SIDE_PIXELS, 1000 + number))
        yield saved(flat, kind), ["blank"]
        yield saved(photo.resize((SIDE_PIXELS, 576)), kind), ["ratio"]
        yield from [(saved(product.rotate(90), "PNG"), ["duplicate"])] * 2


def renderonce(folder: Path, *words: str) -> Cost:
    return measure([BINARY, *words, "-c", folder], SCRATCH / "last.out")


def exported(folder: Path) -> list[dict[str, list[str]]]:
    renderonce(folder, "export", str(folder / "rows.jsonl"))
    return [json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()]


def main() -> None:
    cases = list(pictures())
    folder = shop(SCRATCH / "checks", len(cases), MODEL, PROMPT + 'aspect_ratio = "1:1"\n')
    # The ledger never learns the renders' sizes, so a photograph can stand in for each. A copy of
    # the campaign downloads them, which tells their names.
    with sandbox(BINARY, "--sizes", "missing", "--checksums", "missing") as service:
        renderonce(folder, "run", "--yes", "--base-url", service.url)
        copy = shutil.copytree(folder, folder / "copy")
        replace(copy / "renderonce.toml", "download = false", "")
        renderonce(copy, "run", "--base-url", service.url)
        (folder / "out/media").mkdir(exist_ok=True)
        for row, (content, _) in zip(exported(copy), cases, strict=True):
            (folder / row["files"][0]).write_bytes(content)
        renderonce(folder, "publish", "--base-url", service.url)
    found = [(row["flags"], case[1]) for row, case in zip(exported(folder), cases, strict=True)]
    good = [flags for flags, wanted in found if not wanted]
    missed = [flags != wanted for flags, wanted in found if wanted]
    print(f"| Checks: good pictures that are flagged | {sum(map(bool, good))} of {len(good)} |")
    print(f"| Checks: faulty ones with the wrong flags, or none | {sum(missed)} of {len(missed)} |")


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    main()
