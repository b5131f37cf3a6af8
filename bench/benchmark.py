"""Measures renderonce beside the Python recipe, and checks that their outputs agree.

Usage: benchmark.py BINARY SCRATCH_FOLDER [PART...]
"""

import heapq
import itertools
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from processes import Command, Cost, Sandbox, measure, sandbox, side_by_side, start
from shops import FORMAT, MODEL, PROMPT, THREE_MEMBERS, replace, shop

HERE = Path(__file__).parent
BINARY = Path(sys.argv[1]).resolve()
SCRATCH = Path(sys.argv[2]).resolve()
OUTPUT = SCRATCH / "last.out"
MILLION = 1_000_000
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
    return f"{cost}: {time:.1f} times the time, {memory:.1f} times the memory"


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
    seventy = three + [f"extra {number}" for number in range(67)]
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
    "wide": wide,
    "run": steady_run,
    "window": window,
    "twice": twice,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[3:]) - set(PARTS):
        raise SystemExit(f"no such part: {', '.join(unknown)}. There are: {', '.join(PARTS)}")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    print("| Measure | Figure |\n|---|---|")
    for part in sys.argv[3:] or PARTS:
        PARTS[part]()
    if not sys.argv[3:]:
        shutil.rmtree(SCRATCH)
