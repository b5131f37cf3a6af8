"""One class of error for each of the command's exit codes."""

from typing import ClassVar

from ._reports import Report


class Error(Exception):
    """Whatever keeps a call from doing its work. Repeating the call is always safe.

    Attributes:
        code: A name to match on, such as `invalid_rows`.
        message: What went wrong.
        hint: The cure, where one is known.
        report: What a plan, a run or a publication had come to when it stopped.
        exit_code: What the command exits with.
    """

    exit_code: ClassVar[int] = 1

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint
        self.report: Report | None = None

    def __str__(self) -> str:
        return self.message if self.hint is None else f"{self.message}\n  hint: {self.hint}"


class ServiceError(Error):
    """The network, the service, the ledger or a file failed, or something is left in doubt."""


class InputError(Error, ValueError):
    """The campaign, a row or an argument is at fault."""

    exit_code = 2


class CredentialsError(Error):
    """The API key is missing, or was refused."""

    exit_code = 3


class RefusedError(Error):
    """The service refused the work, or a key is in conflict."""

    exit_code = 4


class RowsFailedError(Error):
    """Some rows failed. A run does not raise it: it is the `error` of the run's report."""

    exit_code = 5


class TimedOutError(Error):
    """The time ran out. What was sent goes on at the service, and the same call collects it."""

    exit_code = 6


class FundsError(Error):
    """The funds ran out, or a cap or a budget would be passed."""

    exit_code = 7


_BY_EXIT_CODE = {kind.exit_code: kind for kind in Error.__subclasses__()}


def error(exit_code: int, code: str, message: str, hint: str | None) -> Error:
    """The Rust half makes its errors with this too."""
    return _BY_EXIT_CODE.get(exit_code, Error)(code, message, hint)
