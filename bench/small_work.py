"""Work that must not cost the whole history: a run with nothing to do, and one decision."""

import json
import os
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from processes import ENVIRONMENT, Command, measure, sandbox, side_by_side
from shops import replace, shop

DECISIONS = 500
SCREEN = 60


def lines(binary: Path, scratch: Path, rows: int = 100_000) -> Iterator[tuple[str, str]]:
    """Each measure with its figure. The ledgers are filled by real runs."""
    decisions = {}
    for count, downloads in [(1000, False), (rows, False), (rows // 5, True)]:
        folder = shop(scratch / "small-work", count)
        if downloads:
            replace(folder / "renderonce.toml", "download = false", "download = true")
        with sandbox(binary, "--tiny-files") as service:
            status: Command = [binary, "status", "-c", folder]
            run: Command = [binary, "run", "--yes", "-c", folder, "--base-url", service.url]
            measure(run, scratch / "last.out")
            costs = side_by_side({"idle": run, "status": status}, scratch)
            if service.bill("renders") != count:
                raise SystemExit("wrong output: a run with nothing to do has paid")
        if count > 1000:
            ratio = costs["idle"].processor_seconds / costs["status"].processor_seconds
            files = "their files" if downloads else "no files"
            yield (
                f"`run` with nothing to do, on {count:,} rows with {files}",
                f"{costs['idle']}: {ratio:.2f} times the CPU of `status`",
            )
        if not downloads:
            decisions[count] = decide(binary, folder)
    for count, (wall_ms, processor_ms) in decisions.items():
        yield (
            f"A decision on the served page and its new cards, at {count:,} rows",
            f"{wall_ms:.1f} ms ({processor_ms:.1f} ms of the server's CPU)",
        )


def decide(binary: Path, folder: Path) -> tuple[float, float]:
    """The mean time of a decision, and the server's CPU time for it, in milliseconds."""
    command: Command = [binary, "review", "--quiet", "-c", folder]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT) as server:
        assert server.stdout is not None
        url = server.stdout.readline().strip()

        def call(body: object) -> Any:
            with opener.open(f"{url}api", json.dumps(body).encode()) as reply:
                return json.load(reply)

        def cards(first: int) -> Any:
            return call({"cards": {"edition": 0, "rows": list(range(first, first + SCREEN))}})

        try:
            screen = cards(0)
            began, processor = time.perf_counter(), processor_seconds(server.pid)
            for row in range(DECISIONS):
                card = screen["cards"][0]
                verdict = "approved" if row % 2 else "rejected"
                take = card["takes"][0]["id"]
                decision = {"id": card["id"], "take_id": take, "verdict": verdict, "seen": None}
                call({"decide": {"decisions": [decision]}})
                screen = cards(row + 1)
            seconds = time.perf_counter() - began, processor_seconds(server.pid) - processor
        finally:
            server.kill()
    if screen["summary"]["asked"] != DECISIONS // 2:
        raise SystemExit("wrong output: not every rejection was stored")
    return seconds[0] * 1000 / DECISIONS, seconds[1] * 1000 / DECISIONS


def processor_seconds(process_id: int) -> float:
    fields = Path(f"/proc/{process_id}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
