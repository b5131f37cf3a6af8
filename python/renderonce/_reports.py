"""What the methods return: the members of the command's `--json`. Amounts of money are text."""

from collections.abc import Mapping
from typing import Any, TypedDict


class Report:
    """A JSON object whose members are attributes. `report["name"]` gives one too.

    An optional member that the JSON leaves out is `None`.
    """

    def __init__(self, members: Mapping[str, Any]) -> None:
        vars(self).update({name: _nested(value) for name, value in members.items()})

    def to_dict(self) -> dict[str, Any]:
        """The members as `--json` has them."""
        return {name: _flat(value) for name, value in vars(self).items()}

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        members = (f"{name}={_brief(value)}" for name, value in vars(self).items())
        return f"{type(self).__name__}({', '.join(members)})"


def _nested(value: Any) -> Any:
    if isinstance(value, list):
        return [_nested(element) for element in value]
    return Report(value) if isinstance(value, dict) else value


def _flat(value: Any) -> Any:
    if isinstance(value, list):
        return [_flat(element) for element in value]
    if isinstance(value, Exception):
        return {name: getattr(value, name) for name in ("code", "message", "hint")}
    return value.to_dict() if isinstance(value, Report) else value


def _brief(value: Any) -> str:
    """A plan can list ten thousand submissions."""
    if isinstance(value, list) and len(value) > 3:
        return f"[{value[0]!r}, and {len(value) - 1} more]"
    return repr(value)


class RowCounts(Report):
    """How many rows have each status."""

    total: int
    new: int
    changed: int
    again: int
    running: int
    in_doubt: int
    done: int
    failed: int
    invalid: int
    waiting: int


class Plan(Report):
    """What a run would pay for."""

    campaign: str
    target: str
    sheet: str | None
    rows: RowCounts
    products: int | None = None
    combinations: int | None = None
    renders: int
    replays: int
    estimate_usd: str | None
    price_is_proven: bool
    budget: Any = None
    removed: int
    replacements: int
    same_photo: int
    groups: list[Any]
    with_reasons: list[Any]
    submissions: list[Any]
    waiting: list[Any]
    doubts: list[Any]
    conflicts: list[Any]
    invalid: list[Any]
    changes: list[Any]
    warnings: list[str]
    notes: list[str]


class Status(Report):
    """Where the rows stand, and what has been spent."""

    campaign: str
    target: str
    rows: RowCounts
    flagged: int
    submissions: Any
    doubts: list[Any]
    failures: list[Any]
    waiting: list[Any]
    spent_usd: str
    costs_unknown: int
    budget: Any = None


class Summary(Status):
    """What a run did, and the status after it. `error` is set if some rows failed."""

    submitted: int
    downloaded: int
    run_usd: str
    left_out: list[Any] | None = None
    results: str
    gallery: str | None
    sandbox_bill: Any = None
    error: Any = None


class Spend(Report):
    """What was paid. Each group has `key`, `renders` and `usd`."""

    usd: str
    costs_unknown: int
    groups: list[Any]


class Marked(Report):
    """How many rows a decision changed, and where the rows stand now."""

    marked: int
    skipped: list[Any]
    rows: RowCounts


class Publication(Report):
    """What was copied. `error` is set if some rows' files were not."""

    destination: str
    dry_run: bool
    rows: int
    rows_left_out: int
    files: int
    already_there: int
    copied: int
    replaced: int
    bytes: int
    to_copy: list[Any]
    left_out: list[Any]
    edited: list[Any]
    edited_downloads: list[str]
    channels: Any = None
    failed: list[Any]
    error: Any = None


class Export(Report):
    """What was written. The optional members are those of a shop's file."""

    path: str
    rows: int
    products: int | None = None
    added: int | None = None
    removed: int | None = None
    left_out: list[Any] | None = None
    remove_by_hand: list[Any] | None = None
    warnings: list[str] | None = None


class Line(TypedDict):
    """One row's result. `files` are relative to the campaign's folder."""

    id: str
    status: str
    key: str | None
    submission_id: str | None
    urls: list[str]
    files: list[str]
    cost_usd: str | None
    refunded: bool
    error: str | None
    take_id: str | None
    verdict: str | None
    reason: str | None
    decided_by: str | None
    flags: list[str]
    published: list[str]
    channels: dict[str, list[str]]
    matrix: dict[str, Any]
