"""What a provider wants back on the next turn goes back to that model, and to no other."""

import json

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, approve
from tests.support.gateway import CLAUDE, block
from tests.support.model_server import Answer, Refusal, events

CALL = ("look", {"at": "a"})
SIGNATURE = "c2lnbmVkIGJ5IHRoZSBtb2RlbA"
SIGNED = Answer(reasoning="Let me see. ", signature=SIGNATURE, calls=[CALL])


def look(at: str) -> str:
    return "seen"


def run(llm, **tool):
    flow = AgentFlow(steps=[Agent(llm=llm, tools=[{"function": look, **tool}])])
    return flow, flow.run("go")


def fragment(**more):
    return {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "look", "arguments": '{"at":"a"}'}, **more}]}


def gemini(*parts):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": "STOP"}
    return events({"candidates": [candidate], "usageMetadata": usage})


OPENROUTER = [
    {"reasoning": "Let ", "reasoning_details": [{"type": "reasoning.text", "text": "Let ", "index": 0}]},
    {"reasoning": "me", "reasoning_details": [{"type": "reasoning.text", "text": "me", "index": 0}]},
    {"reasoning_details": [{"type": "reasoning.text", "signature": SIGNATURE, "index": 0}]},
]
EXTRA = {"google": {"thought_signature": SIGNATURE}}
THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": SIGNATURE}]}
GEMINI_CALL = gemini({"functionCall": {"name": "look", "args": {"at": "a"}}, "thoughtSignature": SIGNATURE})
CLAUDES_BLOCK = {"type": "thinking", "thinking": "Let me see. ", "signature": SIGNATURE}
# The model, its first reply, and what its second request must hold.
CASES = {
    "claude": (CLAUDE, SIGNED, CLAUDES_BLOCK),
    "claude through litellm": (LLM(model=CLAUDE, options={"no-log": True}), SIGNED, CLAUDES_BLOCK),
    "responses": ("openai/responses/gpt-6-luna", SIGNED, {"encrypted_content": SIGNATURE}),
    "deepseek": (
        "deepseek/deepseek-v4-flash",
        Answer(reasoning=f"{SIGNATURE}\n", calls=[CALL]),
        {"reasoning_content": f"{SIGNATURE}\n"},
    ),
    "groq": (
        "groq/openai/gpt-oss-120b",
        Answer(reasoning=SIGNATURE, reasoning_key="reasoning", calls=[CALL]),
        {"reasoning": SIGNATURE},
    ),
    "openrouter": (
        "openrouter/google/gemini-3.8-flash",
        Answer(deltas=[*OPENROUTER, fragment()]),
        {"type": "reasoning.text", "text": "Let me", "signature": SIGNATURE},
    ),
    "gemini as chat": ("openai/gemini-3.8-flash", Answer(deltas=[fragment(extra_content=EXTRA)]), EXTRA),
    "mistral": ("mistral/mistral-small-latest", Answer(deltas=[{"content": [THINKING]}, fragment()]), THINKING),
    "gemini": ("gemini/gemini-3.8-flash", GEMINI_CALL, {"thoughtSignature": SIGNATURE}),
    "ollama": ("ollama/qwen3", Answer(reasoning=SIGNATURE, calls=[CALL]), {"thinking": SIGNATURE}),
}


def holds(value, wanted):
    if isinstance(value, dict):
        return all(value.get(name) == each for name, each in wanted.items()) or holds(list(value.values()), wanted)
    return isinstance(value, list) and any(holds(each, wanted) for each in value)


@pytest.mark.parametrize("case", CASES)
def test_it_goes_back_after_a_pause_and_a_resume(model_server, case):
    llm, first, wanted = CASES[case]
    model_server.script(first, gemini({"text": "done"}) if case == "gemini" else "done")
    flow, waiting = run(llm, confirm=True)
    result = flow.resume(approve(waiting.reviews[0].id))
    assert (result.status, result.output, result.warnings) == ("completed", "done", [])
    [_, second] = model_server.requests
    assert holds(second.body, wanted)


@pytest.mark.parametrize("case", CASES)
def test_it_never_goes_to_a_fallback(model_server, case):
    llm, first, _ = CASES[case]
    llm = LLM.model_validate(llm)
    fallback = "anthropic/claude-opus-5-5" if llm.model == CLAUDE else "openai/gpt-6-luna"
    model_server.script(first, Refusal(402), "done")
    _, result = run(llm.model_copy(update={"fallbacks": [LLM(model=fallback)]}))
    assert result.output == "done" and SIGNATURE not in json.dumps(model_server.requests[-1].body)


def test_nor_to_a_model_of_the_same_name_at_another_address(model_server):
    model_server.script(SIGNED, Refusal(402), "done")
    run(LLM(model=CLAUDE, fallbacks=[{"base_url": model_server.url}]))
    assert [SIGNATURE in json.dumps(sent.body) for sent in model_server.requests] == [False, True, False]


def test_claudes_blocks_keep_their_order(model_server):
    use = {"type": "tool_use", "name": "look", "input": {"at": "a"}}
    content = [
        {"type": "redacted_thinking", "data": "hidden"},
        {"type": "text", "text": "First 🙂."},
        use | {"id": "t1"},
        {"type": "thinking", "thinking": "", "signature": SIGNATURE},
        {"type": "text", "text": "Second."},
        use | {"id": "t2"},
    ]
    stream = [event for index, start in enumerate(content) for event in block(index, start)]
    model_server.script(events(*stream, {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}), "done")
    run(CLAUDE)
    _, said, results = model_server.requests[1].body["messages"]
    assert said["content"] == content and [each["tool_use_id"] for each in results["content"]] == ["t1", "t2"]


def test_reasoning_that_is_refused_is_left_behind_for_good_and_later_reasoning_is_kept(model_server):
    bound = Refusal(400, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
    model_server.script(SIGNED, bound, Answer(signature="newer", calls=[CALL]), "done")
    _, result = run(CLAUDE)
    last = json.dumps(model_server.requests[-1].body)
    assert (result.output, result.usage.calls, len(model_server.requests)) == ("done", 3, 4)
    assert "newer" in last and SIGNATURE not in last
    assert ["refused its earlier reasoning" in warning for warning in result.warnings] == [True]


@pytest.mark.parametrize("fallback", ["deepseek/deepseek-v4-flash", "mistral/mistral-small-latest"])
def test_another_models_turns_are_put_as_a_fallback_wants_them(model_server, fallback):
    model_server.script(Answer(calls=[CALL]), Refusal(402), "done")
    run(LLM(model="openai/gpt-6-luna", fallbacks=[fallback]))
    *_, said, result = model_server.requests[-1].messages
    assert said["tool_calls"][0]["id"] == (call_id := result["tool_call_id"])
    assert said.get("reasoning_content") if "deepseek" in fallback else call_id.isalnum() and len(call_id) == 9
