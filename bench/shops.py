"""The benchmark's catalogs and campaigns. The same arguments give the same bytes."""

import csv
import random
import shutil
from array import array
from pathlib import Path

KINDS = ["Mug", "Kettle", "Crème brûlée dish", "Lamp", "Théière", "Rug", "Jug", "Clock"]
FINISHES = ["Oak", "Linen", "Matte black", "Brass", "Stoneware", "Wool", "Copper"]
BRANDS = ["Harlow & Finch", "Nordvik", "Café Marée", "Tilde", "Ashgrove Works"]
FORMAT = 'format = "acme/product-promo"\nconcurrency = 4'
MODEL = 'model = "gpt-image-2"\nrouter = "image"'
SIX = ["sku", "title", "brand", "price", "category", "image"]
THREE_MEMBERS = """\
input.title = "{{ title }}"
input.image_url = "{{ image }}"
input.caption = "{{ brand }} for only {{ price }}"
"""
WITH_TEXT = [*SIX, "images", "description"]
FOUR_COLUMNS = """\
input.badge = "{{ price }}"
input.title = "{{ title }}"
input.image_url = "{{ images }}"
input.text = "{{ description }}"
"""
FOUR_FILTERED = """\
input.badge = "{% if price < 50 and sku != 'gift' %}Bargain{% else %}Premium{% endif %}"
input.title = "{{ title | upper }}"
input.image_url = "{{ images | split | first }}"
input.text = "{{ description | striptags | truncate(60) }}"
"""
PROMPT = 'prompt = "{{ title }} by {{ brand }}"\n'


def write_catalog(path: Path, rows: int, columns: list[str]) -> None:
    """Shuffled rows with some accents and quoted commas. An unknown column holds filler."""
    draw = random.Random(26)
    numbers = array("I", range(rows))
    draw.shuffle(numbers)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for number in numbers:
            kind = draw.choice(KINDS)
            size = ", large" if number % 5 == 0 else ""
            cells = {
                "sku": f"SKU-{number:07}",
                "title": f"{draw.choice(FINISHES)} {kind} no. {number}{size}",
                "brand": draw.choice(BRANDS),
                "price": f"{draw.randrange(500, 30000) / 100:.2f}",
                "category": f"Home > {kind}",
                "image": f"https://cdn.shop.example/media/2026/products/large/{number:07}.jpg",
            }
            if "description" in columns:
                cells["images"] = f"{cells['image']}, https://cdn.shop.example/{number}-back.jpg"
                cells["description"] = (
                    f"<p>The <b>{cells['title']}</b> is made by hand &amp; built to last.</p>"
                    "<ul><li>Two years' warranty</li><li>Free returns</li></ul>"
                )
            cells["family"] = "one"
            cells["photo"] = f"photos/{number}.jpg"
            writer.writerow([cells.get(name, f"filler {number % 97}") for name in columns])


def shop(
    folder: Path,
    rows: int,
    target: str = FORMAT,
    item: str = THREE_MEMBERS,
    columns: list[str] = SIX,
    settings: str = "",
) -> Path:
    """Makes `folder` anew, with a catalog and a campaign that downloads nothing.

    `settings` follow those of `[catalog]`.
    """
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_catalog(folder / "catalog.csv", rows, columns)
    (folder / "renderonce.toml").write_text(
        f'name = "bench"\n[catalog]\npath = "catalog.csv"\nid = "sku"\n{settings}\n'
        f"[target]\n{target}\n[results]\ndownload = false\n[item]\n{item}"
    )
    return folder


def replace(path: Path, old: str, new: str) -> None:
    """Replaces `old` in the one line that holds it, without holding the file in memory."""
    edited = path.with_suffix(".edited")
    found = 0
    with path.open(encoding="utf-8") as source, edited.open("w", encoding="utf-8") as out:
        for line in source:
            found += old in line
            out.write(line.replace(old, new))
    if found != 1:
        raise SystemExit(f"{found} lines of {path} hold {old!r}")
    edited.replace(path)
