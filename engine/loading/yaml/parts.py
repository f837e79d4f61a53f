"""Builds one model from one YAML map. It reports each fault and carries on, so that all are found at once."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flowdeck.engine.base.wording import nearest
from flowdeck.engine.flow.agents import LLM, ToolUse
from flowdeck.engine.flow.base import Part, Place, keys_of
from flowdeck.engine.flow.checks import Check, key_for
from flowdeck.engine.flow.gates import Choose, Gate
from flowdeck.engine.flow.inputs import Input
from flowdeck.engine.flow.notify import Notify
from flowdeck.engine.flow.problems import Findings, sentence
from flowdeck.engine.flow.prompt_files import Prompted, PromptFile
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.loading.dialect import Dialect, refuse_guard
from flowdeck.engine.loading.guards import guard_advice
from flowdeck.engine.loading.yaml.commas import advice_on_commas
from flowdeck.engine.loading.yaml.keys import CHECK, EVERY_KEY, FIRST_KEYS, SYNONYMS

P = TypeVar("P", bound=Part)

# Where a value is given alone, the field that it fills.
_SHORT_FORMS = {"LLM": "model", "ToolUse": "name", "Input": "type", "Gate": "message", "Choose": "message"}
# Left empty, these would let through what the author meant to hold back.
_NEVER_EMPTY = {"confirm", "review", "review_each", "choose", "condition", "when", "until", "verify", "approvers"}
_RUN_CODE = {"shell", "function"}
# Whatever another tool means by these, they hold nothing back.
_LABELS = {"id", "title", "label", "description", "comment", "note", "notes", "tags", "verbose"}
_WANTED = {
    "int_parsing": "a whole number",
    "float_parsing": "a number, such as 2.5",
    "bool_parsing": "true or false",
    "string_type": "a name or a list",
}


class PartReader:
    def __init__(self, findings: Findings, dialect: Dialect | None = None) -> None:
        self.findings = findings
        self._dialect = dialect

    def entries(self, node: YamlNode | None, what: str = "") -> Entries:
        if node and not isinstance(node.value, dict) and not node.is_null:
            self.misfit(node, "a map of keys and values", what)
        return node.entries if node else {}

    def text(self, node: YamlNode) -> str:
        if not node.text:
            self.misfit(node, "text")
        return node.text

    def misfit(self, node: YamlNode, wanted: str, what: str = "") -> None:
        subject = what or (f"`{node.key}`" if node.key else "This")
        hint = " Put quotes around it." if wanted == "text" and not isinstance(node.value, str) else ""
        self.findings.error(
            node.head if node.is_null else node.at, f"{subject} takes {wanted}, not {node.shape}.{hint}"
        )

    def known(self, entries: Entries, keys: Collection[str], where: str) -> Entries:
        """The entries whose keys belong. The others are reported."""
        runs_code = bool(entries.keys() & _RUN_CODE) or keys == keys_of(ToolUse)
        for key, node in entries.items():
            if key not in keys:
                self._report_unknown(key, node, keys, where, runs_code)
        return {key: node for key, node in entries.items() if key in keys}

    def _report_unknown(self, key: str, node: YamlNode, keys: Collection[str], where: str, runs_code: bool) -> None:
        """In another tool's file it only warns, unless leaving it out could change what acts or what is asked."""
        advice, guard = advice_on(key, keys), guard_advice(key, node)
        near = nearest(key[:100], keys, cutoff=0.85)
        is_slip = near and near not in EVERY_KEY - FIRST_KEYS
        if is_slip or not self._dialect:
            if guard and not self.findings.closest(key, keys):
                advice = advice or guard
            hint = advice or self.findings.suggest(key, keys, "keys")
            self.findings.error(node.head, f"Unknown key `{key}` {where}. {hint}{advice_on_commas(node)}")
            return
        acts = runs_code and key not in _LABELS
        is_prompt = SYNONYMS.get(key) in ("action", "instructions") and not {"action", "instructions"}.isdisjoint(keys)
        if guard:
            refuse_guard(self.findings, node, key, advice or guard, self._dialect)
        elif (acts or is_prompt) and node.switch is not False:
            why = f"The file is {self._dialect}, but what a step runs or asks is never left to chance."
            self.findings.stop_new_runs(node.head, f"Unknown key `{key}` {where}. {advice or 'Take it out.'} {why}")
        else:
            why = f"It is no error, as the file is {self._dialect}."
            self.findings.warn(node.head, f"`{key}` has no effect {where}. {advice or 'Take it out.'} {why}")

    def part(self, model: type[P], node: YamlNode) -> P | None:
        """A model whose keys are its fields, such as a model's settings or a gate."""
        if issubclass(model, Gate) and node.switch is not None:
            return self.build(model, node, {}) if node.switch else None
        if model is Choose and node.text == "many":
            return self.build(model, node, {}, many=True)
        if model is Notify and not isinstance(node.value, dict):
            return self.build(model, node, {"to": node}) if node.items and node.switch is not False else None
        if model is Check and node.text:
            try:
                return self.build(model, node, {key_for(node.text): node})
            except ValueError as error:
                self.findings.error(node.at, sentence(str(error)))
                return _stub(model, {})
        if node.text and (field := _SHORT_FORMS.get(model.__name__)):
            return self.build(model, node, {field: node})
        entries = self.known(
            self.entries(node),
            CHECK if model is Check else keys_of(model),
            f"in `{node.key}`" if node.key else "in this entry",
        )
        return self.build(model, node, entries, **(self._input_values(entries) if model is Input else {}))

    def build(self, model: type[P], node: YamlNode, entries: Entries, /, **ready: Any) -> P:
        """`entries` is by field. `ready` holds the fields that the caller has read itself."""
        values: dict[str, Any] = {}
        for field, written in entries.items():
            if written.is_null and field in _NEVER_EMPTY:
                advice = f"Give it a value, or take it out.{advice_on_commas(written)}"
                self.findings.error(written.head, f"`{written.key}` is empty. {advice}")
            elif advice := advice_on_commas(written):
                self.findings.warn(written.head, f"`{written.key}` is read as a key with no value.{advice}")
            elif field not in ready and not written.is_null:
                value = self._value(model, field, written)
                values |= {} if value is ... else {field: value}
        place = Place({"": node.head} | {field: written.at for field, written in entries.items()})
        values |= ready | {"place": place}
        try:
            return model.model_validate(values)
        except ValidationError as invalid:
            faults = {str(error["loc"][0]) if error["loc"] else "": error for error in reversed(invalid.errors())}
        for field, error in faults.items():
            # A part that is built already has had its say, and so has an entry that could not be read.
            unread = any(name not in values and not written.is_null for name, written in entries.items())
            if not isinstance(error["input"], Part) and (field in values or not unread):
                self._report(error, entries.get(field), node)
        return _stub(model, {key: value for key, value in values.items() if key not in faults or key in ready})

    def _value(self, model: type[Part], field: str, node: YamlNode) -> Any:
        """Ellipsis for a value of the wrong shape."""
        if field in ("variables", "values"):
            return {name: value.data(self.findings) for name, value in self.entries(node).items()}
        if field in ("input", "over"):
            return node.data()
        if field in ("output_json", "options"):
            return node.settings()
        if field == "instructions" and isinstance(node.value, list):
            return [self.part(PromptFile, line) if "file" in line.entries else self.text(line) for line in node.value]
        if "file" in node.entries and issubclass(model, Prompted) and field in model.prompt_fields:
            return self.part(PromptFile, node)
        container, inner = _shape_of(model, field)
        if container is list and not (field in ("command", "shell", "acp") and node.text):
            return [value for item in node.items if (value := self._one(inner, item)) is not ...]
        if container is dict:
            # `inputs: [a, b]` names them and no more.
            listed = inner is Input and isinstance(node.value, list)
            entries = {self.text(item): item.holding({}) for item in node.items} if listed else self.entries(node)
            return {key: value for key, item in entries.items() if (value := self._one(inner, item)) is not ...}
        return self._one(inner, node)

    def _one(self, model: type[Part] | None, node: YamlNode) -> Any:
        if model:
            return self.part(model, node)
        # Text, which validation turns into a number or a boolean where the field is one.
        if isinstance(node.value, str):
            return node.value
        self.misfit(node, "one value" if node.key.startswith("max_") else "text")
        return ...

    def _input_values(self, entries: Entries) -> dict[str, Any]:
        """A declared type, or else the choices, say how a default is meant."""
        declared = entries["type"].text if "type" in entries else ""

        def read(node: YamlNode, doubts: Findings | None) -> Any:
            if declared in ("string", "str", "text") and node.text:
                return node.text
            return node.settings() if declared and node.text else node.data(doubts)

        values = {}
        if choices := entries.get("choices"):
            values["choices"] = [read(choice, None) for choice in choices.items]
        if default := entries.get("default"):
            values["default"] = read(default, None if choices else self.findings)
        return values

    def _report(self, error: ErrorDetails, written: YamlNode | None, owner: YamlNode) -> None:
        kind, context = error["type"], error.get("ctx", {})
        if kind == "value_error":
            self.findings.error(written.at if written else owner.head, sentence(str(context["error"])))
        elif written is None or kind in ("missing", "too_short", "string_too_short"):
            key = written.key if written and written.key else error["loc"][0]
            self.findings.error((written or owner).head, f"`{key}` is {'empty' if written else 'missing'}.")
        elif kind == "literal_error":
            choices = str(context["expected"]).replace(" or ", ", ").replace("'", "").split(", ")
            wrong = next((item for item in written.items if item.text == error["input"]), written)
            hint = self.findings.suggest(wrong.text, choices, "choices")
            self.findings.error(wrong.at, f"`{written.key}` cannot be {wrong.shape}. {hint}")
        else:
            self.misfit(written, _WANTED.get(kind) or _wanted(error["msg"]))


def advice_on(key: str, keys: Collection[str]) -> str:
    """For a key that is not among `keys` and is no misspelling either."""
    if key == "api_key":
        return "Keep a key out of the file: name its variable in `api_key_env`."
    if SYNONYMS.get(key, "") in keys:
        return f"Did you mean `{SYNONYMS[key]}`?"
    if SYNONYMS.get(key) == "action" and "instructions" in keys:
        return "Did you mean `instructions`?"
    if key in keys_of(LLM) and "llm" in keys:
        return f"It goes under `llm`, as in llm: {{model: NAME, {key}: VALUE}}."
    return ""


def _wanted(message: str) -> str:
    wanted = message.removeprefix("Input should be ").replace("a valid dictionary", "a map")
    return f"a number {wanted}" if wanted.startswith(("greater", "less")) else wanted


@cache
def _shape_of(model: type[Part], field: str) -> tuple[type | None, type[Part] | None]:
    """Whether the field is a list or a map, and the model that it holds."""
    container, inner = None, None
    pending = [model.model_fields[field].annotation]
    while pending:
        annotation = pending.pop()
        if get_origin(annotation) in (list, dict):
            container = get_origin(annotation)
        elif isinstance(annotation, type) and issubclass(annotation, Part):
            inner = annotation
        pending += get_args(annotation)
    return container, inner


def _stub(model: type[P], values: Mapping[str, Any]) -> P:
    """What is left of a faulty part. It never runs, but the checks can still look at it and inside it."""
    blanks: dict[str, Any] = {
        name: (_shape_of(model, name)[0] or str)() for name, about in model.model_fields.items() if about.is_required()
    }
    return model.model_construct(**(blanks | dict(values)))
