from pathlib import Path

from tests.support.surface import breaks, surface

LISTINGS = sorted((Path(__file__).parents[2] / "fixtures" / "surface").glob("*.txt"))


def test_all_that_was_released_is_still_offered_and_asks_for_nothing_more(flowdeck):
    def run(*words):
        said = flowdeck(*words)
        return said.code, said.out

    current = surface(run)

    assert LISTINGS
    for listing in LISTINGS:
        assert breaks(listing.read_text(encoding="utf-8").splitlines(), current) == [], listing.name


def test_an_addition_passes_and_a_removal_a_rename_or_a_new_demand_does_not():
    released = ["python f: takes a", "python f: requires a", "python f: takes b"]

    assert breaks(released, [*released, "python f: takes c", "python g: requires x"]) == []
    assert breaks(released, ["python f: takes a", "python f: takes b"]) == []
    assert breaks(released, [*released[:2], "python f: takes c"]) == ["gone: python f: takes b"]
    assert breaks(released, [*released, "python f: requires b"]) == ["new: python f: requires b"]
