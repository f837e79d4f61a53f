from hypothesis import given, strategies as st

from flowdeck.tui.shared.diff import diff_text


def test_unchanged_stretches_are_folded():
    before = "\n".join(map(str, range(23)))
    lines = diff_text(before, before.replace("17", "x")).split("\n")
    assert lines[:6] == ["@@ 14 lines unchanged", "  14", "  15", "  16", "- 17", "+ x"]
    assert lines[6:] == [f"  {number}" for number in range(18, 23)]


def test_a_long_paragraph_is_compared_by_sentence():
    opening = "This sentence is long enough that its paragraph will wrap on any terminal that people use."
    assert diff_text(f"{opening} It is slow. Bye.", f"{opening} It is fast. Bye.").split("\n") == [
        f"  {opening}",
        "- It is slow.",
        "+ It is fast.",
        "  Bye.",
    ]


def test_structured_values_are_compared_as_json():
    assert diff_text({"score": 1}, {"score": 2}) == '  {\n-   "score": 1\n+   "score": 2\n  }'


def test_a_huge_text_is_cut_down_to_what_lies_between_its_changes():
    half = "same\n" * 100_000
    assert diff_text(f"{half}old\n{half}", f"{half}new\n{half}").split("\n")[4:6] == ["- old", "+ new"]


@given(st.text("ab\n", max_size=30), st.text("ab\n", max_size=30))
def test_there_is_a_marked_line_exactly_when_the_texts_differ(before, after):
    assert any(line.startswith(("+", "-")) for line in diff_text(before, after).split("\n")) == (before != after)
