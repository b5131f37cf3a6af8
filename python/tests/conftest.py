"""The tests run against the installed wheel, from outside the checkout: see checks/install.sh.

What was paid is judged by the bill of a sandbox that the wheel's own command serves.
"""

import json
import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

import renderonce

CHECKOUT = Path(__file__).parents[2]
CAMPAIGN = """\
name = "spring"
[catalog]
id = "sku"
[target]
model = "gpt-image-2"
[item]
prompt = "A photo of {{ title }}"
"""
# Longer than any test, so a render is under way until the test ends.
FOR_EVER_MS = 3_600_000


def products(count: int) -> list[dict[str, Any]]:
    return [{"sku": f"S{number}", "title": f"Item {number}"} for number in range(count)]


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.01)


class Shop:
    """A campaign in the working folder, and the service that the environment names."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.file = Path("renderonce.toml").absolute()
        self.file.write_text(CAMPAIGN)

    def edit(self, old: str, new: str) -> None:
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def add(self, tables: str) -> None:
        self.file.write_text(f"{self.file.read_text()}{tables}\n")

    def bill(self, member: str = "renders") -> int:
        return int(self._ask("bill")[member])

    def switch(self, **switches: object) -> None:
        self._ask("switches", json.dumps(switches).encode())

    def command(self, *words: str) -> Any:
        ran = subprocess.run(["renderonce", *words, "--json"], capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    def _ask(self, route: str, body: bytes | None = None) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/sandbox/{route}", body) as reply:
            return json.load(reply)


@pytest.fixture(autouse=True)
def apart(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Nothing may reach a real account or ledger."""
    assert CHECKOUT / "python" not in Path(renderonce.__file__).parents
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("SUME_", "RENDERONCE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SUME_CLI_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("SUME_API_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def shop(apart: None, monkeypatch: pytest.MonkeyPatch) -> Iterator[Shop]:
    command = [sys.executable, "-m", "renderonce", "sandbox", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sandbox:
        try:
            assert sandbox.stdout is not None
            url = sandbox.stdout.readline().strip()
            monkeypatch.setenv("SUME_API_BASE_URL", url)
            monkeypatch.setenv("SUME_API_KEY", "key-of-the-tests")
            yield Shop(url)
        finally:
            sandbox.kill()
