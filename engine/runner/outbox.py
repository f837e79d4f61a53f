"""All that a runner sends about its run, beside the run's own work: notices, and the trace."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from flowdeck.engine.base import notice_addresses
from flowdeck.engine.base.environment import Environment, environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.flow.notify import Notify
from flowdeck.engine.journal.events import Sent
from flowdeck.engine.notices.announcer import Announcer
from flowdeck.engine.notices.receivers import receivers_of
from flowdeck.engine.notices.standby import Standby
from flowdeck.engine.notices.subjects import unannounced
from flowdeck.engine.store.writer import Journal
from flowdeck.engine.traces import settings as trace_settings

if TYPE_CHECKING:
    from flowdeck.engine.traces.tracer import Tracer

_TICK_SECONDS = 0.02
_IF_UNSET = {
    notice_addresses.VARIABLE: "its addresses get no notice of what happens here",
    trace_settings.ENDPOINT: "the trace lacks what happens here until a `resume` that has it",
}


class Outbox:
    """It outlives one hold of the lease, so that a run can go on while a notice is still under way."""

    def __init__(self) -> None:
        self._announcer = Announcer()
        self._tracer: Tracer | None = None
        self._standby: Standby | None = None
        self._journal: Journal | None = None

    def open(self, journal: Journal, notify: Notify | None, environment: Environment) -> None:
        view, announcer = journal.view, self._announcer
        options = view.created.options
        # An eval's own journal only keeps the score of its rows.
        if options.script is not None or options.eval_id == view.id:
            return
        self._journal = journal
        announcer.receivers, announcer.environment = receivers_of(notify, environment, options), environment
        variables = self._trace(journal, environment)
        if announcer.receivers and environment.get(notice_addresses.VARIABLE, "").strip():
            variables.add(notice_addresses.VARIABLE)
        warnings = announcer.unusable() + [_unset(name) for name in sorted(view.sent.variables - variables)]
        if warnings or variables - view.sent.variables or announcer.occasions - view.sent.occasions:
            journal.record_sent(Sent(occasions=sorted(announcer.occasions), variables=sorted(variables)), warnings)
        # Temporal gives the job of a worker that dies to another.
        if announcer.receivers and not options.temporal and not self._standby:
            try:
                self._standby = Standby(view.id, announcer.receivers, environment)
            except OSError as error:
                warning = f"After a kill, a notice will wait for `resume`, since no shell starts: {reason_of(error)}."
                journal.record_sent(Sent(), [warning])

    def open_for_trace(self, journal: Journal) -> None:
        """Goes on with the trace of a run whose flow is not loaded, as when it is cancelled."""
        if trace_settings.ENDPOINT in journal.view.sent.variables and not self._tracer:
            with suppress(UsageError):
                self._trace(journal, environment_in(Path(journal.view.created.folder)))
            if not self._tracer and journal.view.has_work:
                journal.record_sent(Sent(), [_unset(trace_settings.ENDPOINT)])

    def tick(self, journal: Journal) -> None:
        """Never waits."""
        at_rest = not journal.view.has_work
        self._announcer.tick(journal, at_once=at_rest)
        if self._tracer:
            self._tracer.tick(journal, at_once=at_rest)

    async def finish(self, journal: Journal) -> None:
        """Waits for what is under way, but only while the run has nothing else to do."""
        self._journal = journal
        self.tick(journal)
        while (self._announcer.is_busy or (self._tracer and self._tracer.is_busy)) and not journal.view.has_work:
            await asyncio.sleep(_TICK_SECONDS)
            journal.take_commands()
            self.tick(journal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """What Ctrl+C or an error has left unannounced goes to the standby, which needs the lease to be free."""
        self._announcer.abandon()
        if self._tracer:
            self._tracer.abandon()
        if self._standby and self._journal:
            owes = unannounced(self._journal.view, self._announcer.occasions) is not None
            self._standby.leave(is_needed=error is not None and owes)

    def _trace(self, journal: Journal, environment: Environment) -> set[str]:
        """Starts tracing if the environment asks for it, and gives the variable that does."""
        if not trace_settings.is_wanted(environment):
            return set()
        if obstacle := trace_settings.obstacle(environment):
            journal.record_sent(Sent(), [f"The run is not traced. {obstacle}"])
        else:
            from flowdeck.engine.traces.tracer import Tracer

            self._tracer = self._tracer or Tracer(journal, environment)
        return {trace_settings.ENDPOINT}


def _unset(variable: str) -> str:
    return f"{variable} was set earlier in this run and is not here, so {_IF_UNSET[variable]}. Put it in .env."
