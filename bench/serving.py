"""`renderonce serve` under many callers, and on a large ledger.

BENCH_SERVE_TAKES is the size of that ledger, a million unless it is set.
"""

import asyncio
import csv
import json
import os
import resource
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from processes import ENVIRONMENT, ROUNDS, Command, Sandbox, measure, sandbox
from shops import FORMAT, MODEL, PROMPT, shop

Report = Callable[[str, object], None]
Product = dict[str, str]

TOKEN = "bench" * 8
BUDGET = '[budget]\nusd = "1000000"'
TAKES = int(os.environ.get("BENCH_SERVE_TAKES", "1000000"))
LARGEST_ACCOUNT = ["--running-jobs", "40", "--queued-jobs", "200"]


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    async def post(self, products: list[Product], wait: int) -> list[float]:
        """Posts each in turn on one connection, and gives the seconds until it was done."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        times = []
        for product in products:
            body, began = json.dumps(product).encode(), time.perf_counter()
            head = (
                f"POST /v1/renders?wait={wait} HTTP/1.1\r\nhost: bench\r\n"
                f"authorization: Bearer {TOKEN}\r\ncontent-length: {len(body)}\r\n\r\n"
            )
            writer.write(head.encode() + body)
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            length = int(answer.split(b"content-length: ")[1].split()[0])
            results = json.loads(await reader.readexactly(length))
            times.append(time.perf_counter() - began)
            if [line["status"] for line in results.get("results", [])] != ["done"]:
                raise SystemExit(f"wrong output: {results}")
        writer.close()
        return times

    def at_once(self, callers: list[list[Product]], wait: int) -> float:
        """The seconds until every caller has all of its products."""

        async def call() -> None:
            await asyncio.gather(*(self.post(products, wait) for products in callers))

        began = time.perf_counter()
        asyncio.run(call())
        return time.perf_counter() - began

    def peak_mebibytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def serve(binary: Path, folder: Path, service: Sandbox) -> Iterator[Server]:
    command: Command = [binary, "serve", "--listen", "0", "-c", folder, "--base-url", service.url]
    environment = {**ENVIRONMENT, "RENDERONCE_TOKEN": TOKEN}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=environment
    ) as process:
        try:
            assert process.stdout is not None
            yield Server(int(process.stdout.readline().rsplit(":", 1)[1]), process.pid)
        finally:
            process.kill()


def new_products(name: str, count: int) -> list[list[Product]]:
    return [
        [{"sku": f"{name}-{n}", "title": f"{name} {n}", "brand": "Tilde"}] for n in range(count)
    ]


def require_paid_once(service: Sandbox, renders: int) -> None:
    if (service.bill("renders"), service.bill("paid_twice")) != (renders, 0):
        raise SystemExit(f"wrong output: the bill is {service.ask('bill')}")


def callers(binary: Path, scratch: Path, report: Report) -> None:
    folder = shop(scratch / "serve", 1, MODEL, PROMPT, settings=BUDGET)
    with (
        sandbox(binary, "--latency-ms", "2000", *LARGEST_ACCOUNT) as service,
        serve(binary, folder, service) as server,
    ):
        # Under a budget the first render goes alone, to prove the price.
        server.at_once(new_products("proof", 1), 120)
        one = server.at_once(new_products("one", 1), 120)
        thirty = server.at_once(new_products("thirty", 30), 120)
        require_paid_once(service, 32)
    figure = f"{thirty:.2f} s against {one:.2f} s: {thirty / one:.2f} times"
    report("`serve`: 30 callers with renders of 2 s, against one", figure)

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))
    folder = shop(scratch / "serve", 1, MODEL, PROMPT, settings=BUDGET)
    with (
        sandbox(binary, "--latency-ms", "500", *LARGEST_ACCOUNT) as service,
        serve(binary, folder, service) as server,
    ):
        server.at_once(new_products("proof", 1), 120)
        idle = server.peak_mebibytes()
        seconds = server.at_once(new_products("crowd", 1000), 120)
        require_paid_once(service, 1001)
        figure = f"{server.peak_mebibytes():.0f} MiB at most ({idle:.0f} before), {seconds:.1f} s"
    report(
        "`serve`: 1,000 waiting callers, each with a new product; the account needs 12.5 s", figure
    )


def finished(binary: Path, scratch: Path, report: Report) -> None:
    """Both ledgers are filled by real runs. No product is asked for twice in a server's life."""
    medians = {}
    with sandbox(binary) as service:
        for takes in [1000, TAKES]:
            folder = shop(scratch / f"serve-{takes}", takes, FORMAT)
            run: Command = [binary, "run", "--yes", "-c", folder, "--base-url", service.url]
            measure(run, scratch / "last.out")
            with (folder / "renderonce.toml").open("a") as campaign:
                campaign.write(f"\n{BUDGET}\n")
            with (folder / "catalog.csv").open() as catalog:
                rows = enumerate(csv.DictReader(catalog))
                products = [row for n, row in rows if n % (takes // 1000) == 0]
            times, rates = [], []
            for _ in range(min(ROUNDS, 3)):
                with serve(binary, folder, service) as server:
                    times += asyncio.run(server.post(products[:200], 0))
                    rates.append(
                        800 / server.at_once([products[200 + n : 1000 : 8] for n in range(8)], 0)
                    )
            medians[takes] = statistics.median(times)
            rate = statistics.median(rates)
            figure = f"{medians[takes] * 1000:.2f} ms; {rate:.0f} a second with 8 callers"
            report(f"`serve`: a finished product, with {takes:,} takes in the ledger", figure)
    report("The second against the first", f"{medians[TAKES] / medians[1000]:.2f} times")
