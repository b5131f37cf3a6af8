"""The examples of the guide, as they are printed."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import CHECKOUT

import renderonce

GUIDE = (CHECKOUT / "docs/guides/programs.md").read_text(encoding="utf-8")


def blocks(language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)


def printed(*command: str) -> str:
    ran = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def billed() -> int:
    campaign = renderonce.Campaign("spring", rows=[{"sku": "X", "title": "X"}], sandbox=True)
    return int(campaign.run(limit=0).sandbox_bill.renders)


@pytest.fixture(autouse=True)
def spring(apart: None) -> None:
    Path("spring").mkdir()
    Path("spring/renderonce.toml").write_text(blocks("toml")[0])


def test_the_frame() -> None:
    first, second = (printed(sys.executable, "-c", blocks("python")[0]) for _ in range(2))
    assert first.startswith("2 renders for 0.12") and second.startswith("0 renders")
    assert (first.count("done"), billed()) == (2, 2)


def test_the_save_hook() -> None:
    first, second = printed(sys.executable, "-c", blocks("python")[1]).splitlines()
    assert first == second and first.startswith("['http://127.0.0.1")
    assert billed() == 1


@pytest.mark.skipif(sys.platform == "win32", reason="it is written for a POSIX shell")
def test_curl() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    example = blocks("sh")[0].replace("4300", str(port))
    shell = shutil.which("bash") or "sh"
    stop = "trap 'kill $!; wait' EXIT; export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1"
    answer = printed(shell, "-ec", f"{stop}\n{example}").splitlines()[-1]
    (line,) = json.loads(answer)["results"]
    assert (line["id"], line["status"], billed()) == ("A-103", "done", 1)
