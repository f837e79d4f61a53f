import json
from itertools import count, pairwise

import pytest

from flowdeck import engine
from flowdeck.engine import LLM, Agent, AgentFlow, Gate, Step
from flowdeck.engine.api.client import Client
from flowdeck.engine.journal.speakers import window_fill
from flowdeck.engine.models.windows import Windows
from tests.support.model_server import Answer, Refusal, call

TASK = "Count the herrings in every crate."
SUMMARIZER = "You write a summary"
TOO_LONG = Refusal(400, "This model's maximum context length is 8000 tokens.", code="context_length_exceeded")


def crate(number: int, size: int = 600) -> str:
    """Opens a crate."""
    return f"crate {number}: ".ljust(size, "~") + "end"


def tokens_of(request):
    return request.size // 5


def opening(crates, *, window=8000, size=600):
    """A model that opens crates one by one, and refuses what does not fit its window or is not well formed."""
    numbers = count(1)

    def reply(request):
        asked = [made["id"] for message in request.messages for made in message.get("tool_calls") or ()]
        if asked != [message["tool_call_id"] for message in request.messages if message["role"] == "tool"]:
            return Refusal(400, "a call was parted from its result")
        if tokens_of(request) > window:
            return TOO_LONG
        usage = (tokens_of(request), 5)
        if (number := next(numbers)) > crates:
            return Answer("Counted", usage=usage)
        return Answer(calls=[("crate", {"number": number, "size": size})], usage=usage)

    return reply


def counter(window=8000, **more):
    return Agent(
        name="counter", instructions="You count", tools=[crate], max_iter=600, llm=LLM(context_window=window), **more
    )


@pytest.mark.timeout(400)
def test_500_turns_fit_8000_tokens_with_the_task_kept_a_useful_cache_and_a_linear_journal(model_server):
    model_server.script("So far, herrings.", to=SUMMARIZER)
    model_server.script(opening(500))

    long = counter().run(TASK)

    assert (long.status, long.output, long.warnings) == ("completed", "Counted", [])
    turns = model_server.sent_to("You count")
    assert len(turns) == 501 and all(request.messages[1]["content"] == TASK for request in turns)
    assert "So far, herrings." in turns[-1].messages[2]["content"]
    misses = sum(after.messages[: len(before.messages)] != before.messages for before, after in pairwise(turns))
    assert misses < 50
    with Client() as client:
        sizes = [len(json.dumps(event)) for event in client.history.export_journal(long.id)["events"]]
        view = client.history.view(long.id)
    assert sum(sizes[len(sizes) // 2 :]) < 1.15 * sum(sizes[: len(sizes) // 2])
    fill = window_fill(view, view.nodes["counter"])
    assert fill.tokens < fill.window == 8000 and len(fill.compactions) == misses


@pytest.mark.parametrize(("said", "real"), [(None, 128_000), (None, 8000), (8000, 8000), (100_000, 8000)])
def test_18_large_reads_finish_whether_the_window_is_known_or_only_refusals_show_it(model_server, said, real):
    model_server.script(opening(18, window=real, size=29_000))

    result = counter(said).run(TASK)

    assert (result.status, result.output) == ("completed", "Counted"), result.error


def test_one_turn_of_18_large_reads_is_cut_and_can_be_read_again(model_server):
    reads = Answer(calls=[("crate", {"number": number, "size": 29_000}) for number in range(18)])
    model_server.script(reads, call("recall_result", id=3, offset=28_990), call("recall_result", id=1), "Counted")

    assert counter().run(TASK).output == "Counted"

    first, cut, recalled, refused = model_server.sent_to("You count")
    assert "recall_result" not in first.tools and "recall_result" in cut.tools
    assert tokens_of(cut) < 8000 and "recall_result(id=3, offset=" in cut.tool_results[0]
    assert recalled.prompt == "~" * 10 + "end"
    assert "no result with the id 1" in refused.prompt


def test_compact_false_lets_the_refusal_stand(model_server):
    model_server.script(opening(18, size=29_000))

    result = counter(compact=False).run(TASK)

    assert result.status == "failed" and "context window" in result.error


def test_what_a_person_said_outlives_summaries_also_in_a_follow_up(model_server):
    reply = opening(90, window=3000)

    def speak_first(request):
        engine.say(engine.list_runs(1)[0].id, "Skip the sprats")
        return reply(request)

    model_server.script("Herrings.", to=SUMMARIZER)
    model_server.script(speak_first, reply)
    first = (agent := counter(3000)).run(TASK)
    assert engine.say(first.id, "How many?", flow=agent).output == "Counted"

    said = [message["content"] for message in model_server.requests[-1].messages if message["role"] == "user"]
    assert said[:2] == [TASK, "Skip the sprats"] and "Herrings." in said[2] and said[3:] == ["How many?"]


def test_a_resume_repeats_no_call_although_the_window_has_changed(model_server, monkeypatch):
    def with_window(size):
        async def size_for(*_, **__):
            return size

        monkeypatch.setattr(Windows, "size_for", size_for)

    model_server.script("Herrings.", to=SUMMARIZER)
    model_server.script(opening(60, window=3000))
    flow = AgentFlow(steps=[Step(agent=counter(None), action=TASK, review=Gate())])
    with_window(3000)
    waiting = flow.run()
    assert model_server.sent_to(SUMMARIZER)
    calls = len(model_server.requests)

    with_window(1000)
    engine.approve(waiting.reviews[0].id)

    assert flow.resume(waiting.id).output == "Counted"
    assert len(model_server.requests) == calls
