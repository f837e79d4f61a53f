"""Whole runs against a server that misbehaves."""

from pathlib import Path

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, Step, loop, parallel
from flowdeck.engine.models.choice import with_fallbacks
from tests.support.gateway import SCORE
from tests.support.model_server import Answer, Refusal, call, unused_url
from tests.support.scripted import view_of

pytestmark = pytest.mark.usefixtures("transport", "short_backoff")


def two_steps(**llm):
    return AgentFlow(steps=[Agent(name="first"), Agent(name="second")], model=LLM(**llm))


def models_asked(server):
    return [request.body["model"] for request in server.requests]


def by_model(**answers):
    return lambda request: answers[request.body["model"]]


def echo_loop(**options):
    return AgentFlow(steps=[loop(Step(action="{{item}}"), over=list("abcde"), parallel=True, **options)])


@pytest.mark.parametrize(
    ("fault", "billed"),
    [(Refusal(500), 0), (Answer(""), 1), (Answer("half a", finish=None), 1), (Answer("half a", breaks="close"), 1)],
    ids=["500", "empty", "no finish reason", "socket closed"],
)
def test_a_passing_fault_is_retried_and_leaves_nothing_in_the_output(model_server, fault, billed):
    model_server.script(fault, "hello")
    result = two_steps().run("go")
    assert (result.variables["first_output"], result.usage.calls, result.warnings) == ("hello", 2 + billed, [])


@pytest.mark.parametrize(
    ("fault", "words"),
    [(Refusal(500), "HTTP 500"), (Answer(" "), "the reply was empty"), (Answer("half a", finish=None), "cut off")],
    ids=["500", "empty", "cut"],
)
def test_a_lasting_fault_fails_the_step_and_a_resume_asks_again(model_server, fault, words):
    model_server.script(fault)
    flow = two_steps()
    result = flow.run("go")
    assert (result.status, len(model_server.requests), result.variables) == ("failed", 4, {})
    assert result.error.startswith("first: openai/gpt-6-luna: ") and words in result.error
    assert result.error.endswith("(tried 4 times)")
    model_server.script("whole")
    assert flow.resume(result.id).variables["first_output"] == "whole"


def test_the_wait_before_a_retry_is_shown(model_server):
    model_server.script(Refusal(500), "hello")
    assert "retry 1 of 3" in view_of(two_steps().run("go")).nodes["first"].note("wait").text


def test_fallbacks_follow_in_order_with_the_same_settings(model_server):
    model_server.script(by_model(stalled=Answer(delay=600), broke=Refusal(402), spare="hello"))
    fallbacks = [{"model": "openai/stalled", "timeout": 0.2, "retries": 0}, "openai/broke", "openai/spare"]
    llm = LLM(model="openai/down", base_url=unused_url(), retries=1, max_tokens=7, fallbacks=fallbacks)
    result = AgentFlow(steps=[Agent(llm=llm)]).run("go")
    assert result.output == "hello" and models_asked(model_server)[-2:] == ["broke", "spare"]
    assert models_asked(model_server).count("broke") == 1 and model_server.requests[-1].body["max_tokens"] == 7
    assert result.warnings == [
        "openai/down failed, so its fallback openai/spare answered. `rerun --from` asks it again"
    ]


def test_a_fallback_is_never_sent_another_models_key_or_address():
    llm = LLM(model="openai/a", base_url="http://127.0.0.1:1", api_key_env="A", temperature=1, fallbacks=["groq/b"])
    assert with_fallbacks(llm)[1] == LLM(model="groq/b", temperature=1)


def test_when_every_model_fails_each_is_named(model_server):
    model_server.script(by_model(a=Refusal(500), b=Answer("")))
    error = two_steps(model="openai/a", retries=1, fallbacks=["openai/b"]).run("go").error
    assert "openai/a: the server" in error and "then its fallback openai/b: the reply was empty" in error
    assert models_asked(model_server) == ["a", "a", "b", "b"]


@pytest.mark.parametrize(("status", "remedy"), [(400, "settings under `llm`"), (401, "OPENAI_API_KEY")])
def test_a_refused_request_fails_at_once_with_its_remedy(model_server, status, remedy):
    model_server.script(Refusal(status, "the cause"))
    result = two_steps(fallbacks=["openai/spare"]).run("go")
    assert (result.status, len(model_server.requests)) == ("failed", 1)
    assert "the cause" in result.error and remedy in result.error


def test_a_bad_key_fails_a_parallel_too(model_server):
    model_server.script(Refusal(401))
    result = AgentFlow(steps=[parallel([Agent(), Agent()])]).run("go")
    assert (result.status, len(model_server.requests)) == ("failed", 2) and "OPENAI_API_KEY" in result.error


def test_an_overflow_names_the_step_the_model_and_the_sizes(model_server):
    model_server.script(Refusal(400, "This model's maximum context length is 128000 tokens"))
    error = two_steps().run("x" * 600_000).error
    assert error.startswith("first: openai/gpt-6-luna: ") and "600,000 are the prompt" in error
    assert "window of 922,000 tokens" in error and len(model_server.requests) == 1


def test_a_length_limited_reply_fails_unless_it_is_to_be_kept(model_server):
    model_server.script(Answer("and then", finish="length"))
    result = two_steps().run("go")
    assert (result.status, result.usage.calls) == ("failed", 1) and "on_length: keep" in result.error
    result = two_steps(on_length="keep").run("go")
    assert result.output == "and then" and result.warnings[0].startswith(
        "first: the reply was cut short by the length limit. Raise"
    )


@pytest.mark.parametrize(
    ("answer", "shape"),
    [
        (Answer("<think>so far", finish="length"), None),
        (Answer(calls=[("pay", "{}")], finish="length"), None),
        (Answer('{"score": 1}', finish="length"), SCORE),
    ],
    ids=["only thinking", "a tool call", "structured output"],
)
def test_only_plain_text_can_be_kept_when_cut_short(model_server, answer, shape):
    model_server.script(answer)
    result = AgentFlow(steps=[Step(action="go", output_json=shape)], model=LLM(on_length="keep")).run()
    assert (result.status, result.usage.calls) == ("failed", 1) and result.error.endswith("`max_tokens` under `llm`")


@pytest.mark.parametrize("retries", [{"llm": 3, "step": 0}, {"llm": 0, "step": 2}], ids=str)
def test_a_retry_goes_on_after_a_tools_recorded_result(model_server, retries):
    def pay() -> str:
        with Path("payments").open("a") as payments:
            payments.write("paid\n")
        return "receipt"

    model_server.script(call("pay"), Refusal(500), "paid")
    agent = Agent(tools=[pay], llm=LLM(retries=retries["llm"]))
    result = AgentFlow(steps=[Step(agent=agent, max_retries=retries["step"], retry_delay=0)]).run("go")
    assert (result.output, Path("payments").read_text()) == ("paid", "paid\n")
    assert [request.tool_results for request in model_server.requests] == [[], ["receipt"], ["receipt"]]


def test_retry_after_is_shown_and_respected(model_server):
    model_server.script(*[Refusal(429, retry_after=0.4)] * 2, lambda request: request.prompt)
    result = echo_loop().run()
    assert result.variables["loop_outputs"] == list("abcde")
    for refused in model_server.requests[:2]:
        again = next(sent for sent in model_server.requests[2:] if sent.prompt == refused.prompt)
        assert again.at - refused.at >= 0.4
    waits = [note.text for node in view_of(result).nodes.values() if (note := node.note("wait"))]
    assert len(waits) >= 2 and all("rate limit" in text for text in waits)


def test_a_lasting_rate_limit_is_named_and_going_on_pays_for_nothing_twice(model_server):
    model_server.script(lambda request: request.prompt if request.prompt in "ab" else Refusal(429))
    flow = echo_loop(on_failure="fail_all")
    result = flow.run()
    assert result.status == "failed" and "rate limit" in result.error and len(model_server.requests) == 2 + 3 * 7
    model_server.script(lambda request: request.prompt)
    result = flow.resume(result.id)
    assert (result.variables["loop_outputs"], result.usage.calls) == (list("abcde"), 5)


def test_a_csv_loop_makes_one_call_for_each_row(model_server):
    Path("people.csv").write_text('name,note\nAda,x\n"Lee,\nJr",y\nZoë,z\n', encoding="utf-8-sig")
    flow = AgentFlow(steps=[loop(Step(action="{{item.name}}"), from_csv="people.csv", parallel=True)])
    result = flow.run()
    assert result.variables["loop_outputs"] == ["Ada", "Lee,\nJr", "Zoë"]
    assert len(model_server.requests) == 3
