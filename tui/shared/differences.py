"""What differs between two runs before their steps: the flow, the models, the input, the variables, and the totals."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Literal

from flowdeck.engine.base.data import Data, as_text, digest
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import RunCreated
from flowdeck.engine.journal.setup import agent_models
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared.diff import diff_text
from flowdeck.tui.shared.setups import MODEL, models_text, setup_labels, told_apart
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_spent_tokens

_LONGEST_ON_A_LINE = 60


@dataclass(frozen=True)
class Difference:
    what: Literal["flow", "model", "variable", "input", "attachments", "file"]
    # Of the variable or the file.
    name: str
    # None where that run had none.
    before: Data
    after: Data

    @property
    def title(self) -> str:
        return {"variable": self.name, "file": "flow text"}.get(self.what, self.what)

    @property
    def heading(self) -> str:
        return f"{self.what.capitalize()} {self.name}".strip()

    @cached_property
    def diff(self) -> str:
        # Such as 5 and "5", which read the same.
        return diff_text(self.before, self.after) or diff_text([self.before], [self.after])

    @property
    def is_long(self) -> bool:
        """Whether it takes a diff to show all of it."""
        texts = as_text(self.before), as_text(self.after)
        return self.what == "file" or any(len(text) > _LONGEST_ON_A_LINE or "\n" in text for text in texts)

    def in_brief(self, width: int) -> str:
        if self.what == "file":
            marks = [line[0] for line in self.diff.splitlines()]
            return f"{self.name} +{marks.count('+')} -{marks.count('-')}"
        old, new = ("(none)" if value is None else as_text(value) or '""' for value in (self.before, self.after))
        room = max((width - 3) // 2, width - 3 - min(len(old), len(new)))
        if self.what == "model":
            return " → ".join(setup_labels([{MODEL: old}, {MODEL: new}], room))
        return " → ".join(told_apart([old, new], room))


def differences_of(earlier: RunView, later: RunView) -> list[Difference]:
    one, other = earlier.created, later.created
    found = [
        Difference("flow", "", one.name, other.name),
        Difference("model", "", _models(earlier), _models(later)),
        *_by_name("variable", one.variables, other.variables),
        Difference("input", "", one.input, other.input),
        Difference("attachments", "", _attached(one), _attached(other)),
        *_by_name("file", *_texts(one, other)),
    ]
    return [each for each in found if each.before != each.after]


def what_is_the_same(earlier: RunView, later: RunView) -> str:
    """For runs with no differences. A flow that has no file leaves no text to compare."""
    has_text = earlier.created.definition.files and later.created.definition.files
    return f"The {'flow, the ' if has_text else ''}models, the input and the variables are the same."


def seconds_of(view: RunView) -> float:
    return view.last_event_at - view.created.at


def totals_text(view: RunView) -> str:
    usage, status = view.usage, view.status
    spent = "rehearsal" if view.rehearsal else f"{format_spent_tokens(usage):>6} tokens  {format_cost(usage.cost)}"
    calls = f"{usage.calls} call{'s' if usage.calls != 1 else ' '}"
    return f"{GLYPHS[status]} {status:<11}{format_duration(seconds_of(view)):>7}{calls:>11}  {spent}"


def savings_text(view: RunView) -> str:
    saved = view.root.saved
    worth = f", saving {format_cost(saved.cost)}" if saved.cost else ""
    return f"↺ {count(saved.calls, 'call')} reused{worth}" if saved.calls else ""


def spending_text(earlier: RunView, later: RunView) -> str:
    """Counts reused calls at what they first cost, or the run that came second would always look the cheaper."""
    old, new = ((view.usage + view.root.saved).cost for view in (earlier, later))
    reuses = earlier.root.saved.calls or later.root.saved.calls
    seconds = seconds_of(later) - seconds_of(earlier)
    time = f"time {'-' if seconds < 0 else '+'}{format_duration(abs(seconds))}"
    if old is None or new is None or earlier.rehearsal or later.rehearsal:
        return time
    share = f" ({new / old - 1:+.0%})" if old and new != old else ""
    # A sign would not read before "<$0.0001".
    amount = format_cost(abs(new - old)).replace("<", " under ")
    change = f"{'-' if new < old else '+'}{amount}{share}" if new != old else "the same"
    return f"cost {change}{', counting what was reused' if reuses else ''} · {time}"


def _models(view: RunView) -> str | None:
    created = view.created
    return "rehearsal" if view.rehearsal else models_text(created.models, agent_models(created.options)) or None


def _attached(created: RunCreated) -> Data:
    """Names each file, with a few digits for its content."""
    contents = ((file.name, [file.text, [part.digest for part in file.parts]]) for file in created.attached)
    return ", ".join(f"{name} #{digest(content)[:4]}" for name, content in contents) or None


def _by_name(
    what: Literal["variable", "file"], old: Mapping[str, Data], new: Mapping[str, Data]
) -> Iterator[Difference]:
    return (Difference(what, name, old.get(name), new.get(name)) for name in {**old, **new})


def _texts(one: RunCreated, other: RunCreated) -> list[dict[str, str]]:
    """Names each file from its flow's folder. The flows' own files are a pair, whatever they are called."""
    own_name = PurePath(other.definition.path or one.definition.path).name
    texts = []
    for definition in (one.definition, other.definition):
        folder = f"{PurePath(definition.path).parent}/"
        names = {path: own_name if path == definition.path else path.removeprefix(folder) for path in definition.files}
        texts.append({names[path]: text for path, text in definition.files.items()} | definition.prompts)
    return texts
