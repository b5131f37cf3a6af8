"""Threads, forks, the event loop, Ctrl-C and progress."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import types
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import pytest
from conftest import FOR_EVER_MS, Shop, products, wait_until

import renderonce
from renderonce import Campaign

on_unix = pytest.mark.skipif(sys.platform == "win32", reason="it needs fork, signals or a pty")
RUN = "renderonce.Campaign(rows=[{'sku': 'A', 'title': 'Mug'}]).run()"


@contextmanager
def script(code: str, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    start = "import logging, renderonce; logging.basicConfig(level='INFO')"
    options = {"stderr": subprocess.PIPE, **options}
    with subprocess.Popen(
        [sys.executable, "-c", f"{start}\n{code}"], text=True, **options
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def interrupt(child: "subprocess.Popen[str]") -> None:
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")


@pytest.mark.parametrize("sandbox", [False, True])
def test_threads_share_their_renders(shop: Shop, sandbox: bool) -> None:
    campaign = Campaign(rows=products(4), sandbox=sandbox)
    with ThreadPoolExecutor(13) as threads:
        run = threads.submit(campaign.run)
        results = list(threads.map(campaign.render, products(4) * 3))
    assert run.exception() is None
    assert len({lines[0]["take_id"] for lines in results if lines[0]["status"] == "done"}) == 4
    assert (campaign.run().sandbox_bill.renders if sandbox else shop.bill()) == 4


@on_unix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_that_are_forked_after_calls_share_their_renders(shop: Shop) -> None:
    campaign = Campaign(rows=products(5))
    campaign.run(limit=1)
    campaign.render(products(2)[1])

    def work() -> None:
        assert all(campaign.render(it)[0]["status"] == "done" for it in products(4))
        assert campaign.run().rows.done == 5

    workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    work()
    for worker in workers:
        worker.join(60)
        worker.kill()
    assert ([worker.exitcode for worker in workers], shop.bill()) == ([0, 0, 0], 5)


@on_unix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_renders_overlap_and_a_cancelled_one_is_resumed(shop: Shop) -> None:
    shop.switch(latency_ms=FOR_EVER_MS)
    campaign = Campaign()

    def in_a_child() -> None:
        with pytest.raises(renderonce.InputError, match="forked while"):
            campaign.render(products(1)[0])

    async def start_and_cancel(is_forked: bool) -> None:
        tasks = [asyncio.create_task(campaign.render_async(it)) for it in products(5)]
        await asyncio.to_thread(wait_until, lambda: shop.bill() == 5)
        if is_forked:
            child = multiprocessing.get_context("fork").Process(target=in_a_child)
            child.start()
            child.join(60)
            assert child.exitcode == 0
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)

    asyncio.run(start_and_cancel(True))
    asyncio.run(start_and_cancel(False))
    shop.switch(latency_ms=0)
    assert asyncio.run(campaign.render_async(products(6)[5]))[0]["status"] == "done"
    assert (shop.bill(), shop.bill("paid_twice")) == (6, 0)


def test_a_cancelled_render_sends_nothing_more(shop: Shop) -> None:
    shop.switch(submit_retry_after_seconds=1)
    campaign = Campaign()

    async def cancel() -> None:
        task = asyncio.create_task(campaign.render_async(products(1)[0]))
        await asyncio.to_thread(wait_until, lambda: shop.bill("submits"))
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    # This one sits out a whole wait, after which the first would have tried again.
    shop.switch(submit_retry_after_seconds=None, latency_ms=1500)
    campaign.render(products(2)[1])
    assert shop.bill() == 1


@on_unix
def test_ctrl_c_stops_a_run_and_one_that_waits_for_its_lock(shop: Shop) -> None:
    shop.switch(latency_ms=FOR_EVER_MS)
    with script(RUN) as first:
        wait_until(shop.bill)
        with script(RUN.replace("Mug", "Jug")) as second:
            assert second.stderr is not None
            assert any("this call waits" in line for line in second.stderr)
            interrupt(second)
        interrupt(first)
    with script(RUN.replace(".run()", ".run(no_wait=True)")) as third:
        assert third.wait(60) == 0
    assert shop.bill("submits") == 1


@on_unix
def test_ctrl_c_ends_the_command_as_it_does_the_binary(shop: Shop) -> None:
    shop.switch(latency_ms=FOR_EVER_MS)
    shop.edit('id = "sku"', 'id = "sku"\npath = "catalog.csv"')
    shop.file.with_name("catalog.csv").write_text("sku,title\nA,Mug\n")
    with subprocess.Popen(["renderonce", "run", "--yes"], stderr=subprocess.PIPE, text=True) as run:
        wait_until(shop.bill)
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode == 130


@on_unix
def test_progress_shows_in_a_terminal(shop: Shop) -> None:
    shop.switch(latency_ms=FOR_EVER_MS)
    screen, terminal = os.openpty()
    with script(RUN, stderr=terminal):
        os.close(terminal)
        shown = b""
        while b"0 of 1 done, 1 running" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)


def test_progress_shows_in_a_notebook_and_not_in_a_log(
    shop: Shop, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    shop.switch(latency_ms=1000)
    Campaign(rows=products(1)).run()
    assert capsys.readouterr() == ("", "")
    monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    Campaign(rows=products(2)).run()
    assert "0 of 1 done" in capsys.readouterr().out
