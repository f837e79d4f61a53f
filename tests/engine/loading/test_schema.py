from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import flowdeck.flows
from flowdeck.engine.loading.schema.generator import flow_schema
from tests.engine.loading.test_loader import KINDS, MEMBERS

BUNDLED = [path for path in Path(flowdeck.flows.__file__).parent.rglob("*.yaml") if ".test." not in path.name]


@pytest.fixture(scope="module")
def validator():
    schema = flow_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_every_bundled_flow_and_team_file_validates(validator):
    assert BUNDLED
    for path in BUNDLED:
        validator.validate(yaml.safe_load(path.read_text(encoding="utf-8")))


def test_every_kind_of_step_validates(validator):
    for written in KINDS:
        # PyYAML's own reading would make these booleans and numbers; an editor's does not.
        written = written.replace("yes", "ja").replace("no:", "nein:").replace("No}", "Nein}").replace("404", "x")
        validator.validate(yaml.safe_load(f"{MEMBERS}steps:\n  - {written.replace(', null]', ']')}"))


@pytest.mark.parametrize(
    "text",
    [
        "stpes: []",
        "steps: [{agent: a, acton: Go}]",
        "steps: [{loop: {steps: [{on_error: ignore}]}}]",
        "agents: {a: {llm: {temperature: hot}}}",
        "teams: {t: {mode: vote}}",
        "tasks: {t: {next: u}}",
    ],
)
def test_a_wrong_key_or_value_does_not(validator, text):
    assert not validator.is_valid(yaml.safe_load(text))
