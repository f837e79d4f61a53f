import pytest

from flowdeck.engine.language.conditions import judge


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("{{x}} == APPROVED", "**APPROVED**"),
        ("{{x}} == APPROVED", "Approved"),
        ("{{x}} != APPROVED", "APPROVED."),
        ("'approved' == {{x}}", "Verdict: approved\nIt reads well"),
        ("{{x}} == APPROVED", "The draft is APPROVED"),
        ("{{x}} == 8", "8/10"),
        ("{{x}} == true", "True."),
        ("{{x | int}} >= 7", "Score: 8/10"),
        ("{{x | float}} >= 0.7", "high"),
        ("{{x | map('int') | sum}} > 3", ["1", "many"]),
        ("approved in {{x}}", "Not approved"),
        ("{{x}} contains valid", "Invalid."),
        ("{{x}} in 'yes ok'", ""),
        ("{{x}}", "No."),
        ("not {{x}}", "**False**"),
    ],
)
def test_a_near_miss_is_noticed(condition, value):
    assert len(judge(condition, {"x": value}).near_misses) == 1


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("{{x}} == APPROVED", "APPROVED\n"),
        ("{{x}} == APPROVED", "REJECTED."),
        ("{{x}} == APPROVED", "NOT APPROVED: too long."),
        ("{{x}} == York", "New York"),
        ("{{x}} == main", "main.py"),
        ("{{x}} == 1", "1.5"),
        ("{{x}} == 1", "-1"),
        ("{{x}} == ''", "..."),
        ("{{x}} == yes or {{x}} == Yes", "Yes"),
        ("{{x | int}} >= 7", "0"),
        ("{{x | int(0)}} >= 7", "none"),
        ("{{x | float(default=-1)}} >= 7", "none"),
        ("approved in {{x}} and 'not approved' not in {{x}}", "Not approved"),
        ("{{x}}", "Nothing but praise"),
    ],
)
def test_a_sound_test_has_no_near_miss(condition, value):
    verdict = judge(condition, {"x": value})
    assert (verdict.near_misses, verdict.doubts) == ([], [])
