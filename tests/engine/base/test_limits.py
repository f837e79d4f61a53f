import re
from pathlib import Path

from flowdeck.engine.base import limits


def test_the_manual_lists_exactly_the_limits_that_hold():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| ([\d,]+)( MB)?[a-z ]* \|$", page, re.MULTILINE)
    listed = [int(figure.replace(",", "")) << (20 if megabytes else 0) for figure, megabytes in rows]
    assert sorted(listed) == sorted(value for name, value in vars(limits).items() if name.isupper())
