"""The names that are set and used so far in a flow, and the verdict on each use of one that is not set."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.flow.base import CODE_REFERENCE, Part
from flowdeck.engine.flow.defaults import CLOCK_NAMES
from flowdeck.engine.flow.problems import Findings, Position, Severity, sentence
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.language.condition_parser import ConditionError, parse_condition
from flowdeck.engine.language.conditions import placeholders_in, slips_in
from flowdeck.engine.language.placeholders import Placeholder, parse_placeholder, parse_template
from flowdeck.engine.loading.check.steps import problem_in

# In a prompt or a command; in a condition; with a fallback of its own; in a `context` list.
Manner = Literal["text", "condition", "fallback", "context"]

_NEAR_PLACEHOLDER = re.compile(r"\{\{\s*[^\W\d][\w.-]*+(?!\s*:)")
_MEND_BRACES = "Close it with }}, or write {{ '{{' }} for the braces themselves."
_STATEMENT = re.compile(r"\{%-? *(?:if(?: not)?|for [\w, ]{1,60} in) +(?P<name>\w+)")
_NO_STATEMENTS = "Only {{ }} is filled: write {{ a if test else b }}, {{ list | join }}, or a `loop`."
_SINGLE_BRACES = re.compile(r"(?<![{$])\{(\w+)\}")
_KEY_FOR_SUFFIX = {"txt": "from_file", "json": "from_json", "jsonl": "from_json"}
_ITEM_FILE = re.compile(r"(?P<stem>[^.]*+).*\.(?P<suffix>csv|tsv|txt|xlsx|jsonl?)", re.IGNORECASE)
_OPERATOR = re.compile(r"\w (>=?|<=?|==|!=|contains) \S")
# The schema of an output that can only be text.
TEXT = {"type": "string"}


@dataclass(frozen=True, slots=True)
class _Moment:
    step: BaseStep | None
    # The containers around it that come round again.
    rounds: tuple[object, ...]


@dataclass(frozen=True, slots=True)
class _Use:
    name: str
    manner: Manner
    at: Position
    moment: _Moment
    after_function: bool
    # Whether a step of this name has run, whose output may be what was meant.
    names_a_step: bool
    field: FormField | None = None


class Uses:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        # In the order that they were set, each with its value's schema if it has one.
        self.known: dict[str, Any] = dict.fromkeys(("input", "previous_output", *CLOCK_NAMES))
        self.inputs: dict[str, FormField] = {}
        # Names that several parallel branches have set, so that only the last one's value is left.
        self.contested: dict[str, None] = {}
        self.step: BaseStep | None = None
        self.reads_input = self.after_function = self.unreadable = False
        self.count = 0
        self._input_is_given = True
        self._rounds: tuple[object, ...] = ()
        self._unset: list[_Use] = []
        self._setters: dict[str, list[_Moment]] = {}

    def set(self, name: str, field: str = "", schema: Any = None) -> None:
        if self.step and (name == "input" or (name == "previous_output" and field != "values")):
            self._report(self.step.place.of(field), f"`{name}` is reserved, so this has no effect. Pick another name.")
        self.contested.pop(name, None)
        # Two steps may each give the name a shape of their own.
        self.known[name] = None if name in self.known else schema
        self._setters.setdefault(name, []).append(_Moment(self.step, self._rounds))

    @contextmanager
    def local(self, *names: str) -> Iterator[None]:
        new = [name for name in dict.fromkeys(names) if name not in self.known]
        self.known |= dict.fromkeys(new)
        yield
        for name in new:
            del self.known[name]

    @contextmanager
    def rounds(self, *, really: bool = True) -> Iterator[None]:
        outer = self._rounds
        self._rounds += (object(),) if really else ()
        yield
        self._rounds = outer

    @contextmanager
    def own_input(self, has_one: bool) -> Iterator[None]:
        """Marks an included flow, whose `input` may not be the run's."""
        outer = self._input_is_given
        self._input_is_given &= not has_one
        yield
        self._input_is_given = outer

    def note_input(self) -> None:
        self.reads_input |= self._input_is_given

    def read(self, part: Part, field: str, value: Any = ...) -> None:
        value = getattr(part, field, None) if value is ... else value
        if isinstance(value, list | dict):
            for item in value.values() if isinstance(value, dict) else value:
                self.read(part, field, item)
        elif isinstance(value, str) and "{" in value:
            at = part.place.of(field)
            for piece in parse_template(value).parts:
                if isinstance(piece, Placeholder):
                    self._use(piece, at, "text")
                elif near := _NEAR_PLACEHOLDER.search(piece):
                    written = shorten(piece[near.start() :], 40)
                    self._report(
                        at.onto(near[0]), f"`{written}` is not a placeholder, so it is sent as written. {_MEND_BRACES}"
                    )
                elif (statement := _STATEMENT.search(piece)) and statement["name"] in self.known:
                    self._report(at.onto(statement[0]), f"`{statement[0]}` is sent as written. {_NO_STATEMENTS}")
                elif field not in ("command", "shell"):
                    for name in dict.fromkeys(_SINGLE_BRACES.findall(piece)):
                        if name in self.known and name not in CLOCK_NAMES:
                            message = f"`{{{name}}}` is sent as written. For its value, write {{{{{name}}}}}."
                            self._report(at.onto(f"{{{name}}}"), message)

    def read_name(self, part: Part, field: str, text: str) -> None:
        if (file := _ITEM_FILE.fullmatch(text)) and file["stem"] not in self.known:
            key = _KEY_FOR_SUFFIX.get(file["suffix"].lower(), "from_csv")
            self._report(part.place.of(field), f"`{field}` names a variable. For a file, write `{key}`.", "error")
        elif placeholder := parse_placeholder(text.strip()):
            self._use(placeholder, part.place.of(field), "text")
        else:
            self._report(
                part.place.of(field), f"`{field}` takes a variable's name or a list, not {shorten(text)!r}.", "error"
            )

    def test(self, part: Part, field: str) -> None:
        condition = getattr(part, field)
        if not isinstance(condition, str) or not condition or CODE_REFERENCE.fullmatch(condition):
            return
        try:
            tree = parse_condition(condition)
        except ConditionError:
            return  # The loader has reported it.
        placeholders = list(placeholders_in(tree))
        for placeholder in placeholders:
            self._use(placeholder, part.place.of(field), "condition")
        if not placeholders and condition.lower() not in ("true", "false"):
            message = "This condition has no {{placeholder}}, so it always comes out the same. Put names in braces."
            self._report(part.place.of(field), message)
        elif slip := next(slips_in(tree), None):
            self._report(part.place.of(field), slip)

    def test_or_phrase(self, part: Part, field: str) -> None:
        text = getattr(part, field)
        if isinstance(text, str) and parse_template(text).placeholders:
            self.test(part, field)
        elif isinstance(text, str) and _OPERATOR.search(text):
            message = "With no {{placeholder}}, this very text is looked for in the output. Put names in braces."
            self._report(part.place.of(field), message)

    def refer(self, step: BaseStep, name: str) -> None:
        if name not in self.known and f"{name}_output" not in self.known:
            self._keep(name, "context", step.place.of("context").onto(name))

    def need(self, name: str, at: Position, field: FormField) -> None:
        if name not in self.known:
            self._keep(name, "text", at, field)

    def _use(self, placeholder: Placeholder, at: Position, manner: Manner) -> None:
        self.count += 1
        if fault := placeholder.problem(self.known):
            self._report(_spot(placeholder, at), sentence(fault), "error")
        for name in sorted(placeholder.names(self.known)):
            if name == "input":
                self.note_input()
            elif name not in self.known:
                self._keep(name, "fallback" if name in placeholder.optional_names() else manner, _spot(placeholder, at))
            elif name in self.contested:
                remedy = "Give each its own name, or read `parallel_outputs`."
                self._report(
                    _spot(placeholder, at), f"Several parallel branches set `{name}`, and the last wins. {remedy}"
                )
            elif placeholder.is_path and isinstance(schema := self.known[name], dict):
                self._field(placeholder, name, at, schema)

    def _field(self, placeholder: Placeholder, name: str, at: Position, schema: dict[str, Any]) -> None:
        field, fields = [*placeholder.text.removeprefix(name).split("."), ""][1], schema.get("properties")
        if field and schema is TEXT and not self.after_function:
            message = f"`{name}` is text, so it has no field `{field}`. Give its step an `output_json`."
            self._report(_spot(placeholder, at), message)
        elif field and isinstance(fields, dict) and field not in fields:
            hint = self._findings.suggest(field, fields, "fields")
            self._report(_spot(placeholder, at), f"The `output_json` of `{name}` has no field `{field}`. {hint}")

    def _keep(self, name: str, manner: Manner, at: Position, field: FormField | None = None) -> None:
        if not self.unreadable:
            moment, names_a_step = _Moment(self.step, self._rounds), f"{name}_output" in self.known
            self._unset.append(_Use(name, manner, at, moment, self.after_function, names_a_step, field))

    def settle(self) -> None:
        """Judges each use of an unset name, now that it is known what sets it later."""
        for use in self._unset:
            self.step = use.moment.step
            names = [f"{use.name}_output", use.name] if use.manner == "context" else [use.name]
            setters = next((self._setters[name] for name in names if name in self._setters), [])
            if use.manner == "fallback" and not setters:
                self._never_set(use)
            elif use.manner != "fallback" and not _set_in_earlier_round(use, setters):
                # A step may replace an input with its own output.
                is_own = bool(setters) and setters[0].step is self.step and not use.name.endswith("_output")
                if setters and not is_own:
                    self._too_early(use, setters[0].step)
                else:
                    self._never_set(use)

    def _too_early(self, use: _Use, setter: BaseStep | None) -> None:
        by = f"the step `{setter.output_name or setter.kind}`" if setter else "a step"
        message = (
            f"`{use.name}` is used before anything sets it: {by} does so later, or in another branch. "
            "Change the order, or give it a value under `variables` or `inputs`."
        )
        self._report(use.at, message, "error" if use.manner == "text" and not use.after_function else "warning")

    def _never_set(self, use: _Use) -> None:
        name = use.name
        if use.manner == "context":
            steps = [known.removesuffix("_output") for known in self._setters if known.endswith("_output")]
            hint = self._findings.suggest(name, steps, "steps")
            self._report(use.at, f"`context` names `{name}`, and no step or variable is called that. {hint}", "error")
            return
        required = use.manner == "text" and not use.after_function
        is_new = name not in self.inputs
        if is_new:
            self.inputs[name] = use.field or FormField()
            self.inputs[name].required = required
        else:
            self.inputs[name].required |= required
        near = None
        if is_new and not use.field:
            near = f"{name}_output" if use.names_a_step else self._findings.closest(name, self.known, cutoff=0.8)
        hint = f" Did you mean `{near}`?" if near else ""
        if is_new and not near and name.endswith("_output"):
            outputs = (known for known in self.known if known.endswith("_output"))
            hint = f" {self._findings.listing(outputs, 'outputs')}"
        remedy = "If it is right, declare it under `variables` or `inputs`."
        if use.manner == "text" and not self.inputs[name].required:
            self._report(use.at, f"Nothing sets `{name}`, unless a function before this does.{hint} {remedy}")
        elif near or (is_new and name.endswith("_output")):
            self._report(use.at, f"Nothing sets `{name}`, so it is taken to be an input.{hint} {remedy}")

    def circle(self, at: Position, names: list[str]) -> None:
        self._report(at, f"These defaults go round in a circle: {' -> '.join(names)}. Give one a plain value.", "error")

    def _report(self, at: Position, message: str, severity: Severity = "warning") -> None:
        self._findings.add(problem_in(self.step, at, message, severity))


def _set_in_earlier_round(use: _Use, setters: list[_Moment]) -> bool:
    """Tells whether an earlier round may have set the name. In text, only a step's output may be unset in round one."""
    return any(
        setter.rounds[:1] == use.moment.rounds[:1] != ()
        and (use.manner != "text" or (setter.step is not None and use.name in setter.step.output_variables))
        for setter in setters[:100]
    )


def _spot(placeholder: Placeholder, at: Position) -> Position:
    spellings = (str(placeholder), f"{{{{ {placeholder.text}", f"{{{placeholder.text}}}")
    return min(
        (found for text in spellings if (found := at.onto(text)) is not at),
        key=lambda found: (found.line, found.column),
        default=at,
    )
