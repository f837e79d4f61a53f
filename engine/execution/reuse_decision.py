"""Decides whether a rerun takes an effect's earlier result, and says why not."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from flowdeck.engine.base.context import ALL_NAMES
from flowdeck.engine.base.data import digest
from flowdeck.engine.base.file_states import NO_FILE
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.run_files import RunFiles
from flowdeck.engine.journal.events import PROGRAMS, EffectEnded, FileChange

if TYPE_CHECKING:
    from flowdeck.engine.execution.effects import Effect

Reason: TypeAlias = Literal[
    "unchanged",
    "new",
    "request",
    "failed",
    "forced",
    "never_reused",
    "cut_off",
    "source",
    "variable",
    "code",
    "captured",
    "env",
    "address",
    "server",
    "file",
    "put_back",
    "not_on_disk",
    "file_changed_later",
    "after_change",
]
_WHY: dict[Reason, str] = {
    "unchanged": "nothing that it depends on has changed",
    "new": "the earlier run has no result for it",
    "request": "its prompt, command or arguments have changed",
    "failed": "it failed in the earlier run",
    "forced": "`--from` or `cache: false` has it run afresh",
    "never_reused": "it only reads, and always reads afresh",
    "cut_off": "it was cut off in the earlier run",
    "source": "its code, or the description of its tools, has changed",
    "variable": "the variable {} has changed",
    "code": "{} has changed",
    "captured": "a value that its function captured has changed",
    "env": "a value in .env has changed",
    "address": "the model's address has changed",
    "server": "its MCP server's settings have changed",
    "file": "{} has changed",
    "put_back": "{} was put back as it was before it",
    "not_on_disk": "{} no longer holds what it left there",
    "file_changed_later": "a later step of the earlier run changed {}",
    "after_change": "this rerun has changed {}",
}
_DEPENDENCIES: dict[str, Reason] = {name: name for name in _WHY}
# The result may or may not be the same, so only what is safe to repeat runs again unasked.
_DOUBTS = ("not_on_disk", "file_changed_later", "after_change")
_UNSET_VARIABLE = "unset"

Difference: TypeAlias = tuple[Reason, str]


@dataclass(frozen=True, slots=True)
class Decision:
    action: Literal["reuse", "run", "ask"]
    reason: Reason
    # The file or variable that the reason is about.
    subject: str = ""
    # The result to reuse, or that a person may choose to keep.
    earlier: EffectEnded | None = None

    @property
    def why(self) -> str:
        return _WHY[self.reason].format(self.subject)


def decide_reuse(frame: Frame, effect: "Effect") -> Decision:
    """Says what a rerun does about this effect now. It reads files, and changes nothing."""
    decision = _compare(frame, effect)
    earlier = frame.run.earlier
    if decision.action == "run" and not effect.repeatable and earlier and earlier.cut_off(effect.fingerprint):
        return Decision("ask", "cut_off")
    return decision


def is_unchanged(frame: Frame, effect: "Effect", ended: EffectEnded) -> bool:
    """Says whether nothing speaks against this result of the same request."""
    return _difference(frame, effect, ended) is None


def variable_digest(frame: Frame, name: str) -> str:
    if name == ALL_NAMES:
        return digest(sorted(frame.scope))
    return frame.run.digest_of(frame.scope[name]) if name in frame.scope else _UNSET_VARIABLE


def changed_variable(frame: Frame, ended: EffectEnded) -> str | None:
    """Names a variable that the function read, and that now has another value."""
    return next((name for name, seen in ended.reads.items() if variable_digest(frame, name) != seen), None)


def dotenv_digest(frame: Frame) -> str:
    return digest(frame.run.environment.dotenv_digests())


def _compare(frame: Frame, effect: "Effect") -> Decision:
    earlier = frame.run.earlier
    if earlier is None:
        return Decision("run", "new")
    if not effect.reusable:
        return Decision("run", "never_reused")
    if frame.scope.fresh or not frame.cache:
        return Decision("run", "forced")
    nearest = None
    for ended in earlier.results(frame.address, effect.name, effect.fingerprint):
        difference = _difference(frame, effect, ended)
        if difference is None:
            return Decision("reuse", "unchanged", earlier=ended)
        is_write = effect.files is not None and effect.files.writes is not None
        if difference[0] in _DOUBTS and not effect.repeatable and not is_write:
            nearest = nearest or Decision("ask", *difference, earlier=ended)
        else:
            nearest = nearest or Decision("run", *difference)
    if nearest:
        return nearest
    before = earlier.last_at(frame.address, effect.name)
    if before and before.fingerprint != effect.fingerprint:
        return Decision("run", "request")
    return Decision("run", "failed" if before and before.error is not None else "new")


def _difference(frame: Frame, effect: "Effect", ended: EffectEnded) -> Difference | None:
    """Finds what speaks against this earlier result. A certain change comes before a doubt."""
    if ended.source != effect.source:
        return "source", ""
    if (variable := changed_variable(frame, ended)) is not None:
        return "variable", variable
    if dependency := _changed_dependency(frame, effect, ended):
        return dependency
    if (effect.kind == "model" and effect.files is None) or frame.run.script:
        return None
    files = frame.run.files
    changes = files.changes_of(ended)
    if effect.files and effect.files.writes:
        # The first release recorded no changes for `output_file`, which is then simply written again.
        lost = (_lost_change(files, name, change) for name, change in changes.items())
        return next(filter(None, lost), None) if changes else ("not_on_disk", files.name_of(effect.files.writes))
    found = [_changed_input(files, ended, name, seen) for name, seen in _inputs(files, effect, ended).items()]
    found += [_lost_change(files, name, change) for name, change in changes.items()]
    sees_any_file = effect.kind != "function" or PROGRAMS in (ended.depends or ())
    if sees_any_file and (name := files.changed_before(frame.node)):
        found.append(("after_change", name))
    return min(filter(None, found), key=lambda difference: difference[0] in _DOUBTS, default=None)


def _changed_dependency(frame: Frame, effect: "Effect", ended: EffectEnded) -> Difference | None:
    # A record of the first release has none to compare.
    if ended.depends is None:
        return None
    now = dict(effect.depends)
    if PROGRAMS in ended.depends:
        now[PROGRAMS] = dotenv_digest(frame)
    for key in sorted(now.keys() | ended.depends.keys()):
        kind, _, subject = key.partition(":")
        if kind not in ("file", "made") and now.get(key) != ended.depends.get(key):
            return _DEPENDENCIES.get(kind, "env"), subject
    return None


def _inputs(files: RunFiles, effect: "Effect", ended: EffectEnded) -> dict[str, str]:
    """Gives the state that each file had which the effect used and did not change."""
    if ended.depends is None:
        return {}
    named = (files.name_of(path) for path in (effect.files.names if effect.files else ()))
    recorded = {key.removeprefix("file:"): seen for key, seen in ended.depends.items() if key.startswith("file:")}
    return {name: NO_FILE.digest for name in named if name not in ended.changes} | recorded


def _changed_input(files: RunFiles, ended: EffectEnded, name: str, seen: str) -> Difference | None:
    now = files.on_disk(name)
    if files.is_ahead(name):
        return None if files.latest[name].after == seen else ("file", name)
    if now == seen:
        return None
    if name in files.latest or not files.led_to(name, seen, now):
        return "file", name
    # The run's own later steps made this file, or changed it.
    is_the_runs_own = seen == NO_FILE.digest or f"made:{name}" in (ended.depends or ())
    return None if is_the_runs_own else ("file_changed_later", name)


def _lost_change(files: RunFiles, name: str, change: FileChange) -> Difference | None:
    now = files.on_disk(name)
    if now == change.after:
        return None
    latest = files.latest.get(name)
    if name in files.put_back and latest and latest.after == now:
        return ("put_back" if change.how == "write" else "not_on_disk"), name
    # This run already has a write that came after this one, so their order has changed.
    is_overtaken = latest is not None and latest.how == change.how == "write" and latest.at > change.at
    if not is_overtaken and files.led_to(name, change.after, now, change.at):
        return None
    # People empty and edit their logs. An addition counts as lost only where exactly it was undone.
    if change.how == "append" and (now != change.before or now == NO_FILE.digest):
        return None
    return "not_on_disk", name
