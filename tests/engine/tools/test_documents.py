import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest

from flowdeck.engine import ToolContext
from flowdeck.engine.tools.base import ToolError
from flowdeck.engine.tools.files import read_file, search_documents
from tests.support.documents import FIXTURES, SAMPLES, image_bytes, pdf_bytes
from tests.support.yaml_flows import write

NOTES = {
    "leave.md": "Employees are refunded for travelling. See INV-2041.",
    "fr.txt": "Les congés sont payés.",
    "ru.txt": "Срок действия договора истекает в мае.",
    "zh.txt": "公司的退款政策很简单。",
    "ja.txt": "経費の精算は月末までに行います。",
    "ko.txt": "환불은 일주일 걸립니다.",
    "th.txt": "นโยบายการคืนเงินของบริษัท",
    "hi.txt": "छुट्टी की नीति सरल है।",
    "ar.txt": "سِيَاسَة الشركة واضحة",
}


@pytest.fixture
def context():
    Path("notes").mkdir()
    return ToolContext(Path("notes").absolute(), Mock(), Mock(), Mock())


def best(context, query, **rest):
    return search_documents(context, query, **rest).partition(",")[0].lstrip("[")


def test_words_of_any_script_are_found(context):
    for name, text in NOTES.items():
        write(f"notes/{name}", text)
    queries = ["how to refund travel?", "CONGES", "договор", "退款", "精算", "환불", "คืนเงิน", "छुट्टी", "سياسة"]
    assert [best(context, query) for query in queries] == list(NOTES)
    assert best(context, 'inv-2041 "NEAR( * OR') == "leave.md"


def test_the_index_follows_the_files_and_keeps_out_of_private_ones(context):
    note = write("notes/a/plan.md", "apples")
    write("notes/tls.key", "pears")
    Path("notes/link.txt").symlink_to(write("outside.txt", "pears").absolute())
    assert "No passage" in best(context, "pears")
    before = note.stat()
    note.write_text("pears!")
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert best(context, "pears") == "a/plan.md"
    write("notes/new/deep/b.md", "pears and plums")
    assert best(context, "pears plums") == best(context, "pears", path="new") == "new/deep/b.md"
    shutil.rmtree("notes/new")
    assert "No passage" in best(context, "plums")


def test_documents_are_searched_and_what_cannot_be_is_named(context):
    Path("notes/two.pdf").write_bytes(pdf_bytes("scan", "alder-paper.pdf"))
    shutil.copy(FIXTURES / "encrypted.pdf", "notes")
    found = search_documents(context, "reams")
    assert found.startswith("[two.pdf, page 2, line 4]")
    assert "encrypted.pdf is encrypted" in found
    assert "two.pdf has 1 scanned page" in found


def test_read_file_reads_documents_and_images(context):
    shutil.copy(SAMPLES / "mueller-cleaning.docx", "notes/a.docx")
    shutil.copy(FIXTURES / "libreoffice.xlsx", "notes/b.xlsx")
    Path("notes/c.png").write_bytes(png := image_bytes())
    Path("notes/cut.png").write_bytes(png[:60])
    assert "| Office cleaning | 1,150.00 |" in read_file(context, "a.docx").text
    assert read_file(context, "b.xlsx", start_line=3).text.startswith("00123,Refund,2026-02-01,12.5,25\n")
    assert read_file(context, "c.png").pictures[0].data == png
    with pytest.raises(ToolError, match=r"cut\.png is damaged"):
        read_file(context, "cut.png")
