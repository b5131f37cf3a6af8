"""The recipe in plain Python. Prints each chunk's key, or with a URL submits each chunk.

Usage: recipe_plain.py CATALOG CONCURRENCY [URL]
"""

import csv
import hashlib
import json
import sys
import urllib.request


def item(row: dict[str, str]) -> object:
    caption = f"{row['brand']} for only {row['price']}"
    return {"input": {"title": row["title"], "image_url": row["image"], "caption": caption}}


def main(catalog: str, concurrency: int, url: str | None) -> None:
    with open(catalog, encoding="utf-8", newline="") as file:
        rows = [(row["sku"], item(row)) for row in csv.DictReader(file)]
    rows.sort(key=lambda row: row[0])
    for start in range(0, len(rows), 100):
        chunk = [item for _, item in rows[start : start + 100]]
        text = json.dumps(
            {"c": concurrency, "i": chunk},
            sort_keys=True,
            separators=(",", ":"),
            ensure_ascii=False,
        )
        key = "bench-" + hashlib.sha256(text.encode()).hexdigest()[:32]
        if url is None:
            print(key)
            continue
        request = urllib.request.Request(
            f"{url}/v1/formats/acme/product-promo/bulk-runs",
            json.dumps({"concurrency": concurrency, "items": chunk}).encode(),
            {
                "Authorization": "Bearer bench",
                "Content-Type": "application/json",
                "Idempotency-Key": key,
            },
        )
        with urllib.request.urlopen(request) as reply:
            print(key, json.load(reply)["data"]["id"])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3] if sys.argv[3:] else None)
