"""Hiding a key never changes what runs, and no key is stored."""

import os
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, Shell, UsageError, get_run, rerun, resume
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.store.base import home
from tests.support.model_server import call
from tests.support.yaml_flows import approved, lines, rejected, run_yaml, write

PEM = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG\nBKcwggSjAgEAAoIBAQC7\n-----END PRIVATE KEY-----"
TOKEN = "ABSKQmVkcm9ja0FQSUtleS0xMjM0"


def stored():
    return b"".join(path.read_bytes() for path in home().rglob("*") if path.is_file()).decode(errors="replace")


@pytest.fixture
def password():
    write(".env", "POSTGRES_PASSWORD=shop_dev")
    yield
    assert "shop_dev" not in stored()


def test_the_flow_the_input_and_a_variable_run_as_written_after_a_review(password):
    flow = """
        steps:
          - {name: find, shell: echo shop_dev}
          - approve: Back up shop_dev?
          - {name: of_shop_dev, shell: "echo shop_dev {{input}} {{db}} {{find_output}} >> log"}
    """
    waiting = run_yaml(flow, "shop_dev", db="shop_dev")
    assert waiting.reviews[0].message == "Back up [key hidden: POSTGRES_PASSWORD]?"
    result = approved(waiting)
    assert (result.warnings, lines()) == ([], ["shop_dev shop_dev shop_dev shop_dev"])
    assert result.variables == get_run(result.id).variables
    write("flow.yaml", flow.replace(">> log", "again >> log"))
    assert approved_if_asked(rerun(result.id)).status == "completed"
    assert lines()[1:] == ["shop_dev shop_dev shop_dev shop_dev again"]


def approved_if_asked(result):
    return approved(result) if result.reviews else result


@pytest.mark.parametrize("edit", ["shop_dev_2", "[key hidden: POSTGRES_PASSWORD]_2"])
def test_an_edit_may_hold_the_text_or_its_reference(password, edit):
    waiting = run_yaml("steps: [{shell: echo shop_dev, review: true}, {shell: 'echo {{previous_output}} > log'}]")
    approved(waiting, edit=edit)
    assert lines() == ["shop_dev_2"]


def test_a_model_gets_the_text_and_a_note_as_written_and_is_paid_once(password, model_server):
    waiting = run_yaml("steps: [{action: Describe shop_dev, review: true}]")
    assert approved(rejected(waiting, "Only shop_dev")).status == "completed"
    first, second = (request.prompt for request in model_server.requests)
    assert first == "Describe shop_dev" and "Only shop_dev" in second


def test_a_flow_with_no_file_runs_as_written(password):
    steps = [Shell(command="echo shop_dev"), Shell(command="echo {{previous_output}} > log")]
    assert (AgentFlow(steps=steps).run().warnings, lines()) == ([], ["shop_dev"])


def test_a_rotated_password_never_takes_the_place_of_the_written_name(password):
    waiting = run_yaml("steps: [{approve: Go}, {shell: 'echo {{db}} >> log'}]", db="shop_dev")
    write(".env", "POSTGRES_PASSWORD=a-new-password")
    with pytest.raises(UsageError, match="POSTGRES_PASSWORD had when the run started"):
        approved(waiting)
    with pytest.raises(UsageError, match=r"POSTGRES_PASSWORD had then.*--var"):
        rerun(waiting.id)
    os.environ["POSTGRES_PASSWORD"] = "shop_dev"
    assert (resume(waiting.id).status, lines()) == ("completed", ["shop_dev"])


def test_an_answer_with_any_other_key_is_refused_by_name():
    write(".env", f"SHOP_TOKEN={TOKEN}")
    with pytest.raises(UsageError, match="the value of a key, SHOP_TOKEN"):
        rejected(run_yaml("steps: [{approve: Go}]"), f"Use {TOKEN}")


@pytest.mark.parametrize(
    ("name", "value", "command"),
    [
        ("APP_SECRET", PEM, 'echo "$APP_SECRET"'),
        ("APP_SECRET", PEM, 'echo "$APP_SECRET" | grep MII'),
        ("APP_SECRET", PEM, "echo $APP_SECRET"),
        ("AWS_BEARER_TOKEN_BEDROCK", TOKEN, "echo $AWS_BEARER_TOKEN_BEDROCK"),
        ("STRIPE_KEY", TOKEN, "echo $STRIPE_KEY >&2; echo $STRIPE_KEY"),
        ("db_password", TOKEN, "echo $db_password"),
        ("DATABASE_URL", f"postgresql://me:{TOKEN}@db/shop", "echo $DATABASE_URL"),
        ("SHOP_TOKEN", TOKEN, "cat .env"),
    ],
)
def test_keys_of_every_shape_are_hidden(name, value, command):
    write(".env", f'{name}="{value}"')
    if command == "cat .env":
        os.environ[name] = "the-terminal-overrides-it"
    result = run_yaml("steps:\n  - shell: |\n      " + command)
    assert "[key hidden]" in result.output and f"write ${name}" in result.warnings[0]
    assert TOKEN not in stored() and "MIIEvQ" not in stored() and "BKcwgg" not in stored()


def test_settings_that_are_named_like_keys_are_left_alone():
    settings = {
        "TOKEN_LIMIT": "10000000",
        "SORT_KEY": "created_at",
        "AUTH_URL": "https://example.com/oauth/token",
        "SSH_AUTH_SOCK": "/run/user/1000/agent.sock",
        "SECRET_NAME": "production-database-1",
        "TOKEN_MODEL": "openai/gpt-4o-mini-2024",
        "CACHE_KEY": "nightly-build-results",
    }
    assert Secrets([], settings).names == {}


@pytest.mark.parametrize("padding", [130, 290])
def test_a_key_is_hidden_before_a_search_cuts_its_line(model_server, padding):
    write(".env", f"SHOP_TOKEN={TOKEN}")
    write("a.txt", f"find {'x' * (padding - 2)} {TOKEN} {'y' * 200}\n{'z' * 200}{TOKEN} {'x' * padding} find")
    model_server.script(call("search_files", query="find"), "Done")
    Agent(tools=["search_files"]).run("Go")
    [said] = model_server.requests[-1].tool_results
    assert "a.txt:2" in said and TOKEN[:3] not in said and TOKEN[-4:] not in said


def test_a_key_in_a_label_is_hidden_where_the_label_is_cut():
    assert Secrets([], {"X_TOKEN": TOKEN}).hide(f"curl {TOKEN[:12]}… and so…") == "curl [key hidden]… and so…"


@pytest.mark.parametrize("name", [".env~", ".env.bak", "#.env#", ".env_old", ".env.swp", "prod.env~", "tls.key.orig"])
def test_copies_of_key_files_are_refused(model_server, name):
    write(name, "NOT_IN_ANY_VARIABLE")
    model_server.script(call("read_file", path=name), "Done")
    Agent(tools=["read_file"]).run("Go")
    assert "may hold keys" in model_server.requests[-1].tool_results[0]


def test_a_model_cannot_write_the_mask_over_a_key(model_server):
    write(".env", f"SHOP_TOKEN={TOKEN}")
    write("app.ini", f"token={TOKEN}")
    model_server.script(
        call("read_file", path="app.ini"), call("write_file", path="app.ini", content="token=[key hidden]\nx=1"), "Done"
    )
    Agent(tools=["read_file", {"name": "write_file", "confirm": False}]).run("Go")
    assert Path("app.ini").read_text() == f"token={TOKEN}"
    assert "it was not run" in model_server.requests[-1].tool_results[-1]
