import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from rich.console import Console

from scripts.portable_svg import portable

SCREENSHOTS = Path(__file__).parents[2] / "screenshots"


def words_of(svg):
    texts = ElementTree.fromstring(svg).iterfind(".//*[@class='matrix']/{*}text")
    return [(text.text, round(float(text.get("x")) / 12.2, 1)) for text in texts]


def test_borders_become_shapes_and_each_word_keeps_its_cell():
    console = Console(record=True, width=20)
    console.print("│ 名 a<b  end ▌")
    svg = portable(console.export_svg())
    assert words_of(svg) == [("名", 3), ("a<b", 5), ("end", 10)]
    assert svg.count("<path") == 1


@pytest.mark.parametrize("name", sorted(path.stem for path in SCREENSHOTS.glob("*.svg")))
def test_a_screenshot_needs_no_other_file_and_shows_no_path(name):
    svg = (SCREENSHOTS / f"{name}.svg").read_text(encoding="utf-8")
    assert "url(" not in svg
    words = [word for word, _ in words_of(svg)]
    assert len(words) > 50
    assert not [word for word in words if re.match(r"/\w+/", word)]
