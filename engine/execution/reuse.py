"""For a rerun: earlier runs' journals, as a cache."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain

from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered, EffectEnded, Plan, join_address
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.language import prompts
from flowdeck.engine.store.writer import Journal

# Kinds whose fingerprint alone says what was done. Two functions of one name and file may differ.
_MOVABLE = ("model", "shell", "tool")
_MAY_BE_CUT_OFF = ("running", "rejected", "cancelled")


class EarlierRuns:
    def __init__(self, journal: Journal) -> None:
        current = self._current = journal.view
        self._views = list(_ancestors(journal, current))
        self._used = {ended.reused_from for view in (current, *self._views) for ended in _successes(view)}
        self._run_of: dict[int, RunView] = {}
        self._by_request: dict[str, list[EffectEnded]] = defaultdict(list)
        self._cut_off: dict[str, tuple[RunView, Node]] = {}
        for view in self._views:
            for node in view.nodes.values():
                last = node.attempts[-1] if node.state in _MAY_BE_CUT_OFF and node.attempts else None
                # A nearer run that finished it has settled the doubt.
                if last and last.started and not last.ended and last.started.fingerprint not in self._by_request:
                    self._cut_off.setdefault(last.started.fingerprint, (view, node))
            for ended in _successes(view):
                self._run_of[id(ended)] = view
                if ended.kind in _MOVABLE:
                    self._by_request[ended.fingerprint].append(ended)

    def find(
        self, address: str, name: str, fingerprint: str, still_holds: Callable[[EffectEnded], bool]
    ) -> EffectEnded | None:
        """The same effect at the same address, else the same request anywhere. Failures are never found."""
        here = [tried.ended for node in self._at(address) for tried in reversed(node.attempts) if tried.name == name]
        moved = (ended for ended in self._by_request.get(fingerprint, ()) if not self._is_reserved(ended, address))
        for ended in chain(here, moved):
            usable = ended and ended.error is None and self._key(ended) not in self._used
            if ended and usable and ended.fingerprint == fingerprint and still_holds(ended):
                return ended
        return None

    def reworded_call(self, address: str, name: str) -> list[Message] | None:
        """Gives what this model call sent in an earlier run, if that run had other prompt wording."""
        for view in self._views:
            node = view.nodes.get(address)
            if node and (call := node.latest_attempt(name)) and call.ended and call.ended.error is None:
                return node.messages_of(call) if view.created.wording != prompts.version() else None
        return None

    def use(self, ended: EffectEnded) -> str:
        """Spends it, and says which run and effect it is."""
        self._used.add(key := self._key(ended))
        return key

    def cut_off(self, fingerprint: str) -> tuple[RunView, Node] | None:
        """Where this same effect had started and not finished."""
        return self._cut_off.get(fingerprint)

    def answer(self, address: str, name: str, fingerprint: str) -> Answered | None:
        """What a person last said to exactly this question."""
        for node in self._at(address):
            for pause in node.pauses:
                if (pause.opened.name, pause.opened.fingerprint) == (name, fingerprint):
                    return pause.answer if pause.answer and pause.answer.action != "timeout" else None
            carried = node.note(notes.CARRIED)
            if carried and carried.values["fingerprint"] == fingerprint:
                return Answered(id="", action="approve", by=carried.values["by"], carried_from=carried.values["run"])
        return None

    def _is_reserved(self, ended: EffectEnded, address: str) -> bool:
        """Whether the step that ran this command is still to come. The same command elsewhere is then a new one."""
        owner, asker = (self._current.nodes.get(at) for at in (ended.address, address))
        if ended.kind != "shell" or not (owner and asker) or owner.ended or not (owner.plan and asker.plan):
            return False
        as_it_was = self._run_of[id(ended)].nodes[ended.address]
        return owner.plan.key != asker.plan.key and owner.about == as_it_was.about

    def _key(self, ended: EffectEnded) -> str:
        return f"{self._run_of[id(ended)].id}:{join_address(ended.address, ended.name)}"

    def _at(self, address: str) -> list[Node]:
        return [view.nodes[address] for view in self._views if address in view.nodes]


def has_step(plan: Plan, wanted: str) -> bool:
    """Whether a `--from` names something below this plan."""
    # An address is a plan's key with numbers for items and rounds.
    key = "/".join(part for part in wanted.split("/") if not part.isdecimal())
    return any(wanted == step.name or step.key in (wanted, key) or has_step(step, wanted) for step in plan.children)


def unmet_from(view: RunView) -> str:
    """The `--from` of a rerun that stopped before it got there."""
    wanted = view.created.options.rerun_from
    started = (node for node in view.nodes.values() if node.started_at)
    reached = any(wanted in (node.name, node.address, node.plan and node.plan.key) for node in started)
    return "" if reached or view.status == "completed" else wanted


def _ancestors(journal: Journal, view: RunView) -> Iterator[RunView]:
    """Nearest first. A rerun that stopped short has not taken over all that its own earlier run had paid for."""
    while (run_id := view.created.options.rerun_of) and journal.store.runs(run_id, limit=1):
        yield (view := journal.load_view(run_id))
        if view.status == "completed" or (view.created.options.rerun_from and not unmet_from(view)):
            return


def _successes(view: RunView) -> list[EffectEnded]:
    ends = (attempt.ended for node in view.nodes.values() for attempt in node.attempts)
    return [ended for ended in ends if ended and ended.error is None]
