"""For a rerun: earlier runs' journals, as a cache."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.earlier_answers import EarlierAnswers
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import PROGRAMS, TIMED_OUT, EffectEnded, Plan, join_address
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.language import prompts
from flowdeck.engine.store.writer import Journal

# Kinds whose fingerprint alone says what was done. Two functions of one name and file may differ.
_MOVABLE = ("model", "shell", "tool", "write")


class EarlierRuns:
    def __init__(self, journal: Journal) -> None:
        current = self._current = journal.view
        self.views = list(_ancestors(journal, current))
        self.answers = EarlierAnswers(current, self.views)
        self._used = {ended.reused_from for view in (current, *self.views) for ended in _successes(view)}
        self._run_of: dict[int, RunView] = {}
        self._by_request: dict[str, list[EffectEnded]] = defaultdict(list)
        self._cut_off: dict[str, RunView] = {}
        # The commands and tool calls that may still be reused.
        self._actions: set[str] = set()
        for view in self.views:
            for node in view.nodes.values():
                # A nearer run that finished it has settled the doubt.
                if (fingerprint := _cut_off_at(node)) and fingerprint not in self._by_request:
                    self._cut_off.setdefault(fingerprint, view)
            for ended in _successes(view):
                self._run_of[id(ended)] = view
                if ended.kind in _MOVABLE:
                    self._by_request[ended.fingerprint].append(ended)
                if ended.kind in ("shell", "tool") or PROGRAMS in (ended.depends or ()):
                    self._actions.add(self._key(ended))
        self._actions -= self._used

    @property
    def has_actions_left(self) -> bool:
        return bool(self._actions)

    def results(self, address: str, name: str, fingerprint: str) -> Iterator[EffectEnded]:
        """Yields the unspent results of this request: at the same address, then anywhere. Failures are left out."""
        here = [tried.ended for node in self._at(address) for tried in reversed(node.attempts) if tried.name == name]
        moved = (ended for ended in self._by_request.get(fingerprint, ()) if not self._is_reserved(ended, address))
        for ended in chain(here, moved):
            usable = ended and ended.error is None and self._key(ended) not in self._used
            if ended and usable and ended.fingerprint == fingerprint:
                yield ended

    def last_at(self, address: str, name: str) -> EffectEnded | None:
        """Gives how this effect last ended here, whatever its request was."""
        found = self.attempt_at(address, name)
        return found[1].ended if found else None

    def attempt_at(self, address: str, name: str) -> tuple[Node, Attempt] | None:
        """Finds the last try at this effect here, in the nearest run that has one."""
        return next(((node, tried) for node in self._at(address) if (tried := node.latest_attempt(name))), None)

    def window_at(self, address: str) -> int | None:
        """Gives the context window for which this conversation was compacted, unless a refusal had shown it."""
        events = (event for view in self.views for event in view.compactions.get(address, ()))
        return next((event.window for event in events if not event.refused), None)

    def run_of(self, ended: EffectEnded) -> RunView:
        return self._run_of[id(ended)]

    def reworded_call(self, address: str, name: str) -> list[Message] | None:
        """Gives what this model call sent in an earlier run, if that run had other prompt wording."""
        return self._sent(address, name, or_reused=False)

    def inherited_call(self, address: str, name: str) -> list[Message] | None:
        """Gives the same, or what it sent in a rerun that reused it, since that may have kept an older prompt."""
        return self._sent(address, name, or_reused=True)

    def _sent(self, address: str, name: str, *, or_reused: bool) -> list[Message] | None:
        for view in self.views:
            node = view.nodes.get(address)
            if node and (call := node.latest_attempt(name)) and call.ended and call.ended.error is None:
                is_older = view.created.wording != prompts.version() or (or_reused and call.ended.reused_from)
                return node.messages_of(call) if is_older else None
        return None

    def tools_at(self, address: str) -> list[dict[str, Data]]:
        """Gives the tools that the model was offered here in the nearest earlier run."""
        requests = (tried.model_request for node in self._at(address) for tried in node.attempts)
        return next((request.get("tools") or [] for request in requests if request), [])

    def use(self, ended: EffectEnded) -> str:
        """Spends it, and says which run and effect it is."""
        self._used.add(key := self._key(ended))
        self._actions.discard(key)
        return key

    def cut_off(self, fingerprint: str) -> RunView | None:
        """Finds the run in which this same effect had started and not finished."""
        return self._cut_off.get(fingerprint)

    def _is_reserved(self, ended: EffectEnded, address: str) -> bool:
        """Whether the step that ran this command is still to come. The same command elsewhere is then a new one."""
        owner, asker = (self._current.nodes.get(at) for at in (ended.address, address))
        if ended.kind != "shell" or not (owner and asker) or owner.ended or not (owner.plan and asker.plan):
            return False
        was = self._run_of[id(ended)].nodes[ended.address].plan
        if was is None or owner.plan.key == asker.plan.key:
            return False
        # The first release kept only the label.
        return owner.plan.about == was.about and was.about_digest in ("", owner.plan.about_digest)

    def _key(self, ended: EffectEnded) -> str:
        return f"{self._run_of[id(ended)].id}:{join_address(ended.address, ended.name)}"

    def _at(self, address: str) -> list[Node]:
        return [view.nodes[address] for view in self.views if address in view.nodes]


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


def _cut_off_at(node: Node) -> str:
    """Gives the fingerprint of an effect here that a kill, a timeout or a failing neighbour stopped."""
    if not node.attempts:
        asked = node.note(notes.CUT_OFF)
        return asked.values["fingerprint"] if asked else ""
    started, ended = node.attempts[-1].started, node.attempts[-1].ended
    if ended is None:
        return started.fingerprint if started else ""
    # The first release said so only in the error's text.
    said_so = ended.depends is None and ended.kind == "tool" and " timed out after " in (ended.error or "")
    return ended.fingerprint if ended.fault == TIMED_OUT or said_so else ""


def _ancestors(journal: Journal, view: RunView) -> Iterator[RunView]:
    """Nearest first. A rerun that stopped short has not taken over all that its own earlier run had paid for."""
    while (run_id := view.created.options.rerun_of) and journal.store.runs(run_id, limit=1):
        yield (view := journal.load_view(run_id))
        if view.status == "completed" or (view.created.options.rerun_from and not unmet_from(view)):
            return


def _successes(view: RunView) -> list[EffectEnded]:
    ends = (attempt.ended for node in view.nodes.values() for attempt in node.attempts)
    return [ended for ended in ends if ended and ended.error is None]
