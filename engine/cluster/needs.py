"""What a worker must have for itself, since a run carries only its flow and team files."""

import os
from pathlib import Path

from msgspec.structs import replace

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.environment import Environment, environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow.base import is_code
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.kinds import kind_of
from flowdeck.engine.flow.llm_placeholders import filled_at_launch
from flowdeck.engine.flow.plan import agents_of, walk
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal.events import Move, RunCreated
from flowdeck.engine.journal.moves import moved, rebased
from flowdeck.engine.loading.check.report import check_flow
from flowdeck.engine.models.api_keys import required_keys
from flowdeck.engine.models.choice import llms_of
from flowdeck.engine.runner.definitions import as_it_started, load_definition


def settle(
    run_id: str, created: RunCreated, folder: Path | None, started_in: Path
) -> tuple[RunCreated, AgentFlow, Environment]:
    """The run as it stands on this machine, in `folder` if one is given. Raises UsageError if anything is missing.

    The `.env` of the folder that the worker was started in gives what the run's own does not.
    """
    if folder:
        created = _moved(created, folder)
    environment = environment_in(started_in, Path(created.folder))
    with applied(environment):
        flow = load_definition(run_id, created.definition)
    flow = as_it_started(flow, created)
    rehearsal = created.options.script is not None
    if not rehearsal and not Path(created.folder).is_dir() and _needs_folder(flow):
        raise UsageError(
            f"The run's folder, {created.folder}, is not there. "
            "Start the worker with --folder and its own copy of the project."
        )
    report = check_flow(flow)
    missing = report.errors
    if not rehearsal and not created.options.skip_missing_tools:
        missing += report.missing_tools
    if missing:
        raise UsageError("\n".join(problem.message for problem in missing))
    values = created.clock | created.variables | {"input": created.input}
    llms, _ = filled_at_launch(llms_of(flow, created.options), flow, values)
    key_names = [] if rehearsal else required_keys(llms, environment)
    return replace(created, key_names=key_names + created.notice_keys), flow, environment


def enter(folder: Path) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise UsageError(f"The folder {folder} cannot be used: {error.strerror}.") from error


def _moved(created: RunCreated, folder: Path) -> RunCreated:
    """A flow inside the run's folder moves with it."""
    flow = created.definition.path
    if Path(flow).is_relative_to(created.folder):
        flow = rebased(flow, created.folder, folder)
    return moved(created, Move(folder=str(folder), flow=flow))


def runs_code(flow: AgentFlow) -> bool:
    """Tells whether the flow may call Python functions, which see the process's working folder."""
    return any(_calls_python(step) for step, _ in walk(flow))


def _calls_python(step: BaseStep) -> bool:
    tests = [step.condition, *(value.when for value in vars(step).values() if isinstance(value, Gate))]
    has_tools = any(agent.tools for agent, _ in agents_of(step))
    return kind_of(step).needs(step) == "code" or has_tools or any(map(is_code, tests))


def _needs_folder(flow: AgentFlow) -> bool:
    return runs_code(flow) or any(_works_in_folder(step) for step, _ in walk(flow))


def _works_in_folder(step: BaseStep) -> bool:
    has_outside_agent = any(agent.acp for agent, _ in agents_of(step))
    return bool(step.output_file) or has_outside_agent or kind_of(step).needs(step) == "folder"
