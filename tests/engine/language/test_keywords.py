import pytest

from flowdeck.engine.language.keywords import find_keyword, pick_key


@pytest.mark.parametrize(
    ("keys", "text", "key"),
    [
        (["approved", "not approved"], "Not approved.", "not approved"),
        (["approved", "not approved"], "Approved!", "approved"),
        (["approved", "not_approved"], "It is **NOT** approved", "not_approved"),
        (["bug", "bug report"], "A bug\nreport.", "bug report"),
        (["c", "c++"], "It is C++.", "c++"),
        (["退款", "物流"], "这是退款问题。", "退款"),
        (["通过", "不通过"], "审核不通过。", "不通过"),
        (["返金", "配送"], "これは配送の問題です", "配送"),
        (["환불", "배송"], "환불입니다", "환불"),
        (["คืนเงิน"], "ขอคืนเงินค่ะ", "คืนเงิน"),
        (["refund"], "这是refund问题", "refund"),
        (["café"], "Un cafe\u0301.", "café"),
        (["straße"], "STRASSE!", "straße"),
        (["ship"], "__ship__", "ship"),
        (["ship"], "✔️ship", "ship"),
        (["billing"], "It is not urgent and concerns billing.", "billing"),
        (["approved"], "Approved: no changes needed.", "approved"),
        (["a", "A"], "A", "A"),
        (["कम"], "कमी", None),
        (["ship"], "ship_date or shipping", None),
    ],
)
def test_a_clear_text_gives_its_key_with_no_doubt(keys, text, key):
    reading = pick_key(text, keys)
    assert (reading.key, reading.doubts) == (key, [])


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Rejected, though it was approved once.", "approved"),
        ("I do not think it is approved", "approved"),
        ("Not approved.", None),
        ("This can't be approved", None),
        ('{"approved": false}', None),
    ],
)
def test_an_unclear_text_is_doubted(text, key):
    reading = pick_key(text, ["approved", "rejected"])
    assert (reading.key, len(reading.doubts)) == (key, 1)


@pytest.mark.parametrize(
    ("keyword", "text", "is_met", "doubts"),
    [
        ("approved", "**APPROVED**", True, 0),
        ("approved", "No issues, approved.", True, 0),
        ("approve", "Approved", True, 0),
        ("DONE", "TASK_DONE", True, 0),
        ("no issues", "There are no issues.", True, 0),
        ("通过", "审核通过了", True, 0),
        ("approved", "NOT APPROVED: too long", False, 0),
        ("approved", "NOT_APPROVED", False, 0),
        ("approved", "It isn\u2019t yet approved", False, 0),
        ("approved", "Approved? No.", False, 0),
        ("approved", "Unapproved", False, 0),
        ("done", "Abandoned", False, 0),
        ("通过", "审核未通过", False, 0),
        ("承認", "承認されません", False, 0),
        ("approved", "Not approved. Fix it to get approved.", False, 1),
        ("approved", "Shorten it before it can be approved", True, 1),
        ("pass", "The passage is weak", True, 1),
    ],
)
def test_a_keyword_is_met_only_where_it_is_not_negated(keyword, text, is_met, doubts):
    reading = find_keyword(text, keyword)
    assert (reading.key is not None, len(reading.doubts)) == (is_met, doubts)
