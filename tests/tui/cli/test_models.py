import os
import stat
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from flowdeck.engine.api.models import keep_key, keys_file, variable_for
from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.models import discovery
from tests.support.model_server import KEY, Refusal, call
from tests.support.yaml_flows import write

ONE_STEP = "agents: {a: {instructions: Go.}}\nsteps: [{agent: a, action: Go.}]"


def names(said):
    return [model["model"] for model in said.json["models"]]


def test_a_child_process_finds_nothing_of_this_machines(start):
    said = start("models", "--json").finish()
    assert said.json.items() >= {"default": None, "keys": [], "models": []}.items()
    ports = {urlsplit(server["address"]).port for server in said.json["servers"]}
    assert len(ports) == 1 and not ports & {11434, 1234, 8080}
    assert not keys_file().is_relative_to(Path.home() / ".config")


def test_with_nothing_it_says_how_to_get_a_model(flowdeck):
    said = flowdeck("models")
    assert said.code == 0 and "nothing answers" in said.out and "ollama pull" in said.err


def test_keys_bring_their_providers_open_models_and_are_never_shown(flowdeck, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    write(".env", f"GROQ_API_KEY={KEY}2\nAZURE_API_KEY={KEY}3")
    keep_key("XAI_API_KEY", f"{KEY}4")
    said, plain = flowdeck("models", "--json"), flowdeck("models")
    sources = {key["provider"]: key["source"] for key in said.json["keys"]}
    assert sources == {"anthropic": "environment", "groq": ".env", "xai": "saved", "azure": ".env"}
    first = said.json["models"][0]
    assert first["model"] == said.json["default"] and first["context_window"] > 1 and first["input_price"] > 0
    assert {model["provider"] for model in said.json["models"]} == {"anthropic", "groq", "xai"}
    assert "AZURE_API_BASE" in plain.out and KEY not in said.out + plain.out + plain.err
    assert len(plain.out) < len(flowdeck("models", "--all").out)


def test_ollama_lists_the_models_that_chat(flowdeck, ollama):
    small, plain = flowdeck("models", "--json").json["models"]
    assert small.items() >= {"model": "ollama/small", "context_window": 8192, "output_price": None}.items()
    assert (plain["model"], plain["calls_tools"]) == ("ollama/plain:1b", False)
    assert "export FLOWDECK_MODEL=ollama/small" in flowdeck("models").err


def test_a_local_models_price_is_unknown_in_the_list_as_in_its_run(flowdeck, ollama):
    assert "price unknown" in flowdeck("models").out
    assert "cost unknown" in flowdeck("run", write("flow.yaml", ONE_STEP), "--model", "ollama/small").err


@pytest.mark.parametrize(
    ("variable", "provider"),
    [("OPENAI_BASE_URL", "openai"), ("HOSTED_VLLM_API_BASE", "hosted_vllm"), ("LM_STUDIO_API_BASE", "lm_studio")],
)
def test_a_compatible_server_is_found_by_its_variable(flowdeck, local_server, monkeypatch, variable, provider):
    monkeypatch.setenv(variable, local_server.url)
    assert names(flowdeck("models", "--json")) == [f"{provider}/served"]


@pytest.mark.parametrize(
    ("page", "problem"),
    [
        ((200, "<html>"), "no model server"),
        ((200, '{"models": [7]}'), "no model server"),
        ((200, '{"models": []}'), "no model yet"),
        ((401, "{}"), "OLLAMA_API_KEY"),
        (None, "did not answer"),
    ],
)
def test_an_odd_server_is_listed_with_its_problem(flowdeck, ollama, monkeypatch, page, problem):
    ollama.pages["/api/tags"], ollama.is_silent = page, page is None
    if page is None:
        monkeypatch.setattr(discovery, "ANSWER_SECONDS", 0.1)
    said = flowdeck("models", "--json")
    assert problem in said.json["servers"][0]["problem"] and not names(said)


def test_a_trial_passes_a_model_that_can_do_all_three(flowdeck, model_server):
    model_server.script("one two three", call("get_locker_code", locker=7), "It is 4821.", '{"name": "Ada", "age": 36}')
    said = flowdeck("models", "--test", "openai/mine")
    assert (said.code, said.out.count("✓")) == (0, 3) and "4 calls" in said.err
    assert model_server.requests[2].tool_results == ["4821"]


def test_a_trial_says_how_to_fix_what_fails(flowdeck, model_server):
    model_server.script("one two three", '{"name": "get_locker_code", "arguments": {"locker": 7}}', "Ada, 36")
    said = flowdeck("models", "--test", "openai/mine", "--json")
    stream, tools, structured = said.json["checks"]
    assert (said.code, stream["ok"], tools["ok"], structured["ok"]) == (1, True, False, False)
    assert "as text" in tools["detail"] and "--jinja" in tools["fix"]


def test_a_trial_stops_at_a_bad_key_and_calls_nothing_without_one(flowdeck, model_server):
    model_server.script(Refusal(401, f"Incorrect API key {KEY}"))
    said = flowdeck("models", "--test", "openai/mine")
    assert said.code == 1 and said.out.count("not tried") == 2 and KEY not in said.out
    keyless = flowdeck("models", "--test", "anthropic/claude-sonnet-5-5")
    assert keyless.code == 2 and "ANTHROPIC_API_KEY" in keyless.err and len(model_server.requests) == 1


@pytest.mark.parametrize("pasted", [KEY, f" {KEY}\r\n", f'"{KEY}"', f"export OPENAI_API_KEY='{KEY}'"])
def test_a_saved_key_is_for_its_owner_alone_and_comes_last(pasted, monkeypatch):
    def in_force():
        return environment_in(Path.cwd())["OPENAI_API_KEY"]

    keep_key("GROQ_API_KEY", "gsk_12345678").chmod(0o644)
    path = keep_key("OPENAI_API_KEY", pasted)
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    write(".env", "OPENAI_API_KEY=")
    assert in_force() == KEY and "OPENAI_API_KEY" not in os.environ and "gsk_" in path.read_text()
    write(".env", "OPENAI_API_KEY=from-the-file")
    assert in_force() == "from-the-file"
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-terminal")
    assert in_force() == "from-the-terminal"
    assert environment_in(Path.cwd()).secrets().hide(KEY) == "[key hidden]"


@pytest.mark.parametrize("pasted", ["", "short", "two words here", f"“{KEY}”", f"{KEY}\n{KEY}", f"OTHER_KEY={KEY}"])
def test_what_is_no_key_is_refused_without_being_quoted(pasted):
    with pytest.raises(UsageError) as refusal:
        keep_key("OPENAI_API_KEY", pasted)
    assert KEY not in str(refusal.value) and not keys_file().exists()


def test_a_key_tells_its_provider_only_where_that_is_certain():
    told = [variable_for(key) for key in ("sk-ant-api03-x", "sk-or-v1-x", "sk-0123abcd", "MISTRAL_API_KEY=x")]
    assert told == ["ANTHROPIC_API_KEY", "OPENROUTER_API_KEY", None, "MISTRAL_API_KEY"]


def test_a_spoilt_key_file_is_named(flowdeck):
    keep_key("OPENAI_API_KEY", KEY).write_text(f"OPENAI_API_KEY={KEY}")
    said = flowdeck("models")
    assert said.code == 2 and "keys.json" in said.err and KEY not in said.err


def test_a_background_runner_finds_a_saved_key_and_never_stores_it(flowdeck, model_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    path = keep_key("OPENAI_API_KEY", KEY)
    write("flow.yaml", ONE_STEP.removesuffix("]") + f", {{shell: [cat, '{path}']}}]")
    run = flowdeck("run", "flow.yaml", "--detach").out.strip()
    model_server.wait_for_requests(1)
    assert "[key hidden]" in flowdeck("resume", run).out
    assert model_server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    stored = [file for file in Path(os.environ["FLOWDECK_HOME"]).rglob("*") if file.is_file()]
    assert stored and not any(KEY.encode() in file.read_bytes() for file in stored)
