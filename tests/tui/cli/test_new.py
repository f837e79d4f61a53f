from pathlib import Path

import pytest

from flowdeck.engine.api.flows import check_text
from flowdeck.engine.language import setup_prompts
from flowdeck.flows import bundled_flows
from flowdeck.tui.cli import describing
from tests.support.model_server import Answer, Refusal
from tests.support.yaml_flows import write

SOUND = "agents: {poet: {instructions: Rhyme.}}\nsteps: [{agent: poet, action: 'On {{input}}'}]\n"
BROKEN = SOUND.replace("agent: poet", "agent: peot")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("source", bundled_flows())
def test_a_copy_of_a_bundled_flow_stands_by_itself(flowdeck, source):
    assert flowdeck("new", "sub/mine", "--from", source).out.startswith("sub/mine.yaml\nsub/mine.test.yaml\n")
    assert "sub/mine.yaml: ok" in flowdeck("check", "sub/mine.yaml").out
    assert f"flowdeck run {source}" not in Path("sub/mine.yaml").read_text()


def test_a_copy_shares_what_is_the_same_and_never_replaces_what_differs(flowdeck):
    flowdeck("new", "one", "--from", "support-triage")
    assert "support.py" not in flowdeck("new", "two", "--from", "support-triage").out
    assert flowdeck("test", "two.yaml").code == 0
    write("support.py", "# mine")
    before = files()
    assert "three/three" in flowdeck("new", "three", "--from", "support-triage").err
    assert "already there" in flowdeck("new", "one", "--from", "research").err
    assert "another name" in flowdeck("new", "write-and-critique", "--from", "incident-report").err
    assert "Did you mean research" in flowdeck("new", "four", "--from", "reserch").err
    assert files() == before


def test_the_examples_that_the_model_is_shown_pass_the_check():
    write("products.txt", "a kettle")
    assert check_text(setup_prompts.EXAMPLE_FLOW + setup_prompts.MORE_STEPS, Path("a.yaml")).problems == []


@pytest.mark.parametrize("reply", [SOUND, f"Here it is:\n\n```yaml\n{SOUND}```\nRun it:\n```sh\nflowdeck\n```"])
def test_a_described_flow_is_repaired_shown_and_saved(flowdeck, model_server, reply):
    model_server.script("Sorry?", BROKEN, reply)
    said = flowdeck("new", "poem", "--describe", "Write a {poem}")
    assert (said.code, said.out, Path("poem.yaml").read_text()) == (0, "poem.yaml\n", SOUND)
    assert SOUND in said.err and "3 calls" in said.err
    assert "Write a {poem}" in model_server.requests[0].prompt and "`poet`" in model_server.requests[2].prompt


@pytest.mark.parametrize("reply", [BROKEN, Answer(SOUND, finish="length"), Refusal(400)])
def test_a_flow_that_never_passes_is_not_saved(flowdeck, model_server, reply):
    model_server.script(reply)
    assert flowdeck("new", "poem", "--describe", "A poem").code == 1
    assert not files() and len(model_server.requests) <= 5


@pytest.mark.parametrize(("answer", "saved"), [(b"\n", True), (b"n\n", False), (b"", False)])
def test_a_terminal_is_asked_before_the_save(flowdeck, ollama, monkeypatch, answer, saved):
    monkeypatch.setattr(describing, "is_interactive", lambda: True)
    ollama.script(SOUND)
    said = flowdeck("new", "poem", "--describe", "A poem", stdin=answer)
    assert Path("poem.yaml").exists() == saved == ("--model ollama/small" in said.err)


def test_nothing_is_paid_for_a_request_that_cannot_succeed(flowdeck, model_server):
    write("taken.yaml", SOUND)
    for words in (["taken", "--describe", "x"], ["a", "--describe", " "], ["a", "--describe", "x", "--from", "taken"]):
        assert flowdeck("new", *words).code == 2
    assert not model_server.requests


def test_describing_with_no_model_says_how_to_get_one(flowdeck):
    said = flowdeck("new", "poem", "--describe", "A poem")
    assert said.code == 2 and "ollama pull" in said.err


def test_a_rehearsal_says_when_it_ignores_what_was_typed(flowdeck):
    flowdeck("new", "hello")
    assert "ignore" not in flowdeck("run", "hello", "--rehearse").err
    said = flowdeck("run", "hello", "tides", "--var", "audience=sailors", "--rehearse", "--strict")
    assert said.code == 0 and "ignore what you typed for input, audience" in said.err


def test_the_demo_ends_with_a_next_step(flowdeck):
    assert "flowdeck new notes --from release-notes" in flowdeck("demo").err
