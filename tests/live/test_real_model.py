"""The main paths on a real model: `make test-live`, with FLOWDECK_MODEL and its usual variables set.

FLOWDECK_MODEL may name several models, with commas between them, and each test then runs on each.
Prompts are short and replies capped, so that a small model on a CPU can take them.
"""

import os

import pytest

from flowdeck.engine import LLM, Agent, AgentFlow, Step, Team, approve
from flowdeck.engine.store.writer import Journal
from tests.support.scripted import view_of

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]


@pytest.fixture(params=os.environ.get("FLOWDECK_MODEL", "").split(","))
def model(request):
    if not request.param.strip():
        pytest.fail(
            "Set FLOWDECK_MODEL, and OPENAI_BASE_URL or the provider's key. See CONTRIBUTING.md.", pytrace=False
        )
    settings = {"temperature": 0, "max_tokens": 128, "timeout": 600, "on_length": "keep"}
    options = {} if request.param.startswith("ollama") else {"parallel_tool_calls": False}
    return LLM(model=request.param.strip(), options=options, **settings)


@pytest.fixture
def streamed(monkeypatch):
    """The pieces of text that reach the journal, by address."""
    pieces, stream = {}, Journal.stream

    def record(journal, address, text, reasoning=""):
        pieces.setdefault(address, []).append(text)
        stream(journal, address, text, reasoning)

    monkeypatch.setattr(Journal, "stream", record)
    return pieces


def test_a_leader_delegates_a_member_streams_and_a_person_approves(model, streamed):
    poet = Agent(name="poet", description="Writes poems", instructions="Reply with two short lines.")
    lead = "Never answer first. Call delegate_task_to_member once."
    desk = Team(name="desk", instructions=lead, members=[poet], max_delegations=1)
    flow = AgentFlow(steps=[Step(team=desk, review=True)], model=model)
    waiting = flow.run("Call delegate_task_to_member to get a poem about rain.")
    assert waiting.status == "waiting", waiting.error
    poem = view_of(waiting).nodes["desk/poet"].ended.output
    assert len(streamed["desk/poet"]) > 3 and "".join(streamed["desk/poet"]).endswith(poem)
    assert waiting.usage.calls >= 3 and waiting.usage.input_tokens and waiting.usage.output_tokens
    [review] = waiting.reviews
    result = flow.resume(approve(review.id))
    assert (result.status, result.output, result.usage) == ("completed", review.content, waiting.usage)


def test_a_routing_leader_picks_the_member_whose_answer_is_the_teams(model):
    members = [
        Agent(name="billing", description="Invoices and refunds", instructions="Reply in one sentence."),
        Agent(name="repairs", description="Broken devices", instructions="Reply in one sentence."),
    ]
    desk = Team(name="desk", mode="route", instructions="Always delegate.", members=members, max_delegations=1)
    result = AgentFlow(steps=[desk], model=model).run("My phone screen is broken and needs repair.")
    assert result.status == "completed", result.error
    assert result.output == view_of(result).nodes["desk/repairs"].ended.output
    assert result.usage.calls == 2


def test_an_agent_calls_a_tool_and_uses_its_result(model, transport):
    asked = []

    def get_temperature(city: str) -> str:
        """The temperature in a city."""
        asked.append(city)
        return "17 degrees"

    instructions = "Never answer first. Call get_temperature once. Then answer in one sentence."
    agent = Agent(instructions=instructions, tools=[get_temperature], max_iter=1)
    result = AgentFlow(steps=[agent], model=model).run("What is the temperature in Oslo?")
    assert result.status == "completed", result.error
    assert "oslo" in asked[0].lower() and "17" in result.output


def test_a_reply_is_held_to_its_schema(model):
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
    result = AgentFlow(steps=[Step(action="Add 2 and 3.", output_json=schema)], model=model).run()
    assert result.status == "completed", result.error
    assert isinstance(result.output["sum"], int)


def test_ollama_refuses_a_prompt_that_it_would_cut(model):
    if not model.model.startswith("ollama"):
        pytest.skip("only Ollama takes a context size")
    small = model.model_copy(update={"options": {"num_ctx": 256}})
    result = AgentFlow(steps=[Agent()], model=small).run("Count these words. " * 200)
    assert result.status == "failed" and "context window" in result.error
