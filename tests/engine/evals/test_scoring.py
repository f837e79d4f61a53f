import pytest

from flowdeck.engine.evals.comparing import CannotCompareError, field_of, matches
from flowdeck.engine.evals.statistics import mcnemar_p_value, wilson_interval

SAME = [
    (" Billing\n", "BILLING"),
    ("café", "cafe\u0301"),
    (7, "7.0"),
    ("7.50", 7.5),
    (7, "007"),
    (1234.5, "1,234.50"),
    (1234.5, "1.234,5"),
    (1234.5, "1\u202f234,50"),
    (1234.5, "１２３４．５"),
    ("New York", "new\u00a0york"),
    (0.125, "0,125"),
    (True, "TRUE"),
    (False, "0"),
    ("Yes", True),
    (["a", 1], '["A", 1.0]'),
    ('{"b": 2, "a": true}', {"a": "yes", "b": "2"}),
]
DIFFERENT = [
    ("billing.", "billing"),
    ("not billing", "billing"),
    ("7", "007"),
    (7, "n/a"),
    ("12345678901234567891", "12345678901234567890"),
    (True, "no"),
    ("1", "yes"),
    (None, "0"),
    ("", "0"),
    (["a", "b"], '["b", "a"]'),
    ({"a": 1, "b": 2}, '{"a": 1}'),
]


def test_outputs_are_compared_as_people_expect():
    assert [pair for pair in SAME if not matches(*pair)] == []
    assert [pair for pair in DIFFERENT if matches(*pair)] == []


@pytest.mark.parametrize("pair", [(1234, "1,234"), (12, "$12"), (True, "WAHR"), ({"a": 1}, "1"), (["a"], "a")])
def test_a_cell_of_another_kind_is_an_error_and_no_wrong_answer(pair):
    with pytest.raises(CannotCompareError):
        matches(*pair)


def test_a_field_is_found_at_any_depth_and_in_text():
    assert field_of({"who": [{"name": "Ann"}]}, "who.0.name") == "Ann"
    assert field_of('Sure:\n```json\n{"team": "billing"}\n```', "team") == "billing"
    with pytest.raises(CannotCompareError, match=r"no field 'taem'\. It has: team"):
        field_of({"team": "billing"}, "taem")


def test_the_statistics_agree_with_scipy():
    # From scipy.stats.binomtest, with proportion_ci(method="wilson") for the intervals.
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert [mcnemar_p_value(*pair) for pair in ((0, 0), (5, 0), (0, 6), (4, 4))] == [1, 0.0625, 0.03125, 1]
    assert mcnemar_p_value(25, 15) == pytest.approx(0.15386, abs=1e-5)
