"""Files that the first release read rightly, although Flowdeck has gained keys and doubts since."""

import pytest

from flowdeck.engine import FlowError, parse_flow


def warnings_of(flow):
    return [problem.message for problem in flow.origin.warnings]


@pytest.mark.parametrize(
    "text",
    ["Classify as spam, not_spam, needs_review", "Draft, check, verify", "Write it, attach", "Tell them, notify"],
)
def test_words_between_commas_stay_text(text):
    flow = parse_flow(f"steps: [{{action: {text}}}]")
    assert (flow.steps[0].action, warnings_of(flow)) == (text, [])


@pytest.mark.parametrize("text", ["Send it, needs_approval", "Reply with, done:true", "Set it, review_status=open"])
def test_a_word_that_may_be_a_key_stays_text_and_is_flagged(text):
    flow = parse_flow(f"steps: [{{action: {text}}}]")
    assert flow.steps[0].action == text and "put quotes" in warnings_of(flow)[0]


def test_a_key_that_cuts_a_sentence_short_is_flagged():
    assert "put quotes" in warnings_of(parse_flow("steps: [{action: List each title, name}]"))[0]


@pytest.mark.parametrize(
    "step",
    [
        "{shell: deploy, needs_review}",
        "{action: Send it, needs_approval:true}",
        "{action: Go, approvers:ana}",
        "{action: Draft, review}",
        "{action: Say it, stop}",
    ],
)
def test_a_refusal_says_to_use_quotes(step):
    with pytest.raises(FlowError, match="put quotes"):
        parse_flow(f"steps: [{step}]")


@pytest.mark.parametrize(
    "text",
    [
        *(f"steps: [{{action: Go, verify: {value}}}]" for value in ("true", "the facts", "[a, b]", "{a: b}")),
        "steps: [{parallel: [action: Go], verify: true}]",
        "steps: [{action: Go, attach: true}]",
        "steps: [{action: Go, capture: true}]",
        "notify: {email: me}\nsteps: [action: Go]",
        "roles: {a: {role: r, tasks: {t: {description: Go, verify: true}}}}",
        "agents: {a: {instructions: Go, env: {A: b}}}",
    ],
)
def test_a_stray_key_in_a_praisonai_file_only_warns(text):
    [warning] = warnings_of(parse_flow(f"topic: x\n{text}"))
    assert "has no effect here" in warning


def test_a_real_check_in_a_praisonai_file_counts():
    flow = parse_flow("topic: x\nsteps: [{action: Go, verify: {judge: It is short.}, max_fixes: 1}]")
    assert (flow.steps[0].verify[0].judge, flow.steps[0].max_fixes, warnings_of(flow)) == ("It is short.", 1, [])
