"""Whole processes, timed from outside, and the sandbox that they talk to."""

import json
import os
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Command = Sequence[str | Path]

# Nothing of the caller's may reach a process: neither a proxy nor a real API key.
ENVIRONMENT = {"SUME_API_KEY": "bench", "SUME_API_BASE_URL": "http://127.0.0.1:9"}
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "5"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    # On all cores together. Other programs disturb it less than they do the wall time.
    processor_seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return (
            f"{self.seconds:.2f} s ({self.processor_seconds:.2f} s CPU), {self.mebibytes:.0f} MiB"
        )


def start(command: Command, output: Path) -> subprocess.Popen[bytes]:
    with output.open("wb") as out, output.with_suffix(".err").open("wb") as err:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=ENVIRONMENT
        )


def measure(command: Command, output: Path, exit_code: int = 0) -> Cost:
    """Wall time and peak resident memory. A child's peak starts at ours, so we stay small."""
    began = time.perf_counter()
    process = start(command, output)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    process.returncode = status
    if os.waitstatus_to_exitcode(status) != exit_code:
        raise SystemExit(f"{command} failed:\n{output.with_suffix('.err').read_text()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def side_by_side(commands: dict[str, Command], folder: Path) -> dict[str, Cost]:
    """Medians of rounds in which the commands take turns. Each writes `<name>.out`."""
    rounds = [
        {name: measure(command, folder / f"{name}.out") for name, command in commands.items()}
        for _ in range(ROUNDS)
    ]
    return {
        name: Cost(
            statistics.median(costs[name].seconds for costs in rounds),
            statistics.median(costs[name].processor_seconds for costs in rounds),
            statistics.median(costs[name].mebibytes for costs in rounds),
        )
        for name in commands
    }


@dataclass(frozen=True)
class Sandbox:
    url: str

    def ask(self, route: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/sandbox/{route}", data) as reply:
            return json.load(reply)

    def bill(self, member: str) -> int:
        return int(self.ask("bill")[member])


@contextmanager
def sandbox(binary: Path, *switches: str) -> Iterator[Sandbox]:
    command: Command = [binary, "sandbox", "--listen", "127.0.0.1:0", *switches]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=ENVIRONMENT
    ) as process:
        try:
            assert process.stdout is not None
            yield Sandbox(process.stdout.readline().strip())
        finally:
            process.kill()
