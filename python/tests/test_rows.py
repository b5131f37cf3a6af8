import datetime
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas
import polars
import pytest
from conftest import Shop, products

import renderonce

FILE = """\
sku,title,stock,weight,price,since,seen
A,Café mug,5,19.9,7.50,2026-11-27,2026-11-27T09:30:00
B,Jug,,,,,
C,Pot,12,0.1,120.00,2026-01-02,2026-01-02
"""
COLUMNS: dict[str, list[Any]] = {
    "sku": ["A", "B", "C"],
    "title": [" Café mug", "Jug", "Pot"],
    "stock": [5, None, 12],
    "weight": [19.9, float("nan"), 0.1],
    "price": [Decimal("7.50"), None, Decimal("120.00")],
    "since": [datetime.date(2026, 11, 27), None, datetime.date(2026, 1, 2)],
    "seen": [datetime.datetime(2026, 11, 27, 9, 30), None, datetime.datetime(2026, 1, 2)],
}
MAPPINGS = [{name: cells[row] for name, cells in COLUMNS.items()} for row in range(3)]
TABLES: dict[str, Callable[[], Any]] = {
    "mappings": lambda: iter(MAPPINGS),
    "pandas": lambda: pandas.DataFrame(COLUMNS),
    "pandas, nullable": lambda: pandas.DataFrame(COLUMNS).convert_dtypes(),
    "pandas, narrow": lambda: pandas.DataFrame(COLUMNS).astype({"weight": "float32"}),
    "pandas, indexed": lambda: pandas.DataFrame(COLUMNS).set_index("sku"),
    "pandas, by rows": lambda: (row for _, row in pandas.DataFrame(COLUMNS).iterrows()),
    "pandas, as text": lambda: pandas.read_csv("catalog.csv", dtype=str, keep_default_na=False),
    "polars": lambda: polars.DataFrame(COLUMNS),
    "polars, narrow": lambda: polars.DataFrame(COLUMNS).cast({"weight": polars.Float32}),
    "polars, as text": lambda: polars.read_csv("catalog.csv", infer_schema=False),
}


def test_every_table_and_product_gives_the_items_of_the_file(shop: Shop) -> None:
    Path("catalog.csv").write_text(FILE, encoding="utf-8")
    cells = " ".join(f"{{{{ {name} | default('-') }}}}" for name in COLUMNS)
    shop.edit("{{ title }}", cells)
    shop.edit('id = "sku"', 'id = "sku"\npath = "catalog.csv"')
    assert shop.command("run", "--yes")["rows"]["done"] == 3
    for name, table in TABLES.items():
        plan = renderonce.Campaign(rows=table()).plan()
        assert (plan.rows.done, plan.changes) == (3, []), name
    for product in MAPPINGS:
        assert renderonce.Campaign().render(product)[0]["status"] == "done"
    assert shop.bill() == 3


def test_a_frame_is_read_past_its_first_slice(shop: Shop) -> None:
    shop.edit('model = "gpt-image-2"', 'format = "acme/promo"')
    rows = products(20_001)
    tables: list[Any] = [rows, pandas.DataFrame(rows), polars.DataFrame(rows)]
    plans = [renderonce.Campaign(rows=table).plan() for table in tables]
    assert plans[0].renders == 20_001
    assert plans[0] == plans[1] == plans[2]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([{"sku": "A", "title": object()}], "line 1, `title`: a cell cannot hold a object"),
        ([{"sku": "A"}, {"title": {"a", "b"}}], "line 2, `title`: a cell cannot hold a set"),
        ([("A", "Mug")], "line 1: a row must be a mapping"),
        ({"sku": "A", "title": "Mug"}, "`rows` is a dict"),
        ("catalog.csv", "`rows` is a str"),
        (polars.LazyFrame({"sku": ["A"]}), "`rows` is a LazyFrame"),
        (pandas.DataFrame([["A", "B"]], columns=["sku", "sku"]), "two columns called `sku`"),
        ([], "no rows"),
        ([{"sku": "A", "name": "Mug"}], "title"),
        ([{"sku": "A", "title": None}], "invalid"),
        (None, "path"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_rows_that_cannot_be_read_buy_nothing(shop: Shop, rows: Any, words: str) -> None:
    with pytest.raises(renderonce.InputError) as raised:
        renderonce.Campaign(rows=rows).run()
    assert words in str(raised.value)
    assert shop.bill("submits") == 0
