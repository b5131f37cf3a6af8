"""Idempotency keys, for a script that calls Sume itself."""

import json
from collections.abc import Iterable, Mapping

from . import _native
from ._errors import InputError


def batch_key(prefix: str, items: Iterable[Mapping[str, object]], concurrency: int) -> str:
    """The key of one chunk: the same items and concurrency always give the same key.

    Pass the items as they are sent, with their defaults filled in.
    """
    return _native.batch_key(prefix, _dumps(list(items)), concurrency)


def job_key(namespace: str, /, **fields: object) -> str:
    """The key of one job, from the fields that define it. `namespace` must not be blank."""
    return _native.job_key(namespace, _dumps(fields))


def check_key(key: str | None) -> None:
    """Raises `InputError` for a key that the service would refuse, or take for no key at all."""
    _native.check_key(key or "")


def _dumps(value: object) -> str:
    try:
        return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    except (TypeError, ValueError) as cause:
        raise InputError("invalid_json", str(cause), "pass only what is sent as JSON") from None
