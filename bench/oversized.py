"""Files past the limits, most of them small. Each is written piece by piece, so we stay small."""

import gzip
import zipfile
from collections.abc import Callable
from pathlib import Path

MEBIBYTE = 1 << 20
KINDS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def json_cell(path: Path) -> None:
    with path.open("w") as file:
        file.write('[{"sku": "A", "title": [')
        file.writelines("0," * (MEBIBYTE // 2) for _ in range(60))
        file.write("0]}]")


def shared_string(path: Path) -> None:
    def link(kind: str, target: str) -> str:
        one = f'<Relationship Id="r1" Type="{KINDS}/{kind}" Target="{target}"/>'
        return f"<Relationships>{one}</Relationships>"

    strings = "".join(f"<si><t>{text}</t></si>" for text in ["sku", "title", "x" * 32_000])
    sheets = '<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", link("officeDocument", "xl/workbook.xml"))
        archive.writestr("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml"))
        archive.writestr("xl/workbook.xml", f'<workbook xmlns:r="{KINDS}">{sheets}</workbook>')
        archive.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(
                b'<worksheet><sheetData><row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
            )
            for row in range(100_000):
                sheet.write(b'<row><c><v>%d</v></c><c t="s"><v>2</v></c></row>' % row)
            sheet.write(b"</sheetData></worksheet>")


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
    ("a gzip file that unpacks to 3 GB", gzip_of_gigabytes, "2 GiB"),
]
