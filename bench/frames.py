"""Plans a frame beside the file that it was read from, with the installed Python module.

Usage: frames.py CAMPAIGN_FOLDER ROUNDS

A frame's time is that of `Campaign(rows=frame).plan()`, without reading the file into the frame.
It prints a line of the benchmark's table for each frame.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import pandas
import polars

import renderonce


def main(folder: Path, rounds: int) -> None:
    file = folder / "catalog.csv"
    tables: dict[str, Any] = {
        "file": None,
        "polars": polars.read_csv(file, infer_schema=False),
        "pandas": pandas.read_csv(file, dtype=str),
    }
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in tables}
    plans = {}
    for _ in range(rounds):
        for name, table in tables.items():
            wall, processor = time.perf_counter(), time.process_time()
            plans[name] = renderonce.Campaign(folder, rows=table, quiet=True).plan()
            times[name].append((time.perf_counter() - wall, time.process_time() - processor))
    medians = {
        name: [statistics.median(figures) for figures in zip(*pairs, strict=True)]
        for name, pairs in times.items()
    }
    file_wall, file_processor = medians.pop("file")
    for name, (wall, processor) in medians.items():
        if plans[name].submissions != plans["file"].submissions or not plans[name].renders:
            raise SystemExit(f"wrong output: the frame of {name} has other keys")
        print(
            f"| `plan()` of {plans[name].renders:,} rows in a frame of {name}, against its file "
            f"| {wall:.2f} s ({processor:.2f} s CPU): {wall / file_wall:.2f} times the time "
            f"({processor / file_processor:.2f} CPU) |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
