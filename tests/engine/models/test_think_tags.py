import pytest

from flowdeck.engine.models.think_tags import split_at_closing_tag


@pytest.mark.parametrize("name", ["think", "thinking", "seed:think"])
def test_a_closing_tag_alone_ends_the_reasoning(name):
    assert split_at_closing_tag(f"Could be a refund. No.\n</{name}>\n\nship") == ("ship", "Could be a refund. No.\n")


def test_a_pair_of_tags_that_a_prompt_asked_for_stays_in_the_answer():
    text = "<thinking>\nA refund?\n</thinking>\n<answer>ship</answer>"

    assert split_at_closing_tag(text) == (text, "")
