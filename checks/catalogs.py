"""Holds `plan` and `init` against a folder of real catalogs.

    python checks/catalogs.py target/debug/renderonce FOLDER

FOLDER has campaign files, their catalogs, and `expected.json`, which gives for each
campaign, by its file's stem, what `plan` must find on an empty ledger: `rows`,
`renders`, `submissions`, `first_key` and `last_key`. The folder is only read.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

TIMEOUT_SECONDS = 300
# Nothing here needs the network. Should that change, it must not reach the real service.
NO_SERVICE = "http://127.0.0.1:9"


class CheckError(Exception):
    """Something is not as it should be."""


def expect(what: str, got: object, wanted: object) -> None:
    if got != wanted:
        raise CheckError(f"{what}: wanted {wanted!r}, got {got!r}")


def run(binary: Path, folder: Path, *arguments: str) -> str:
    """The standard output of a command that must exit with 0."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SUME_", "RENDERONCE_"))
    }
    done = subprocess.run(
        [binary, *arguments],
        cwd=folder,
        env=environment | {"SUME_API_BASE_URL": NO_SERVICE},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if done.returncode != 0:
        output = (done.stderr + done.stdout)[:2000]
        raise CheckError(f"`{arguments[0]}` exited with {done.returncode}:\n{output}")
    return done.stdout


def plan(binary: Path, folder: Path) -> Any:
    planned = json.loads(run(binary, folder, "plan", "--json"))
    expect("invalid rows", planned["invalid"], [])
    expect("the count of invalid rows", planned["rows"]["invalid"], 0)
    if not planned["submissions"]:
        raise CheckError("the plan has no submission")
    return planned


def catalog_of(campaign: Path) -> Path:
    """The catalog's path, relative to the campaign's folder."""
    return Path(tomllib.loads(campaign.read_text(encoding="utf-8"))["catalog"]["path"])


def check_plan(binary: Path, campaign: Path, wanted: object, scratch: Path) -> str:
    catalog = catalog_of(campaign)
    (scratch / catalog).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(campaign.parent / catalog, scratch / catalog)
    shutil.copyfile(campaign, scratch / "renderonce.toml")
    planned = plan(binary, scratch)
    found = {
        "rows": planned["rows"]["total"],
        "renders": planned["renders"],
        "submissions": len(planned["submissions"]),
        "first_key": planned["submissions"][0]["key"],
        "last_key": planned["submissions"][-1]["key"],
    }
    expect("the plan", found, wanted)
    return f"{found['rows']} rows, {found['renders']} renders"


def check_init(binary: Path, catalog: Path, scratch: Path) -> str:
    shutil.copyfile(catalog, scratch / catalog.name)
    run(binary, scratch, "init", catalog.name)
    planned = plan(binary, scratch)
    return f"{planned['rows']['total']} rows, {planned['renders']} renders"


def passes(name: str, check: Callable[[Path], str]) -> bool:
    """Runs a check in an empty folder, and prints how it went."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(f"ok    {name}: {check(Path(scratch))}", flush=True)
        except (CheckError, OSError, subprocess.TimeoutExpired) as error:
            print(f"FAIL  {name}: {error}", flush=True)
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description="Holds plan and init against real catalogs.")
    parser.add_argument("binary", type=Path, help="the renderonce command")
    parser.add_argument("folder", type=Path, help="campaigns, catalogs and expected.json")
    arguments = parser.parse_args()
    binary: Path = arguments.binary.resolve()
    folder: Path = arguments.folder

    campaigns = sorted(folder.glob("*.toml"))
    if not campaigns:
        sys.exit(f"{folder} has no campaign")
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    if unmatched := sorted(set(expected) ^ {campaign.stem for campaign in campaigns}):
        sys.exit(f"expected.json and the campaign files differ in: {', '.join(unmatched)}")

    outcomes = [
        passes(f"plan {path.name}", partial(check_plan, binary, path, expected[path.stem]))
        for path in campaigns
    ]
    outcomes += [
        passes(f"init {path.name}", partial(check_init, binary, path))
        for path in sorted({folder / catalog_of(campaign) for campaign in campaigns})
    ]
    if not all(outcomes):
        sys.exit(f"{outcomes.count(False)} of {len(outcomes)} checks failed")


if __name__ == "__main__":
    main()
