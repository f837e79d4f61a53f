"""Flows that are written in Python files."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from pathlib import Path
from types import FrameType
from typing import Any

from flowdeck.engine.base.blocking import in_event_loop
from flowdeck.engine.base.environment import before_a_run_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.user_code import import_file
from flowdeck.engine.flow.flow import AgentFlow, Include, Origin
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.flow.steps import AgentTeam

# In place of a variable's name, for a script such as `AgentFlow(...).run()` that keeps its flow in none.
_FIRST_RUN = "the first that it runs"

# The files whose top level has run a flow in this process.
_have_run: set[Path | None] = set()
_loading: ContextVar[Path | None] = ContextVar("loading", default=None)


class _WouldRun(BaseException):
    """Ends the import of a script at the line where it starts to act on runs."""

    def __init__(self, flow: AgentFlow | None, names: dict[str, Any]) -> None:
        self.flow, self.names = flow, names


def load_python_flow(path: Path, variable: str = "") -> AgentFlow:
    """The flow in `variable`; else the one that the file runs, the one named `flow`, or its only outermost one."""
    path = path.absolute()
    if in_event_loop():
        # The script may call asyncio.run, which needs a thread that has no loop.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(load_python_flow, path, variable).result()
    with before_a_run_in(Path.cwd()):
        names, ran = copy_context().run(_import_until_it_runs, path)
    if ran is not None and variable in ("", _FIRST_RUN):
        return ran.model_copy(update={"origin": _origin(path, _FIRST_RUN)})
    variable = variable or _main_variable(path, names)
    if not isinstance(names.get(variable), Runnable):
        raise UsageError(
            f"Importing {path} does not give the run's flow ({variable}). Keep it in a variable at the top level "
            "of the file, above the first line that runs a flow, or go on with it in Python: flow.resume(RUN)."
        )
    flow: AgentFlow = names[variable].as_flow()
    return flow.model_copy(update={"origin": _origin(path, variable)})


def stop_if_loading(
    runnable: Runnable | None = None, given_input: Any = None, variables: dict[str, Any] | None = None
) -> None:
    """A script that is imported for its flow must not start, answer or resume a run of its own."""
    if (path := _loading.get()) is None:
        return
    flow = runnable.as_flow() if runnable is not None else None
    if flow is not None:
        defaults = {"input": flow.input if given_input is None else given_input}
        flow = flow.model_copy(update=defaults | {"variables": flow.variables | (variables or {})})
    script = (frame.f_globals for frame in _callers() if frame.f_globals.get("__file__") == str(path))
    raise _WouldRun(flow, next(script, {}))


def with_origin(runnable: Runnable) -> AgentFlow:
    """The flow of an object that is being run, knowing its file if importing that would give it again."""
    flow = runnable.as_flow()
    frames = list(_callers())
    scripts = [_file_of(frame) for frame in frames if frame.f_code.co_name == "<module>"]
    at_top_level = bool(frames) and frames[0].f_code.co_name == "<module>"
    first_of = scripts[0] if at_top_level and scripts[0] not in _have_run else None
    _have_run.update(scripts)
    if flow.origin.path:
        return flow
    for frame in frames:
        variable = next((name for name, value in list(frame.f_globals.items()) if value is runnable), "")
        if variable and (path := _file_of(frame)):
            return flow.model_copy(update={"origin": _origin(path, variable)})
    return flow.model_copy(update={"origin": _origin(first_of, _FIRST_RUN)}) if first_of else flow


def calling_folder() -> Path:
    """The folder of the user's file that called; in a notebook, the working folder."""
    path = next(map(_file_of, _callers()), None)
    return path.parent if path else Path()


def _import_until_it_runs(path: Path) -> tuple[dict[str, Any], AgentFlow | None]:
    _loading.set(path.resolve())
    try:
        return vars(import_file(path)), None
    except _WouldRun as stop:
        return stop.names, stop.flow


def _callers() -> Iterator[FrameType]:
    """The frames outside the engine, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if not frame.f_globals.get("__name__", "").startswith("flowdeck.engine"):
            yield frame
        frame = frame.f_back


def _file_of(frame: FrameType) -> Path | None:
    path = Path(frame.f_globals.get("__file__") or "")
    return path.absolute() if path.suffix == ".py" and path.is_file() else None


def _origin(path: Path, variable: str) -> Origin:
    return Origin(str(path), {str(path): path.read_text(encoding="utf-8-sig", errors="replace")}, variable)


def _main_variable(path: Path, names: dict[str, Any]) -> str:
    if isinstance(names.get("flow"), Runnable):
        return "flow"
    flows = {name: value for name, value in names.items() if isinstance(value, AgentFlow | AgentTeam)}
    steps = [step for flow in flows.values() if isinstance(flow, AgentFlow) for step, _ in walk(flow)]
    inner = {id(step.workflow if isinstance(step, Include) else step) for step in steps}
    outermost = {id(flow): name for name, flow in flows.items() if id(flow) not in inner}
    if len(outermost) != 1:
        found = f"several flows ({', '.join(outermost.values())})" if outermost else "no AgentFlow at its top level"
        raise UsageError(f"{path} holds {found}. Name the one to run `flow`.")
    return next(iter(outermost.values()))
