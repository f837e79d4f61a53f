"""From the words of `flowdeck run` to a run: in the console, in this process or in the background."""

import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from flowdeck.engine.api.flows import check_flow, load_flow
from flowdeck.engine.api.launching import Launch, MissingKeyError, missing_keys, rehearsal_script
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.events import Options
from flowdeck.tui.cli.console import visit
from flowdeck.tui.cli.headless import execute
from flowdeck.tui.cli.parameters import open_client
from flowdeck.tui.cli.streams import reserve_stdout, say
from flowdeck.tui.shared.rehearsals import ignored_notice

_NO_REPOSITORY = (
    "This folder has no git log to read, so this is a rehearsal with scripted replies. For a real run, start it in "
    "a repository, with a key set or a model named in FLOWDECK_MODEL."
)
_NO_MODEL = (
    "No model is configured, so this is a rehearsal with scripted replies. For a real run, set a key or name a model "
    "in FLOWDECK_MODEL: `flowdeck models` shows how."
)


@dataclass(frozen=True)
class Request:
    path: Path
    input: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    model: str = ""
    rehearse: bool = False
    skip_missing_tools: bool = False
    strict: bool = False
    temporal: str = ""
    in_console: bool = False
    detach: bool = False
    as_json: bool = False
    notice: str = ""
    attach: list[str] = field(default_factory=list)
    # A missing key opens the launch form, in place of an error.
    offers_models: bool = True


def read_input(written: str | None) -> str | None:
    if written != "-":
        return written
    if os.isatty(0):
        say("Type the input, then press Ctrl+D.")
    data = sys.stdin.buffer.read(MAX_OUTPUT_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_OUTPUT_BYTES:
        raise UsageError(f"The input is more than {MAX_OUTPUT_BYTES >> 20} MB. Give the flow a file's path instead.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError as error:
        raise UsageError(f"The input on stdin is not UTF-8 text (byte {error.start + 1}). Save it as UTF-8.") from None


def start(request: Request) -> int:
    if not request.in_console:
        reserve_stdout()
    flow = load_flow(request.path)
    launch = launch_of(request, flow)
    if request.in_console and (_lacks_inputs(flow, launch) or _lacks_a_model(request, flow, launch)):
        return visit(launch.folder, flow=flow, launch=launch, notice=request.notice)
    if launch.options.script is not None and not request.notice:
        given = {"input": request.input} | request.variables
        request = replace(request, notice=ignored_notice(given, launch.options.script, request.model))
    with open_client() as client:
        run_id = client.runs.launch(flow, launch)
        if request.in_console:
            client.runs.wake(run_id, stay_with=os.getpid())
            return visit(launch.folder, run_id=run_id, notice=request.notice)
        if request.notice:
            say(request.notice)
        return execute(client, run_id, flow=flow, as_json=request.as_json, detach=request.detach)


def start_or_rehearse(request: Request) -> int:
    if not request.model and not any((folder / ".git").exists() for folder in (Path.cwd(), *Path.cwd().parents)):
        return start(replace(request, rehearse=True, notice=_NO_REPOSITORY))
    try:
        return start(replace(request, offers_models=False))
    except MissingKeyError:
        # Whoever names a model means that one.
        if request.model:
            raise
    return start(replace(request, rehearse=True, notice=_NO_MODEL))


def launch_of(request: Request, flow: AgentFlow) -> Launch:
    options = Options(
        model=request.model.strip(),
        script=rehearsal_script(flow, paced=request.in_console) if request.rehearse else None,
        skip_missing_tools=request.skip_missing_tools,
        strict=request.strict,
        attach=request.attach,
        temporal=request.temporal,
    )
    return Launch(request.input, dict(request.variables), options)


def _lacks_a_model(request: Request, flow: AgentFlow, launch: Launch) -> bool:
    is_settled = request.model or request.rehearse or request.temporal
    return request.offers_models and not is_settled and bool(missing_keys(flow, launch.folder))


def _lacks_inputs(flow: AgentFlow, launch: Launch) -> bool:
    report, case = check_flow(flow), launch.options.script or {}
    report.raise_errors()
    given = case.get("variables", {}) | launch.variables
    inputs = (launch.input, given.get("input"), case.get("input"), flow.input)
    lacks_input = report.uses_input and all(value is None for value in inputs)
    return lacks_input or any(name not in given for name in report.needed)
