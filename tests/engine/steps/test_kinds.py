"""Catches a kind of step that lacks a part, where mypy cannot."""

import ast
from pathlib import Path

import pytest

import flowdeck.engine as engine
from flowdeck.engine.flow import steps
from flowdeck.engine.flow.base import keys_of
from flowdeck.engine.flow.kinds import KINDS
from flowdeck.engine.flow.steps.base import COMMON, BaseStep, Unreadable
from flowdeck.engine.loading.schema.generator import flow_schema
from flowdeck.engine.steps.handlers import handlers

# Fields that a file gives under another name.
WRITTEN_OTHERWISE = {"then_steps", "else_steps", "gate", "workflow"}


def models_below(model):
    for inner in model.__subclasses__():
        if "kind" in vars(inner) and inner.__module__.startswith("flowdeck.") and inner is not Unreadable:
            yield inner
        yield from models_below(inner)


def test_each_model_has_a_record_and_a_handler():
    models = set(models_below(BaseStep))

    assert {kind.model for kind in KINDS.values()} == models
    assert set(handlers()) == {model.kind for model in models}
    assert all(KINDS[model.kind].model is model for model in models - {steps.Step})


def test_each_model_is_public_for_python_and_for_type_checkers():
    source = ast.parse(Path(engine.__file__).read_text(encoding="utf-8"))
    named = {node.asname for node in ast.walk(source) if isinstance(node, ast.alias)}

    for model in (kind.model for kind in KINDS.values()):
        assert getattr(engine, model.__name__) is model
        assert model.__name__ in engine.__all__
        assert model.__name__ in named or hasattr(steps, model.__name__), "Add it to its module's __all__."


def test_each_key_is_in_the_json_schema():
    keys = flow_schema()["$defs"]["step"]["anyOf"][1]["properties"]

    for kind in KINDS.values():
        assert keys[kind.name]["description"] == kind.help
        assert set(kind.keys.beside) <= keys.keys()


@pytest.mark.parametrize("model", dict.fromkeys(kind.model for kind in KINDS.values()))
def test_each_option_of_a_model_can_be_written_in_yaml(model):
    kinds = [kind for kind in KINDS.values() if kind.model is model]
    written = {key for kind in kinds for key in (kind.name, *kind.keys.beside, *kind.keys.inside)}

    left = set(keys_of(model)) - written - set(COMMON) - WRITTEN_OTHERWISE

    # One field may be filled by the value under the kind's own key.
    assert len(left) <= 1 and all(model.model_fields[name].is_required() for name in left), left
