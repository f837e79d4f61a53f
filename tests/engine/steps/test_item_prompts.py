"""The list that a loop goes through is not sent along with each of its items."""

import pytest

from tests.support.yaml_flows import run_yaml

LIST = '["owl", "fox"]'


def prompts(server):
    return sorted(request.prompt for request in server.requests)


@pytest.mark.parametrize(
    ("before", "source"),
    [
        (f"{{set: {{previous_output: {LIST}}}}}", "over: previous_output"),
        (f"{{name: ideas, shell: [echo, 'Try {LIST}']}}", "over: ideas_output"),
        (f"{{set: {{previous_output: {{animals: {LIST}}}}}, output_variable: plan}}", "over: '{{plan.animals}}'"),
        (f"{{set: {{previous_output: {LIST}, copy: {LIST}}}}}", "over: copy"),
        (r"{shell: [printf, 'owl\nfox\n'], output_file: list.txt}", "from_file: list.txt"),
    ],
)
def test_each_prompt_has_its_own_item_only(model_server, before, source):
    run_yaml(f"steps: [{before}, {{loop: {{{source}, parallel: true}}, action: 'On {{{{item}}}}'}}]")
    assert prompts(model_server) == ["On fox", "On owl"]


def test_in_sequence_an_item_still_follows_on_from_the_one_before(model_server):
    run_yaml(
        f"steps: [set: {{previous_output: {LIST}}}, {{loop: {{over: previous_output}}, action: 'On {{{{item}}}}'}}]"
    )
    assert prompts(model_server) == ["On fox\n\nContext from previous step:\nOn owl", "On owl"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("agent: {instructions: Go}", "Item:\nowl"),
        ("action: Describe it", "Describe it\n\nItem:\nowl"),
        ("action: '{{item}} of {{input}}'", f"owl of {LIST}"),
    ],
)
def test_a_list_that_is_the_input_is_sent_only_where_it_is_asked_for(model_server, body, expected):
    run_yaml(f"steps: [{{loop: {{over: input, parallel: true}}, {body}}}]", ["owl", "fox"])
    assert prompts(model_server)[1] == expected


def test_any_other_previous_output_is_still_context(model_server):
    run_yaml("steps: [set: {previous_output: Be kind}, {loop: {over: [owl]}, action: 'On {{item}}'}]")
    assert prompts(model_server) == ["On owl\n\nContext from previous step:\nBe kind"]
