"""Times `publish` beside libvips, both making JPEGs of PNGs, as lines of the benchmark's table.

Usage: pictures.py BINARY SCRATCH_FOLDER

BENCH_PICTURES is 100 unless it is set.
"""

import hashlib
import json
import os
import shutil
import statistics
import sys
from pathlib import Path
from typing import Any

from processes import ROUNDS, Command, Cost, measure, sandbox
from shops import MODEL, PROMPT, replace, shop

BINARY = Path(sys.argv[1]).resolve()
SCRATCH = Path(sys.argv[2]).resolve()
OUTPUT = SCRATCH / "last.out"
LIBVIPS: Command = [sys.executable, Path(__file__).with_name("pictures_libvips.py")]
COUNT = int(os.environ.get("BENCH_PICTURES", "100"))
# Neither side remembers a picture, so a few are enough.
DISTINCT = 10
CHANNEL = '[publish]\nformat = "jpeg"\nsize = "1000x1000"\nquality = 85\n'


def rendered(name: str, count: int, pictures: list[Path]) -> Path:
    """A campaign of `count` downloaded renders, which are `pictures` in place of placeholders."""
    folder = shop(SCRATCH / name, count, MODEL, PROMPT + CHANNEL)
    replace(folder / "renderonce.toml", "download = false", "")

    def renderonce(*words: str | Path) -> None:
        measure([BINARY, *words, "-c", folder], OUTPUT)

    with sandbox(BINARY, "--running-jobs", "40", "--queued-jobs", "200") as service:
        renderonce("run", "--yes", "--base-url", service.url)
    backup = folder / "backup.jsonl"
    renderonce("ledger", "export", backup)
    stand_ins = {}
    for number, path in enumerate(sorted((folder / "out/media").iterdir())):
        picture = pictures[number % len(pictures)]
        stand_ins[checksum(path)] = {
            "checksum_sha256": checksum(picture),
            "size_bytes": picture.stat().st_size,
        }
        path.unlink()
        path.hardlink_to(picture)

    def swap(member: dict[str, Any]) -> dict[str, Any]:
        return member | stand_ins.get(member.get("checksum_sha256", ""), {})

    lines = [json.loads(line, object_hook=swap) for line in backup.read_text().splitlines()]
    backup.write_text("".join(json.dumps(line) + "\n" for line in lines))
    shutil.rmtree(folder / ".renderonce")
    renderonce("ledger", "import", backup)
    return folder


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def convert(command: Command, target: Path, count: int) -> tuple[Cost, int]:
    """What it takes to fill `target` anew, and the bytes of the files there."""
    shutil.rmtree(target, ignore_errors=True)
    cost = measure(command, OUTPUT)
    sizes = [path.stat().st_size for path in target.glob("*.jpg")]
    if len(sizes) != count:
        raise SystemExit(f"wrong output: {len(sizes)} of {count} files in {target}")
    return cost, sum(sizes)


def publish(folder: Path, count: int) -> tuple[Cost, int]:
    return convert([BINARY, "publish", "-c", folder], folder / "out/published", count)


def median(costs: list[Cost]) -> Cost:
    return Cost(
        statistics.median(cost.seconds for cost in costs),
        statistics.median(cost.processor_seconds for cost in costs),
        statistics.median(cost.mebibytes for cost in costs),
    )


def main() -> None:
    originals = SCRATCH / "originals"
    measure([*LIBVIPS, "draw", originals, str(DISTINCT)], OUTPUT)
    pictures = sorted(originals.iterdir())
    folder = rendered("pictures", COUNT, pictures)
    theirs: Command = [*LIBVIPS, "convert", folder / "out/media", folder / "libvips"]
    rounds = [
        (publish(folder, COUNT), convert(theirs, folder / "libvips", COUNT)) for _ in range(ROUNDS)
    ]
    ours, libvips = (median([each[side][0] for each in rounds]) for side in (0, 1))
    (_, our_bytes), (_, their_bytes) = rounds[0]
    megabytes = statistics.mean(path.stat().st_size for path in pictures) / 1e6
    print(f"| `publish` of {COUNT} PNGs of 1,536 pixels ({megabytes:.1f} MB) as JPEGs | {ours} |")
    print(f"| The same with libvips | {libvips} |")
    print(
        f"| `publish` against libvips | {ours.seconds / libvips.seconds:.2f} times the time "
        f"({ours.processor_seconds / libvips.processor_seconds:.2f} CPU), "
        f"{our_bytes / their_bytes:.2f} times the bytes |"
    )
    print(f"| A second `publish` | {measure([BINARY, 'publish', '-c', folder], OUTPUT)} |")
    many, _ = publish(rendered("more-pictures", 4 * COUNT, pictures), 4 * COUNT)
    print(f"| `publish` of {4 * COUNT} | {many} |")


if __name__ == "__main__":
    SCRATCH.mkdir(parents=True, exist_ok=True)
    main()
