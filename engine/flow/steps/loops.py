"""The steps that run many times or at once: `parallel`, `loop` and `repeat`."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from flowdeck.engine.base.data import as_text
from flowdeck.engine.flow.base import Count, PathText, checked_condition, condition_text, is_code
from flowdeck.engine.flow.gates import OptionalGate
from flowdeck.engine.flow.steps import shapes
from flowdeck.engine.flow.steps.kind import Keys, Names, Reader, StepKind, Written
from flowdeck.engine.flow.steps.sequence import Container
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.journal.labels import Label
from flowdeck.engine.language.placeholders import parse_template

__all__ = ["Loop", "Parallel", "Repeat"]

FailurePolicy = Literal["partial_ok", "fail_fast", "fail_all"]

FILE_KEYS = ("from_csv", "from_file", "from_json", "from_glob")
_YAML_MAX_ITERATIONS = 5
_MAY_READ_THE_ITEM = ("condition", "output_file", "confirm", "review")


class Parallel(Container):
    kind = "parallel"

    max_workers: Count = 3
    on_failure: FailurePolicy = "partial_ok"


class Loop(Container):
    kind = "loop"

    over: str | list[Any] | None = None
    from_csv: PathText = ""
    from_file: PathText = ""
    from_json: PathText = ""
    from_glob: PathText = ""
    # Which sheet of a workbook: its name, or its place from 1.
    sheet: str = Field(default="", coerce_numbers_to_str=True)
    encoding: str = ""
    var_name: str = Field(default="item", min_length=1)
    parallel: bool = False
    max_workers: Count = 3
    on_failure: FailurePolicy = "partial_ok"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if [self.over is not None, *(bool(getattr(self, key)) for key in FILE_KEYS)].count(True) != 1:
            keys = "`over`, `from_csv`, `from_file`, `from_json` and `from_glob`"
            raise ValueError(f"a loop takes its items from exactly one of {keys}")
        if self.sheet and not self.from_csv:
            raise ValueError("`sheet` goes with `from_csv`, which also reads workbooks")
        if self.encoding and (self.over is not None or self.from_glob):
            raise ValueError("`encoding` goes with `from_csv`, `from_file` or `from_json`")
        return self

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        if encoding and "{{" not in encoding:
            try:
                "".encode(encoding)
            except (LookupError, ValueError):
                raise ValueError(f"{encoding!r} is no known encoding. Write one such as cp1252 or utf-16") from None
        return encoding

    @property
    def source(self) -> tuple[str, str]:
        """The key that names its file or files, and what is written there. Both are empty with `over`."""
        return next(((key, path) for key in FILE_KEYS if (path := getattr(self, key))), ("", ""))


class Repeat(Container):
    kind = "repeat"

    # A condition if it holds a placeholder or names a function; other text is looked for in the output.
    until: Any = None
    max_iterations: Count = 10
    review_each: OptionalGate = None

    @field_validator("until")
    @classmethod
    def _readable(cls, until: Any) -> Any:
        is_plain_text = isinstance(until, str) and not parse_template(until).placeholders
        return until if until is None or is_plain_text else checked_condition(until)


def _read_parallel(reader: Reader, written: Written) -> Parallel:
    entries = written.beside | {"steps": written.value}
    return reader.build(Parallel, written.node, entries, steps=reader.steps(written.value))


def _parallel_names(step: Parallel, names: Names) -> None:
    # Branches with a condition may well exclude each other.
    all_run = all(branch.condition is None for branch in step.steps)
    names.apart(([branch] for branch in step.steps), all_run=all_run)
    names.set("parallel_outputs")


def _read_loop(reader: Reader, written: Written) -> Loop:
    inside, beside = reader.inside(written), written.beside
    own = {inside["var_name"].text if "var_name" in inside else "item", "loop_index"}
    # A key that reads the item can only be meant for each item.
    each = [key for key in _MAY_READ_THE_ITEM if key in beside and own & _names_in(beside[key])]
    if each and "over" in inside and own & _names_read_by_over(inside["over"]):
        message = (
            f"`{each[0]}` is taken to mean this loop's item, not the outer one's. Give this loop its own `var_name`."
        )
        reader.findings.warn(beside[each[0]].head, message)
    body = reader.body(written, inside, each)
    return reader.build(Loop, written.node, beside | inside, steps=body)


def _names_in(node: YamlNode) -> frozenset[str]:
    return parse_template(node.text).names().union(*map(_names_in, node.entries.values()))


def _names_read_by_over(over: YamlNode) -> frozenset[str]:
    return _names_in(over) if "{{" in over.text else frozenset([over.text.partition(".")[0]])


def _loop_names(step: Loop, names: Names) -> None:
    if isinstance(step.over, str) and "{{" not in step.over:
        names.read_name(step, "over", step.over)
    else:
        names.read(step, "over")
    for key in (*FILE_KEYS, "sheet", "encoding"):
        names.read(step, key)
    with names.local(step.var_name, "loop_index", "loop_item"), names.rounds(really=not step.parallel):
        names.steps(step.steps)
    names.set("loop_outputs")


def _read_repeat(reader: Reader, written: Written) -> Repeat:
    inside = reader.inside(written)
    inside.setdefault("max_iterations", written.value.holding(str(_YAML_MAX_ITERATIONS)))
    body = reader.body(written, inside, [])
    return reader.build(Repeat, written.node, written.beside | inside, steps=body)


def _repeat_names(step: Repeat, names: Names) -> None:
    with names.rounds():
        names.steps(step.steps)
    names.test_or_phrase(step, "until")
    names.gate(step.review_each)
    names.set("repeat_iterations")


KINDS = (
    StepKind(
        name="parallel",
        model=Parallel,
        help="Steps that run at once.",
        keys=Keys(value=shapes.STEPS, beside=("max_workers", "on_failure")),
        read=_read_parallel,
        names=_parallel_names,
        about=lambda step: "",
        label=Label(),
        needs=lambda step: "nothing",
    ),
    StepKind(
        name="loop",
        model=Loop,
        help="Runs its body for each item of a list, a table, a JSON or text file, or a folder.",
        keys=Keys(
            beside=("max_workers", "on_failure"),
            inside=(
                "over",
                *FILE_KEYS,
                "sheet",
                "encoding",
                "var_name",
                "parallel",
                "max_workers",
                "on_failure",
                "steps",
            ),
            shapes={
                "steps": shapes.STEPS,
                "sheet": {"type": ["string", "integer"], "description": "A workbook's sheet, by name or place."},
                "parallel": {"type": "boolean", "default": False, "description": "Runs items at once."},
            },
            takes_body=True,
        ),
        read=_read_loop,
        names=_loop_names,
        about=lambda step: step.from_glob or Path(step.source[1]).name or as_text(step.over),
        label=Label(template="over {}", in_order=True),
        needs=lambda step: "folder" if step.over is None else "nothing",
    ),
    StepKind(
        name="repeat",
        model=Repeat,
        help="Runs its body again until `until` is met.",
        keys=Keys(
            beside=("review_each",),
            inside=("until", "max_iterations", "review_each", "steps"),
            shapes={
                "steps": shapes.STEPS,
                "max_iterations": {"type": "integer", "minimum": 1, "default": _YAML_MAX_ITERATIONS},
            },
            takes_body=True,
        ),
        read=_read_repeat,
        names=_repeat_names,
        about=lambda step: condition_text(step.until),
        label=Label(template="until {}", in_order=True),
        needs=lambda step: "code" if is_code(step.until) else "nothing",
    ),
)
