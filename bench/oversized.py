"""Files past the limits, most of them small. Each is written piece by piece, so we stay small."""

import gzip
import itertools
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

MEBIBYTE = 1 << 20
KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
SHEET = "worksheets/sheet1.xml"


def json_cell(path: Path) -> None:
    with path.open("w") as file:
        file.write('[{"sku": "A", "title": [')
        file.writelines("0," * (MEBIBYTE // 2) for _ in range(60))
        file.write("0]}]")


def json_row(path: Path) -> None:
    """Each of its lists is within the limit of a cell."""
    zeros = "0," * 500_000
    with path.open("w") as file:
        file.write('[{"sku": "A", "title": "Mug"')
        file.writelines(f', "list {number}": [{zeros}0]' for number in range(60))
        file.write("}]")


def workbook(path: Path, parts: dict[str, Iterable[str]]) -> None:
    """A workbook of one sheet, with these parts under `xl/`."""

    def link(kind: str, target: str) -> str:
        one = f'<Relationship Id="r1" Type="{KINDS}/{kind}" Target="{target}"/>'
        return f"<Relationships>{one}</Relationships>"

    sheets = '<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml"))
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{KINDS}">{sheets}</workbook>')
        for name, pieces in parts.items():
            with archive.open(f"xl/{name}", "w") as part:
                for piece in pieces:
                    part.write(piece.encode())


def sheet(rows: int) -> Iterable[str]:
    """Its header is the first two shared strings, and each title is the third."""
    yield '<worksheet><sheetData><row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
    yield from (f'<row><c><v>{row}</v></c><c t="s"><v>2</v></c></row>' for row in range(rows))
    yield "</sheetData></worksheet>"


def strings(title: str, more: Iterable[str] = ()) -> Iterable[str]:
    yield "<sst>" + "".join(f"<si><t>{text}</t></si>" for text in ["sku", "title", title])
    yield from more
    yield "</sst>"


def almost_two_gibibytes(element: str) -> Iterable[str]:
    return itertools.repeat(element * (MEBIBYTE // len(element)), 2000)


def shared_string(path: Path) -> None:
    workbook(path, {SHEET: sheet(100_000), "sharedStrings.xml": strings("x" * 32_000)})


def many_strings(element: str, path: Path) -> None:
    many = strings("Mug", almost_two_gibibytes(element))
    workbook(path, {SHEET: sheet(1), "sharedStrings.xml": many})


def many_formats(path: Path) -> None:
    formats = almost_two_gibibytes('<xf numFmtId="0"/>')
    styles = itertools.chain(["<styleSheet><cellXfs>"], formats, ["</cellXfs></styleSheet>"])
    workbook(path, {SHEET: sheet(1), "sharedStrings.xml": strings("Mug"), "styles.xml": styles})


def gzip_of_gigabytes(path: Path) -> None:
    """A gzip file may be many in a row."""
    rows = gzip.compress(b"A,Mug for two..\n" * (MEBIBYTE // 16))
    path.write_bytes(gzip.compress(b"sku,title\n") + rows * 3000)


def xml_cell(path: Path) -> None:
    with path.open("w") as file:
        file.write("<rss><channel><item><sku>A</sku><title>")
        file.writelines("x" * MEBIBYTE for _ in range(60))
        file.write("</title></item></channel></rss>")


# Each with the limit that its refusal must name.
CASES: list[tuple[str, Callable[[Path], None], str]] = [
    ("a JSON cell of 60 MiB", json_cell, "1 MiB"),
    ("an XML cell of 60 MiB", xml_cell, "1 MiB"),
    ("a workbook whose one shared string stands for 3 GB", shared_string, "2 GiB"),
    ("a JSON row of 60 MB in short lists", json_row, "a million values"),
    ("a workbook with 2 GB of cell formats", many_formats, "of its size"),
    ("a workbook with 2 GB of empty strings", partial(many_strings, "<si/>"), "of its size"),
    (
        "a workbook with 2 GB of tiny strings",
        partial(many_strings, "<si><t>a</t></si>"),
        "of its size",
    ),
    ("a gzip file that unpacks to 3 GB", gzip_of_gigabytes, "2 GiB"),
]
