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
    assert (reading.key, reading.doubt) == (key, "")


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Rejected, though it was approved once.", "approved"),
        ("I do not think it is approved", "approved"),
        ("It is far from approved", "approved"),
        ("It has yet to be approved", "approved"),
        ("Not approved.", None),
        ("This can't be approved", None),
        ('{"approved": false}', None),
    ],
)
def test_an_unclear_text_is_doubted(text, key):
    reading = pick_key(text, ["approved", "rejected"])
    assert (reading.key, bool(reading.doubt)) == (key, True)


@pytest.mark.parametrize(
    ("keyword", "text", "is_met", "is_doubted"),
    [
        ("approved", "**APPROVED**", True, False),
        ("approved", "No issues, approved.", True, False),
        ("approve", "Approved", True, False),
        ("DONE", "TASK_DONE", True, False),
        ("[DONE]", "That is all[DONE]", True, False),
        ("__END__", "The end is weak.", False, False),
        ("progress", "It is in-progress", True, False),
        ("no issues", "There are no issues.", True, False),
        ("通过", "审核通过了", True, False),
        ("approved", "NOT APPROVED: too long", False, False),
        ("approved", "NOT_APPROVED", False, False),
        ("approved", "It isn\u2019t yet approved", False, False),
        ("approved", "Approved? No.", False, False),
        ("approved", "Unapproved", False, False),
        ("done", "Abandoned", False, False),
        ("通过", "审核未通过", False, False),
        ("承認", "承認されません", False, False),
        ("approved", "Not approved. Fix it to get approved.", False, True),
        ("approved", "Shorten it before it can be approved", True, True),
        ("pass", "The passage is weak", True, True),
    ],
)
def test_a_keyword_is_met_only_where_it_is_not_negated(keyword, text, is_met, is_doubted):
    reading = find_keyword(text, keyword)
    assert (reading.key is not None, bool(reading.doubt)) == (is_met, is_doubted)
