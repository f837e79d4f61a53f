"""`Run`: what all the steps of one run share while a runner holds it."""

import asyncio
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.execution.budget import Ledger
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.permissions import covered_answers
from flowdeck.engine.execution.planner import Planner
from flowdeck.engine.execution.reuse import EarlierRuns
from flowdeck.engine.execution.run_files import RunFiles
from flowdeck.engine.execution.scripted import Script, rehearsal_folder
from flowdeck.engine.execution.strands import FanOut, PoolMaker, Wakeup
from flowdeck.engine.execution.throttle import Throttle
from flowdeck.engine.execution.trial import Trial
from flowdeck.engine.flow.approvers import InheritedApprovers
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.focus import focused
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.journal.events import Answered, Warned
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.language import prompts
from flowdeck.engine.models.gateway import Gateway
from flowdeck.engine.models.windows import Windows
from flowdeck.engine.store.writer import Journal
from flowdeck.engine.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from flowdeck.engine.base.user_functions import Function
    from flowdeck.engine.execution.frame import Frame

_YIELD_EVERY_SECONDS = 0.02


class Run:
    def __init__(self, journal: Journal, flow: AgentFlow, environment: Environment) -> None:
        self.journal = journal
        self.environment = environment
        talk = journal.view.created.options.talk
        self.flow = focused(flow, talk.step, talk.members) if talk else flow
        self.view = journal.view
        self.emit = journal.emit
        self.hide = journal.secrets.hide
        self.options = self.view.created.options
        self.folder = Path(self.view.created.folder)
        self.script = None if self.options.script is None else Script(self.options, self.view)
        self.rehearsing = self.script is not None and not self.options.testing
        self.gateway = Gateway(self.environment, journal.store.get_blob)
        self.windows = Windows(environment)
        self.toolbox = Toolbox(self.folder)
        self.throttle = Throttle(flow.requests_per_minute, self.view, environment)
        self.ledger = Ledger(self.view)
        self.earlier = EarlierRuns(journal) if self.options.rerun_of else None
        self.files = RunFiles(self.view, self.earlier.views if self.earlier else ())
        # Set for `rerun --plan`.
        self.planner: Planner | None = None
        # Set for a row of an eval.
        self.trial: Trial | None = None
        # Work that waits for an answer, by pause id, and work that the debugger holds, by address.
        self.waiting: dict[str, list[Wakeup]] = {}
        self.held: dict[str, Wakeup] = {}
        # Each is called once new commands have been taken in.
        self.command_watchers: set[Callable[[], None]] = set()
        # It runs only a batch of a loop's items, for a runner on another worker.
        self.is_batch = False
        # The runner is going away while the run is not over, so cancelled work has not ended.
        self.leaving = False
        self.functions: dict[object, Function] = {}
        self.methods: dict[tuple[int, str], Callable[..., Data]] = {}
        self._yield_at = 0.0
        self._digests: dict[int, tuple[Data, str]] = {}

    def warn(self, text: str, address: str = "", topic: str = "") -> None:
        """Records a warning, unless this is its replay. The text says what to write instead."""
        text = self.hide(text)
        if not self.view.warnings.has(address, text) and not (self.planner and self.planner.is_guessing):
            self.emit(Warned(address=address, text=text, topic=topic))

    def strict_ending(self) -> RunEnded | None:
        """Gives the end of a strict run that has a warning. No `on_error` or `on_failure` can catch that."""
        if self.options.strict and (warning := self.view.warnings.first_about_the_work()):
            reason = f"A warning fails a strict run: {warning}"
            return RunEnded("failed", reason, Failure(address="", code="strict", reason=reason))
        return None

    def fail_if_strict(self) -> None:
        if ending := self.strict_ending():
            raise ending

    def take_commands(self) -> None:
        """Takes in what people have sent, and wakes the work that waited for it."""
        has_news = self.journal.take_commands()
        for answer in list(covered_answers(self.view, self.waiting)) if self.view.grants else ():
            self.journal.send(answer)
            has_news = self.journal.take_commands() or has_news
        if has_news:
            for pause_id in [pause_id for pause_id in self.waiting if self.view.pauses[pause_id].answer]:
                for wakeup in self.waiting.pop(pause_id):
                    wakeup.fire()
            for wakeup in self.held.values():
                wakeup.fire()
            for watcher in self.command_watchers:
                watcher()

    def time_out_pauses(self) -> None:
        now = time.time()
        for pause_id in self.waiting:
            deadline = self.view.pauses[pause_id].opened.deadline
            if deadline is not None and deadline < now:
                self.journal.send(Answered(id=pause_id, action="timeout", by="timeout"))

    def pool_for(self, frame: "Frame", items: list[Data]) -> PoolMaker:
        """What runs a parallel loop's items. A cluster's worker shares them out."""
        return FanOut

    @property
    def should_yield(self) -> bool:
        """Steps that never wait would otherwise shut out timers, commands and Ctrl+C."""
        return time.monotonic() > self._yield_at

    async def yield_to_event_loop(self) -> None:
        await asyncio.sleep(0)
        self._yield_at = time.monotonic() + _YIELD_EVERY_SECONDS

    def digest_of(self, value: Data) -> str:
        """Remembers recent large values, since every item of a loop may look at the same one."""
        if not isinstance(value, str | list | dict) or len(value) < 64:
            return digest(value)
        if id(value) not in self._digests:
            if len(self._digests) > 32:
                self._digests.clear()
            self._digests[id(value)] = (value, digest(value))
        return self._digests[id(value)][1]

    @cached_property
    def flow_is_unchanged(self) -> bool:
        """Whether a request that differs from its record can only do so through Flowdeck or through the run itself.

        A Python flow may build its prompts from anything, so it counts as unchanged only across an upgrade.
        """
        created, origin = self.view.created, self.flow.origin
        if set(origin.files.values()) != set(created.definition.files.values()):
            return False
        is_python = not origin.path or origin.path.endswith(".py")
        return not is_python or created.wording != prompts.version()

    @cached_property
    def approvers(self) -> InheritedApprovers:
        return InheritedApprovers(self.flow)

    @cached_property
    def step_outputs(self) -> set[str]:
        """The variables that steps store their outputs in."""
        return {name for step, _ in walk(self.flow) for name in step.output_variables}

    @cached_property
    def output_folder(self) -> Path:
        if self.script is None:
            return self.folder
        folder = rehearsal_folder(self.view.id)
        if not self.planner:
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    async def aclose(self) -> None:
        await self.toolbox.aclose()
        await self.gateway.aclose()
