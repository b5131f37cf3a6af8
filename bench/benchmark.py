"""Measures renderonce beside the Python recipe, and checks that their outputs agree.

Usage: benchmark.py BINARY SCRATCH_FOLDER [PART...]

BENCH_BASELINE names another build, for the part `baseline`. BENCH_ROUNDS is 5 unless it is set.
BENCH_WHEEL names a wheel that is built already, for the part `frames`.
"""

import heapq
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import oversized
import serving
import small_work
from processes import ROUNDS, Command, Cost, Sandbox, measure, sandbox, side_by_side, start
from shops import (
    FORMAT,
    FOUR_COLUMNS,
    FOUR_FILTERED,
    MODEL,
    PROMPT,
    SIX,
    THREE_MEMBERS,
    WITH_TEXT,
    replace,
    shop,
)

HERE = Path(__file__).parent
BINARY = Path(sys.argv[1]).resolve()
SCRATCH = Path(sys.argv[2]).resolve()
OUTPUT = SCRATCH / "last.out"
MILLION = 1_000_000
FILLER = [f"extra {number}" for number in range(67)]
TARGETS = [("a Format", FORMAT, THREE_MEMBERS), ("a model", MODEL, PROMPT)]


def renderonce(folder: Path, *words: str | Path) -> Command:
    return [BINARY, *words, "--json", "-c", folder]


def run(folder: Path, service: Sandbox) -> Command:
    return renderonce(folder, "run", "--yes", "--base-url", service.url)


def recipe(name: str, folder: Path, *words: str) -> Command:
    return [sys.executable, HERE / f"recipe_{name}.py", folder / "catalog.csv", *words]


def output(name: str) -> Any:
    return json.loads((SCRATCH / f"{name}.out").read_text())


def report(measure: str, figure: object) -> None:
    print(f"| {measure} | {figure} |", flush=True)


def require(holds: bool, what: str) -> None:
    if not holds:
        raise SystemExit(f"wrong output: {what}")


def against(cost: Cost, base: Cost) -> str:
    time, memory = cost.seconds / base.seconds, cost.mebibytes / base.mebibytes
    processor = cost.processor_seconds / base.processor_seconds
    return f"{cost}: {time:.2f} times the time ({processor:.2f} CPU), {memory:.2f} the memory"


def plan() -> None:
    folder = shop(SCRATCH / "million", MILLION)
    commands = {name: recipe(name, folder, "4") for name in ["plain", "tuned"]}
    costs = side_by_side({"plan": renderonce(folder, "plan"), **commands}, SCRATCH)
    keys = [submission["key"] for submission in output("plan")["submissions"]]
    report("The catalog", f"{(folder / 'catalog.csv').stat().st_size / 1e6:.0f} MB")
    report("`plan --json`, empty ledger", costs["plan"])
    for name in commands:
        require((SCRATCH / f"{name}.out").read_text().split() == keys, f"{name} has other keys")
        report(f"The recipe in {name} Python", against(costs[name], costs["plan"]))


def done() -> None:
    """Both ledgers are filled by real runs."""
    commands: dict[str, Command] = {}
    for rows in [MILLION // 10, MILLION]:
        folder = shop(SCRATCH / f"done-{rows}", rows)
        with sandbox(BINARY) as service:
            report(
                f"`run` of {rows:,} rows, to fill the ledger", measure(run(folder, service), OUTPUT)
            )
        replace(folder / "catalog.csv", "/0000007.jpg", "/0000007-new.jpg")
        commands[f"empty-{rows}"] = renderonce(shop(SCRATCH / f"empty-{rows}", rows), "plan")
        commands[f"plan-{rows}"] = renderonce(folder, "plan")
        commands[f"status-{rows}"] = renderonce(folder, "status")
        commands[f"export-{rows}"] = renderonce(folder, "export", folder / "results.jsonl")
    costs = side_by_side(commands, SCRATCH)
    edited = output(f"plan-{MILLION}")
    require((edited["rows"]["done"], edited["renders"]) == (MILLION - 1, 1), "one edit, one render")
    report(
        "`plan`, a million done and one edited, against an empty ledger",
        against(costs[f"plan-{MILLION}"], costs[f"empty-{MILLION}"]),
    )
    for name in ["empty", "plan", "status", "export"]:
        label = "`plan` (empty ledger)" if name == "empty" else f"`{name}`"
        figure = against(costs[f"{name}-{MILLION}"], costs[f"{name}-{MILLION // 10}"])
        report(f"{label} of a million rows, against 100,000", figure)


def wide() -> None:
    three = ["sku", "title", "brand"]
    seventy = three + FILLER
    item = 'input.title = "{{ title }}"\ninput.brand = "{{ brand }}"\n'
    commands = {
        name: renderonce(shop(SCRATCH / name, 300_000, FORMAT, item, columns), "plan")
        for name, columns in [("three", three), ("seventy", seventy)]
    }
    costs = side_by_side(commands, SCRATCH)
    require(output("three") == output("seventy"), "unused columns changed the plan")
    report(
        "`plan` of 300,000 rows, 70 columns against the 3 used",
        against(costs["seventy"], costs["three"]),
    )


def photos() -> None:
    """The photos are sparse files, so they take no room, and each has its own first bytes."""
    count, columns = 5000, ["sku", "title", "photo"]
    item = 'input.title = "{{ title }}"\ninput.photo = "{{ photo | upload }}"\n'
    folders = {
        "with": shop(SCRATCH / "photos", count, FORMAT, item, columns),
        "without": shop(SCRATCH / "names", count, FORMAT, item.replace(" | upload", ""), columns),
    }
    (folders["with"] / "photos").mkdir()
    for number in range(count):
        with (folders["with"] / f"photos/{number}.jpg").open("wb") as photo:
            photo.write(b"\xff\xd8\xff\xe0" + random.Random(number).randbytes(32))
            photo.truncate(1 << 20)
    # The hash of a file that was written a moment ago is not remembered.
    time.sleep(0.5)
    first = measure(renderonce(folders["with"], "plan"), SCRATCH / "first.out")
    report("The first `plan` of 5,000 photos of 1 MiB", first)
    for verb in ["plan", "status"]:
        commands = {f"{verb}-{name}": renderonce(folder, verb) for name, folder in folders.items()}
        costs = side_by_side(commands, SCRATCH)
        figure = against(costs[f"{verb}-with"], costs[f"{verb}-without"])
        report(f"`{verb}` with those photos unchanged, against none", figure)
    require(output("plan-with") == output("first"), "remembered hashes changed the plan")


def filters() -> None:
    """No cell that the templates read is repeated, and nothing is remembered between rows."""
    commands = {}
    for name, item in [("columns", FOUR_COLUMNS), ("filtered", FOUR_FILTERED)]:
        folder = shop(SCRATCH / name, 500_000, FORMAT, item, WITH_TEXT)
        commands[name] = renderonce(folder, "plan")
    costs = side_by_side(commands, SCRATCH)
    require(output("filtered")["renders"] == 500_000, "each row once")
    report(
        "`plan` of 500,000 rows with `if` and filters, against plain columns",
        against(costs["filtered"], costs["columns"]),
    )


def family() -> None:
    brands = "children | map(attribute='brand') | select | unique | join(', ')"
    item = f'input.text = "{{{{ title }}}} by {{{{ {brands} }}}}"\n'
    commands = {}
    for rows in [5000, 50_000]:
        columns, settings = [*SIX, "family"], 'parent = "family"'
        folder = shop(SCRATCH / f"family-{rows}", rows, FORMAT, item, columns, settings)
        commands[f"family-{rows}"] = renderonce(folder, "plan")
    costs = side_by_side(commands, SCRATCH)
    require(output("family-50000")["renders"] == 50_000, "each row once")
    report(
        "`plan` of one family of 50,000 rows that each list its brands, against 5,000",
        against(costs["family-50000"], costs["family-5000"]),
    )


def matrix() -> None:
    table = '[matrix]\nratio = ["1:1", "9:16"]\nlang = ["en", "de", "fr", "it"]'
    item = THREE_MEMBERS + 'input.ratio = "%s"\ninput.lang = "%s"\n'
    combined = item % ("{{ matrix.ratio }}", "{{ matrix.lang }}")
    folders = {
        "flat": shop(SCRATCH / "flat", MILLION, FORMAT, item % ("1:1", "en")),
        "matrix": shop(SCRATCH / "matrix", MILLION // 8, FORMAT, combined, settings=table),
    }
    costs = side_by_side({name: renderonce(it, "plan") for name, it in folders.items()}, SCRATCH)
    require(output("matrix")["renders"] == MILLION, "each combination once")
    report(
        "`plan` of 125,000 products in 8 combinations, against a plain million",
        against(costs["matrix"], costs["flat"]),
    )


def refusals() -> None:
    for name, write, limit in oversized.CASES:
        folder = shop(SCRATCH / "refused", 0, FORMAT, 'input.title = "{{ title }}"\n')
        # The kind of a file is told by its content, so the name can stay.
        write(folder / "catalog.csv")
        cost = measure(renderonce(folder, "plan"), OUTPUT, exit_code=2)
        require(limit in OUTPUT.read_text(), f"{name} is refused for another reason")
        report(f"Refusing {name}", cost)


def small() -> None:
    for line in small_work.lines(BINARY, SCRATCH):
        report(*line)


def apart(script: str, *words: str) -> Callable[[], None]:
    """A part in a process of its own, as its libraries would add to the memory of later parts."""

    def part() -> None:
        subprocess.run([sys.executable, HERE / script, BINARY, SCRATCH, *words], check=True)

    return part


def serve() -> None:
    serving.callers(BINARY, SCRATCH, report)
    serving.finished(BINARY, SCRATCH, report)


def frames() -> None:
    """It builds the wheel, and installs it beside the benchmark."""
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--force-reinstall"]
    subprocess.run([*install, os.environ.get("BENCH_WHEEL", str(HERE.parent))], check=True)
    folder = shop(SCRATCH / "million", MILLION)
    subprocess.run([sys.executable, HERE / "frames.py", folder, str(ROUNDS)], check=True)


def baseline() -> None:
    """This build against another. Each fills its own ledger, and both must give the same keys."""
    binaries = {"this": BINARY, "baseline": Path(os.environ["BENCH_BASELINE"]).resolve()}

    def compare(label: str, folders: dict[str, Path], *words: str | Path) -> None:
        commands: dict[str, Command] = {
            name: [binary, *words, "--json", "-c", folders[name]]
            for name, binary in binaries.items()
        }
        costs = side_by_side(commands, SCRATCH)
        if words == ("plan",):
            this, other = ([it["key"] for it in output(name)["submissions"]] for name in binaries)
            require(this == other, f"{label}: the builds give other keys")
        report(f"{label}, against the baseline", against(costs["this"], costs["baseline"]))

    for label, rows, item, columns in [
        ("a million rows", MILLION, THREE_MEMBERS, SIX),
        ("100,000 rows of 70 columns", 100_000, THREE_MEMBERS, SIX + FILLER[:64]),
        ("100,000 rows with filters", 100_000, FOUR_FILTERED, WITH_TEXT),
    ]:
        folder = shop(SCRATCH / "both", rows, FORMAT, item, columns)
        compare(f"`plan` of {label}", dict.fromkeys(binaries, folder), "plan")

    for (kind, target, item), rows in zip(TARGETS, [300_000, 20_000], strict=True):
        folders = {name: shop(SCRATCH / name, rows, target, item) for name in binaries}
        costs = {}
        for name, binary in binaries.items():
            with sandbox(BINARY) as service:
                costs[name] = measure([binary, *run(folders[name], service)[1:]], OUTPUT)
                require(service.bill("renders") == rows, "each row once")
            replace(folders[name] / "catalog.csv", "SKU-0000007,", "SKU-0000007,New ")
        figure = against(costs["this"], costs["baseline"])
        report(f"`run` of {rows:,} rows on {kind}, against the baseline", figure)
        if target == FORMAT:
            compare("`plan` of those rows, done", folders, "plan")
            compare("`status` of those rows", folders, "status")
            compare("`export` of those rows", folders, "export", SCRATCH / "results.jsonl")


def steady_run() -> None:
    rows = 100_000
    for name, target, item in TARGETS:
        folder = shop(SCRATCH / "run", rows, target, item)
        with sandbox(BINARY) as service:
            began = time.perf_counter()
            process = start(run(folder, service), OUTPUT)
            # When the bill first showed work, and when it reached each fifth of the rows.
            marks: list[float] = []
            while process.poll() is None:
                while service.bill("renders") >= max(1, len(marks) * rows // 5):
                    marks.append(time.perf_counter())
                time.sleep(0.05)
            seconds = time.perf_counter() - began
            require(process.returncode == 0 and service.bill("renders") == rows, "each row once")
        fifths = ", ".join(f"{end - begin:.1f}" for begin, end in itertools.pairwise(marks))
        report(f"`run` of 100,000 rows on {name}", f"{seconds:.1f} s; its fifths took {fifths} s")


def makespan(durations: Iterable[float], slots: int) -> float:
    """How long the work takes if each piece starts, in order, the moment that a slot is free."""
    ends = [0.0] * slots
    for duration in durations:
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def window() -> None:
    switches = ["--uneven", "--latency-ms", "400", "--running-jobs", "10", "--queued-jobs", "50"]
    for name, target, item in TARGETS:
        folder = shop(SCRATCH / "window", 800, target, item)
        with sandbox(BINARY, *switches) as service:
            seconds = measure(run(folder, service), OUTPUT).seconds
            renders = service.ask("renders")
        require(len(renders) == 800, "each row once")
        queues = itertools.groupby(renders, lambda render: render["submission_id"])
        spans = [makespan((each["duration_ms"] / 1000 for each in queue), 4) for _, queue in queues]
        least = makespan(spans, 2 if target == FORMAT else 10)
        report(
            f"`run` of 800 uneven renders on {name}",
            f"{seconds:.1f} s, {seconds / least - 1:.1%} over the least ({least:.1f} s)",
        )


def paid_twice(event: str, tool: str) -> int:
    folder = shop(SCRATCH / "twice", 10_000)
    catalog = folder / "catalog.csv"
    with sandbox(BINARY) as service:

        def submit(concurrency: str) -> Command:
            if tool == "recipe":
                return recipe("plain", folder, concurrency, service.url)
            return run(folder, service)

        if event == "a crash and then an edit":
            service.ask("switches", {"answer_delay_ms": 30_000})
            process = start(submit("4"), OUTPUT)
            while service.bill("renders") == 0 and process.poll() is None:
                time.sleep(0.01)
            process.kill()
            process.wait()
            service.ask("switches", {"answer_delay_ms": 0})
        else:
            measure(submit("4"), OUTPUT)

        concurrency = "4"
        if event == "an insert in the middle":
            with catalog.open("a") as file:
                file.write("SKU-0005000b,New,Tilde,9.00,Home,https://cdn.shop.example/new.jpg\n")
        elif event == "a change of concurrency":
            concurrency = "8"
            replace(folder / "renderonce.toml", "concurrency = 4", "concurrency = 8")
        else:
            replace(catalog, "/0000007.jpg", "/0000007-new.jpg")
        measure(submit(concurrency), OUTPUT)
        twice = service.bill("paid_twice")
        rendered = 10_000 + (event != "a change of concurrency")
        require(service.bill("renders") - twice == rendered, f"{tool} left rows out")
        return twice


def twice() -> None:
    events = [
        "an edit",
        "an insert in the middle",
        "a change of concurrency",
        "a crash and then an edit",
    ]
    for event in events:
        figures = [f"{tool} {paid_twice(event, tool):,}" for tool in ["recipe", "renderonce"]]
        report(f"Paid for twice, of 10,000, after {event}", ", ".join(figures))


PARTS: dict[str, Callable[[], None]] = {
    "plan": plan,
    "done": done,
    "small": small,
    "wide": wide,
    "photos": photos,
    "filters": filters,
    "family": family,
    "matrix": matrix,
    "refusals": refusals,
    "run": steady_run,
    "window": window,
    "twice": twice,
    "night": apart("churn.py", "night"),
    "looks": apart("churn.py", "looks"),
    "checks": apart("picture_checks.py"),
    "pictures": apart("pictures.py"),
    "review": apart("review_page.py"),
    "serve": serve,
    "frames": frames,
}
if "BENCH_BASELINE" in os.environ:
    PARTS["baseline"] = baseline

if __name__ == "__main__":
    if unknown := set(sys.argv[3:]) - set(PARTS):
        raise SystemExit(f"no such part: {', '.join(unknown)}. There are: {', '.join(PARTS)}")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    print("| Measure | Figure |\n|---|---|")
    for part in sys.argv[3:] or PARTS:
        PARTS[part]()
    if not sys.argv[3:]:
        shutil.rmtree(SCRATCH)
