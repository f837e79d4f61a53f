"""The record that describes a kind of step, and the two services that its functions are given."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.base import Part
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.shapes import Schema
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.journal.labels import Label

if TYPE_CHECKING:
    from flowdeck.engine.flow.flow import AgentFlow

S = TypeVar("S", bound=BaseStep)
P = TypeVar("P", bound=Part)

# What a worker of a cluster must have: the run's folder, or also the Python code in it.
Needs = Literal["nothing", "folder", "code"]


@dataclass(frozen=True, kw_only=True)
class Keys:
    """How a kind is written in YAML. A key takes its JSON Schema from `shapes`, or else from the model's field."""

    # What may stand under the kind's own key, apart from a map of the `inside` keys.
    value: Schema | None = None
    inside: tuple[str, ...] = ()
    # Those of `inside` that cannot be left out.
    required: tuple[str, ...] = ()
    # A second model whose fields are among `inside`.
    inside_of: type[Part] | None = None
    # Keys next to the kind's own, apart from those that every step takes.
    beside: tuple[str, ...] = ()
    shapes: Mapping[str, Schema] = field(default_factory=dict)
    # Written beside a kind that takes a body, such as `loop`, it is that body.
    is_body: bool = False
    takes_body: bool = False
    # Its key is also an option of other kinds, so it makes a step only where none of them does.
    is_also_option: bool = False


@dataclass(frozen=True, kw_only=True)
class StepKind(Generic[S]):
    """All that Flowdeck knows about a kind of step, apart from the handler that runs it."""

    # Its key in YAML, and the kind of its node in a run.
    name: str
    model: type[S]
    # What an editor shows beside the key.
    help: str
    keys: Keys
    read: Callable[["Reader", "Written"], S]
    # Reports the names that the step reads and sets, in the order that it does so. The common keys are covered.
    names: Callable[[S, "Names"], None]
    # A few words on this one step, which `label` says how to show.
    about: Callable[[S], str]
    label: Label
    needs: Callable[[S], Needs]


@dataclass(frozen=True)
class Written:
    """One step of a file."""

    kind: StepKind[Any]
    node: YamlNode
    # What stands under the kind's key.
    value: YamlNode
    # The other keys of the step, all of them known. A reader may change this map.
    beside: Entries

    @property
    def key(self) -> str:
        return self.kind.name


class Reader(Protocol):
    """Reads the parts of a step from YAML. A fault goes to `findings`, and reading goes on."""

    findings: Findings

    def build(self, model: type[P], node: YamlNode, entries: Entries, /, **ready: Any) -> P:
        """Validates `entries` as the model's fields. `ready` holds the fields that are read already."""

    def inside(self, written: Written) -> Entries:
        """Returns the known keys of the map under the kind's key."""

    def entries(self, node: YamlNode) -> Entries: ...

    def text(self, node: YamlNode) -> str: ...

    def steps(self, node: YamlNode | None) -> list[BaseStep]: ...

    def body(self, written: Written, inside: Entries, each: list[str]) -> list[BaseStep]:
        """Reads `steps`, or the body written beside the kind. Its keys, and those in `each`, leave `written.beside`."""

    def agent(self, node: YamlNode) -> Agent: ...

    def worker(self, entries: Entries) -> dict[str, Agent | Team]:
        """Reads the `agent` or the `team` among the entries, as a field of a step."""

    def flow(self, node: YamlNode) -> "AgentFlow | None":
        """Loads the flow file that the node names."""

    def task_entries(self, node: YamlNode) -> Entries:
        """Returns the known keys of a task."""


class Names(Protocol):
    """Follows a flow in order, to learn what sets each name that is read."""

    # The names that are set so far.
    known: dict[str, Any]
    # Whether some step has given an output, which the next is handed in place of the input.
    has_output: bool
    # Whether a function has run, which may have set any name.
    after_function: bool
    # Whether this step is the first of its list.
    is_first: bool

    def read(self, part: Part, field: str, value: Any = ...) -> None:
        """Takes in the placeholders of a field, or of one value in it."""

    def read_name(self, part: Part, field: str, text: str) -> None:
        """Takes in a field that names a variable without braces."""

    def test(self, part: Part, field: str) -> None:
        """Takes in a field that is a condition."""

    def test_or_phrase(self, part: Part, field: str) -> None:
        """Takes in a field that is a condition only if it holds a placeholder."""

    def refer(self, step: BaseStep, name: str) -> None:
        """Takes in a name of the step's `context`."""

    def note_input(self) -> None:
        """Records that the step reads the run's input."""

    def gate(self, gate: Gate | None) -> None: ...

    def member(self, member: Agent | Team | None) -> None: ...

    def set(self, name: str, field: str = "") -> None: ...

    def local(self, *names: str) -> AbstractContextManager[None]:
        """Sets names for the length of a block."""

    def rounds(self, *, really: bool = True) -> AbstractContextManager[None]:
        """Marks a block that runs again, and so may read what it sets later."""

    def steps(self, steps: Iterable[BaseStep]) -> None:
        """Follows steps that run in order."""

    def apart(self, branches: Iterable[list[BaseStep]], *, all_run: bool = False) -> None:
        """Follows branches that cannot see what each other sets. With `all_run`, two that set one name clash."""

    def included(self, flow: "AgentFlow", *, given_input: bool) -> None: ...
