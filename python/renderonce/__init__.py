"""Renders a product catalog on Sume, and pays for each render once.

    campaign = renderonce.Campaign("spring", rows=frame, sandbox=True)
    campaign.plan().renders
    campaign.run(max_usd="50")
    campaign.results()
    campaign.render({"sku": "A-100", "title": "Mug"})

A script that calls Sume itself can take only the keys: `batch_key`, `job_key` and `check_key`.
"""

from ._campaign import Campaign
from ._errors import (
    CredentialsError,
    Error,
    FundsError,
    InputError,
    RefusedError,
    RowsFailedError,
    ServiceError,
    TimedOutError,
)
from ._keys import batch_key, check_key, job_key
from ._native import __version__
from ._reports import (
    Export,
    Line,
    Marked,
    Plan,
    Publication,
    Report,
    RowCounts,
    Spend,
    Status,
    Summary,
)

__all__ = [
    "Campaign",
    "CredentialsError",
    "Error",
    "Export",
    "FundsError",
    "InputError",
    "Line",
    "Marked",
    "Plan",
    "Publication",
    "RefusedError",
    "Report",
    "RowCounts",
    "RowsFailedError",
    "ServiceError",
    "Spend",
    "Status",
    "Summary",
    "TimedOutError",
    "__version__",
    "batch_key",
    "check_key",
    "job_key",
]

# Tracebacks, `help()` and pickles then give the names that users know.
for _name in __all__:
    if callable(globals()[_name]):
        globals()[_name].__module__ = __name__
