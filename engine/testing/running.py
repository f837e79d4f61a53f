"""Runs a test file's cases through the real runner, on a store that is thrown away."""

import shutil
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import UNSET

from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.execution.scripted import rehearsal_folder
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.approvers import is_approver, only
from flowdeck.engine.journal.events import Answered, Options, PauseOpened, ResumeAsked
from flowdeck.engine.journal.mailbox import scripted_id
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner import answers
from flowdeck.engine.runner.host import host
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.sqlite import SqliteStore
from flowdeck.engine.testing.cases import load_test_file
from flowdeck.engine.testing.expectations import find_misses
from flowdeck.engine.testing.format import Answer, Case

# The last answer repeats, so `retry` for a step that always fails would never end.
_MOST_ANSWERS_AT_ONE_STEP = 50


@dataclass
class CaseResult:
    name: str
    # Empty when the case passes.
    misses: list[str] = field(default_factory=list)
    seconds: float = field(default=0, compare=False)


def run_test_file(path: Path | str) -> list[CaseResult]:
    """Raises UsageError if the file or its flow cannot be used."""
    path = Path(path).absolute()
    flow, cases = load_test_file(path)
    with (
        tempfile.TemporaryDirectory(prefix="flowdeck-test-") as folder,
        closing(SqliteStore(Path(folder))) as store,
        chdir(path.parent),
    ):
        results = []
        for number, case in enumerate(cases, 1):
            started = time.monotonic()
            misses = blocking(_run_case(store, flow, case))
            results.append(CaseResult(case.name or f"case {number}", misses, time.monotonic() - started))
        return results


async def _run_case(store: Store, flow: AgentFlow, case: Case) -> list[str]:
    try:
        run_id = create_run(
            store, flow, Launch(options=Options(script=case.script(), testing=True, attach=case.attach))
        )
    except UsageError as error:
        return [f"the run could not start: {error}\n  In a case, values go under `input` and `variables`."]
    if case.budget:
        store.send(run_id, ResumeAsked(budget=dict(case.budget.items())))
    person = _Person(case.answers)
    try:
        while True:
            view = await host(store, run_id, flow=flow)
            assert view
            given = person.answer(view) if view.status == "waiting" else []
            if not given:
                return [*find_misses(case.expect, view), *person.never_asked(), *_never_read(case, view)]
            for answer in given:
                store.send(run_id, answer)
    except UsageError as error:
        return [str(error)]
    finally:
        shutil.rmtree(rehearsal_folder(run_id), ignore_errors=True)


def _never_read(case: Case, view: RunView) -> list[str]:
    return [
        f"messages.{name}: no agent of this name came to a model call number {said.turn}"
        for name, messages in case.messages.items()
        for number, said in enumerate(messages)
        if not view.mailbox.get(scripted_id(name, number))
    ]


class _Person:
    def __init__(self, script: dict[str, list[Answer]]) -> None:
        self._script = {name: entries for name, entries in script.items() if entries}
        self._used: Counter[str] = Counter()
        self._seen: set[str] = set()

    def answer(self, view: RunView) -> list[Answered]:
        """Pauses that are open together take their answers in the tree's order, whichever opened first."""
        given = []
        for node in view.root.walk():
            for pause in (pause.opened for pause in node.pauses if pause.is_open):
                tool = node.tool_call["tool"] if node.tool_call else None
                name = next((name for name in (pause.address, tool, pause.step) if name in self._script), None)
                if name is None or pause.id in self._seen:
                    continue
                if len(node.pauses) > _MOST_ANSWERS_AT_ONE_STEP:
                    raise UsageError(f"answers.{name}: {pause.address} still asks after {len(node.pauses) - 1} answers")
                if (entry := self._next(name, pause)).action != "wait":
                    given.append(_as_event(name, entry, pause))
        return given

    def never_asked(self) -> list[str]:
        return [f"answers.{name}: no pause asked for it" for name in self._script if not self._used[name]]

    def _next(self, name: str, pause: PauseOpened) -> Answer:
        self._seen.add(pause.id)
        self._used[name] += 1
        return self._script[name][: self._used[name]][-1]


def _as_event(name: str, entry: Answer, pause: PauseOpened) -> Answered:
    if entry.action == "timeout":
        if pause.deadline is None:
            raise UsageError(f"answers.{name}: the pause at {pause.address} has no timeout")
        return Answered(id=pause.id, action="timeout", by="timeout")
    try:
        edit = entry.edit if "edit" in entry.model_fields_set else UNSET
        if entry.action == "approve":
            event = answers.approval(pause, edit, entry.values, always=entry.always)
        else:
            event = answers.rejection(pause, entry.note, drop=entry.action == "drop")
    except UsageError as error:
        raise UsageError(f"answers.{name}: the answer does not fit the pause at {pause.address}. {error}") from error
    event.by = entry.by or next(iter(pause.approvers), "the test")
    if not is_approver(event.by, pause.approvers):
        raise UsageError(f"answers.{name}: {only(pause.approvers)} at {pause.address}, and not {event.by}")
    return event
