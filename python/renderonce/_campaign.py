"""The campaign. Each method hands its arguments to the engine, and waits."""

import datetime
import json
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, Literal, TypeVar

from . import _native, _rows, _waiting
from ._errors import InputError, RowsFailedError, error
from ._reports import Export, Line, Marked, Plan, Publication, Report, Spend, Status, Summary

_Path = str | os.PathLike[str]
_Ids = str | Iterable[str]
_Seconds = float | datetime.timedelta
_Day = str | datetime.date
_R = TypeVar("_R", bound=Report)


class Campaign:
    """A `renderonce.toml`, with its ledger and its service.

    Methods are the commands of the same names, and their flags are keywords. Each reads the
    campaign's file, the environment and the ledger anew. Threads and forked workers can share one
    campaign. Ctrl-C stops any call, and repeating a call pays for nothing twice.

    Args:
        path: The campaign's file or folder.
        rows: A DataFrame of pandas or polars, or any iterable of mappings, in the place of the
            catalog's file. It is copied. `None` and NaN are blanks.
        sandbox: Use the built-in stand-in for Sume: free, with its own ledger and results.
        ledger: A SQLite file or a `postgres://` URL. Left out, `RENDERONCE_LEDGER`, or else a file
            beside the campaign.
        base_url: The service's address. Left out, `SUME_API_BASE_URL`, or else Sume's.
        api_key: Left out, `SUME_API_KEY`, or else the key that Sume's own CLI has saved.
        quiet: Show no progress. Warnings go to the logger `renderonce` either way.
    """

    def __init__(
        self,
        path: _Path = "renderonce.toml",
        *,
        rows: _rows.Frame | Iterable[Mapping[str, object]] | None = None,
        sandbox: bool = False,
        ledger: _Path | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        quiet: bool = False,
    ) -> None:
        self._quiet = quiet
        self._has_rows = rows is not None
        self._options: dict[str, Any] = {
            "path": os.path.abspath(path),
            "sandbox": sandbox,
            "ledger": ledger,
            "base_url": base_url,
            "api_key": api_key,
        }
        table = None if rows is None else _rows.read(rows)
        self._native = _native.Campaign(_dumps(self._options), table)
        self._options["ledger"] = self._native.ledger()

    def __repr__(self) -> str:
        return f"Campaign({self._options['path']!r}, sandbox={self._options['sandbox']})"

    def __getstate__(self) -> dict[str, Any]:
        if self._has_rows:
            raise TypeError("a Campaign with `rows` cannot be pickled: make one in each worker")
        return {**self._options, "quiet": self._quiet}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Campaign.__init__(self, **state)

    def plan(
        self,
        *,
        limit: int | None = None,
        only: _Ids | None = None,
        sample: int | None = None,
        by: str | None = None,
        skip_invalid: bool = False,
        out: _Path | None = None,
    ) -> Plan:
        """What `run` would pay for, and why. It spends nothing, and needs no API key.

        `out` saves the plan, for `run(plan=...)`. The other arguments are those of `run`. Invalid
        rows raise `InputError`, whose `report` is the plan, unless they are to be skipped.
        """
        rows = _part(limit, only, sample, by, skip_invalid)
        return self._report(Plan, "plan", rows=rows, out=out)

    def run(
        self,
        *,
        max_usd: str | float | Decimal | None = None,
        max_renders: int | None = None,
        limit: int | None = None,
        only: _Ids | None = None,
        sample: int | None = None,
        by: str | None = None,
        skip_invalid: bool = False,
        plan: _Path | None = None,
        replace: bool = False,
        no_wait: bool = False,
        timeout: _Seconds | None = None,
        start_over: bool = False,
    ) -> Summary:
        """Pays for what is owed, without asking, and waits for the renders.

        A run in which some rows failed returns its report. One that stops short raises an `Error`.

        Args:
            max_usd: Refuse a plan that costs more, and stop before real charges pass it.
            max_renders: Refuse a plan of more renders.
            limit: Send only so many renders. 0 only finishes what was sent before.
            only: Send only these rows or products.
            sample: Send only so many products, the same ones each time.
            by: Spread the sample over this column's values.
            skip_invalid: Go on without the invalid rows.
            plan: Pay only for what this saved plan shows, up to its price.
            replace: Consent to a large change, which renders many finished rows again.
            no_wait: Send as much as Sume takes at once, and return. A later run collects it.
            timeout: Raise `TimedOutError` after so many seconds.
            start_over: Set aside the receipts that cannot be recovered, and maybe pay again.
        """
        return self._report(
            Summary,
            "run",
            rows=_part(limit, only, sample, by, skip_invalid),
            max_usd=None if max_usd is None else str(max_usd),
            max_renders=max_renders,
            plan=plan,
            replace=replace,
            no_wait=no_wait,
            timeout=timeout,
            start_over=start_over,
        )

    def render(
        self, product: Mapping[str, object], *, timeout: _Seconds | None = None
    ) -> list[Line]:
        """Renders one product unless it has its render already, and waits for it.

        `product` holds its columns. The result has a line for each combination, as in `results`,
        and none if `where` leaves the product out. A render that failed is a line too, whose
        `status` is `failed`. Only the campaign's `[budget]` caps what these calls spend.

        After `timeout` seconds it raises `TimedOutError`, and the same call collects the render.
        """
        task = self._start("render", product=_product(product), timeout=timeout)
        _waiting.wait(task, self._quiet)
        return _lines(task)

    async def render_async(
        self, product: Mapping[str, object], *, timeout: _Seconds | None = None
    ) -> list[Line]:
        """As `render`, for asyncio. Once it is cancelled, it sends nothing more."""
        task = self._start("render", product=_product(product), timeout=timeout)
        await _waiting.wait_async(task)
        return _lines(task)

    def results(self) -> list[Line]:
        """A line for each row, in the catalog's order, as in an export to JSON Lines."""
        task = self._start("results")
        _waiting.wait(task, self._quiet)
        return _lines(task)

    def status(self) -> Status:
        """Where the rows stand, and what has been spent. It does not ask the service."""
        return self._report(Status, "status")

    def spend(
        self,
        *,
        by: str = "month",
        all: bool = False,
        since: _Day | None = None,
        until: _Day | None = None,
    ) -> Spend:
        """What was paid, `by` day, week, month, campaign, target or a column of the catalog.

        `all` counts every campaign of the ledger. `since` and `until` are days in UTC, both
        included.
        """
        return self._report(Spend, "spend", by=by, all=all, since=since, until=until)

    def approve(
        self,
        *ids: _Ids,
        all: bool = False,
        take: str | None = None,
        file: int | None = None,
        as_: str | None = None,
    ) -> Marked:
        """Approves the takes that rows show, or with `all` those of every done row.

        `take` names an older take, and `file` one of a take's pictures, from 1. Here and in the
        other decisions, `as_` says who decides. Left out, `RENDERONCE_REVIEWER` does.
        """
        return self._decide("approve", _chosen(ids, all), as_, take=take, file=file)

    def reject(
        self,
        *ids: _Ids,
        reason: str | None = None,
        take: str | None = None,
        as_: str | None = None,
    ) -> Marked:
        """Rejects the takes that rows show. The next run pays for new ones."""
        return self._decide("reject", _chosen(ids, False), as_, take=take, reason=reason)

    def redo(
        self, *ids: _Ids, all: bool = False, undo: bool = False, as_: str | None = None
    ) -> Marked:
        """Marks finished rows for another take, or with `undo` takes that back."""
        return self._decide("undo_redo" if undo else "redo", _chosen(ids, all), as_)

    def retry(self, *ids: _Ids, all: bool = False, as_: str | None = None) -> Marked:
        """Marks these failed rows for another take, or with no argument every failed row."""
        return self._decide("retry", _chosen(ids, all or not ids), as_)

    def keep(
        self, *ids: _Ids, all: bool = False, reworded: bool = False, as_: str | None = None
    ) -> Marked:
        """Accepts the renders that changed rows already have.

        `reworded` means the rows that differ only because `[item]` or the target was edited.
        """
        decision = "keep_reworded" if reworded else "keep"
        return self._decide(decision, _chosen(ids, all or reworded), as_)

    def publish(self, *, dry_run: bool = False, channel: str | None = None) -> Publication:
        """Copies the renders to every channel's folder or bucket, or to one channel's."""
        return self._report(Publication, "publish", dry_run=dry_run, channel=channel)

    def export(
        self,
        path: _Path,
        *,
        for_: Literal["shopify", "woocommerce", "merchant"] | None = None,
        channel: str | None = None,
    ) -> Export:
        """Writes the results to a file of the kind that its name ends in, such as `.xlsx`.

        With `for_`, it writes the file that this shop imports, with the URLs of `channel`.
        """
        return self._report(Export, "export", path=path, shop=for_, channel=channel)

    def _decide(
        self, decision: str, ids: list[str] | None, reviewer: str | None, **more: object
    ) -> Marked:
        return self._report(Marked, "decide", decision=decision, ids=ids, reviewer=reviewer, **more)

    def _start(self, operation: str, /, **arguments: object) -> _native.Task:
        return self._native.start(_dumps({operation: arguments}))

    def _report(self, kind: type[_R], operation: str, /, **arguments: object) -> _R:
        task = self._start(operation, **arguments)
        _waiting.wait(task, self._quiet)
        outcome = json.loads(task.take_outcome())
        report = kind(outcome["report"] or {})
        if outcome["error"] is None:
            return report
        failure = error(*outcome["error"])
        if outcome["report"] is not None:
            if isinstance(failure, RowsFailedError):
                vars(report)["error"] = failure
                return report
            failure.report = report
        raise failure


def _lines(task: _native.Task) -> list[Line]:
    outcome = json.loads(task.take_outcome())
    if outcome["error"] is not None:
        raise error(*outcome["error"])
    lines: list[Line] = outcome["report"]
    return lines


def _product(product: Mapping[str, object]) -> str:
    try:
        return _rows.to_json(dict(product))
    except (TypeError, ValueError) as cause:
        hint = "pass a mapping from the names of its columns to their values"
        raise InputError("invalid_catalog", f"the product: {cause}", hint) from None


def _flat(ids: Iterable[object]) -> list[str]:
    groups = (it if isinstance(it, Iterable) and not isinstance(it, str) else [it] for it in ids)
    return [str(id) for group in groups for id in group]


def _chosen(ids: tuple[_Ids, ...], is_all: bool) -> list[str] | None:
    """`None` for all rows. An empty list means none, as when a filter has found nothing."""
    if bool(ids) == is_all:
        raise InputError("usage", "give either the rows' ids or `all=True`")
    return None if is_all else _flat(ids)


def _part(
    limit: int | None, only: _Ids | None, sample: int | None, by: str | None, skip_invalid: bool
) -> dict[str, object]:
    ids = [] if only is None else _flat([only])
    # The engine would take an empty list for the whole catalog.
    if only is not None and not ids:
        limit = 0
    return {"limit": limit, "only": ids, "sample": sample, "by": by, "skip_invalid": skip_invalid}


def _dumps(arguments: Mapping[str, object]) -> str:
    def plain(value: Any) -> object:
        if isinstance(value, datetime.timedelta):
            return value.total_seconds()
        if isinstance(value, datetime.date):
            return value.strftime("%Y-%m-%d")
        # A count may be an integer of numpy's.
        return value.__index__() if hasattr(value, "__index__") else os.fsdecode(value)

    return json.dumps(arguments, default=plain)
