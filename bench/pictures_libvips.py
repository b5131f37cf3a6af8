"""What libvips does for the benchmark: it draws the PNGs, and converts them as `publish` does.

Usage: pictures_libvips.py draw FOLDER COUNT
       pictures_libvips.py convert FOLDER TARGET_FOLDER
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyvips  # type: ignore[import-untyped]

SIDE_PIXELS = 1536


def draw(folder: Path, count: int) -> None:
    """Soft colours, hard edges, texture and grain, so that the files weigh what photos do."""
    folder.mkdir(parents=True, exist_ok=True)
    size = (SIDE_PIXELS, SIDE_PIXELS)
    for number in range(count):
        seed = 10 * number
        red, *others = (pyvips.Image.perlin(*size, cell_size=400, seed=seed + n) for n in range(3))
        shapes = pyvips.Image.perlin(*size, cell_size=120, seed=seed + 3) > 0.15
        texture = pyvips.Image.perlin(*size, cell_size=7, seed=seed + 4)
        grain = [pyvips.Image.gaussnoise(*size, mean=0, sigma=2, seed=seed + n) for n in range(3)]
        colours = red.bandjoin(others) * 110 + 110 + grain[0].bandjoin(grain[1:])
        picture = (colours + shapes / 255 * (texture * 50 + 40)).cast("uchar")
        picture.copy(interpretation="srgb").pngsave(folder / f"{number}.png", filter="all")


def convert(folder: Path, target: Path) -> None:
    """A picture a core, which is faster than libvips's own threads on one picture at a time."""
    target.mkdir()
    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)

    def one(path: Path) -> None:
        pyvips.Image.thumbnail(path, 1000).jpegsave(target / f"{path.stem}.jpg", Q=85)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(one, folder.iterdir()))


if __name__ == "__main__":
    if sys.argv[1] == "draw":
        draw(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        convert(Path(sys.argv[2]), Path(sys.argv[3]))
