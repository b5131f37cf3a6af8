"""The recipe with polars and orjson. Prints each chunk's key.

Usage: recipe_tuned.py CATALOG CONCURRENCY
"""

import hashlib
import sys

import orjson
import polars as pl


def main(catalog: str, concurrency: int) -> None:
    # The members are named in sorted order, so orjson need not sort them.
    item = pl.struct(
        caption=pl.format("{} for only {}", "brand", "price"),
        image_url="image",
        title="title",
    )
    rows = pl.scan_csv(catalog, infer_schema=False).sort("sku").select(input=item).collect()
    for chunk in rows.iter_slices(100):
        text = orjson.dumps({"c": concurrency, "i": chunk.to_dicts()})
        print("bench-" + hashlib.sha256(text).hexdigest()[:32])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
