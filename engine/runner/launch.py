"""Creates a run, after every check that can be made before it spends anything."""

import re
import secrets
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.base.environment import Environment, before_a_run_in, dotenv_warnings, environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import FormField, read_value, type_name
from flowdeck.engine.base.wording import nearest
from flowdeck.engine.execution.reuse import has_step, unmet_from
from flowdeck.engine.flow.defaults import starting_values
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.focus import focused
from flowdeck.engine.flow.llm_placeholders import filled_at_launch
from flowdeck.engine.flow.plan import plan_of
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.setup import with_brief_setup
from flowdeck.engine.language import prompts
from flowdeck.engine.loading.check.report import Report, check_flow
from flowdeck.engine.loading.prompt_texts import PromptTexts
from flowdeck.engine.models.api_keys import MissingKeyError, required_keys
from flowdeck.engine.models.choice import default_model, llms_of
from flowdeck.engine.runner.definitions import load_definition
from flowdeck.engine.runner.folders import require_folder
from flowdeck.engine.runner.forks import forked_models, require_agents
from flowdeck.engine.runner.run_attachments import read_attached
from flowdeck.engine.runner.run_environment import given_again, ready_to_store
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import load_view

# An address, as far as its last item or round.
_NUMBERED = re.compile(r".*/\d+(?=/|$)")
_SINGLE_BRACES = re.compile(r"(?<![{$])\{(\w+)\}")


@dataclass
class Launch:
    """What a person gives to start a run."""

    input: Data = None
    variables: dict[str, Data] = field(default_factory=dict)
    options: ev.Options = field(default_factory=ev.Options)
    folder: Path = field(default_factory=Path.cwd)
    clock: dict[str, str] = field(default_factory=lambda: _read_clock())
    # An earlier run's texts of the prompt files, to use in place of the files.
    prompts: dict[str, str] | None = None
    warnings: list[str] = field(default_factory=list)
    # It is only to be planned, so a model that cannot be used here is a warning.
    is_plan: bool = False
    # For a row of an eval: the eval's own, in place of this process's.
    environment: Environment | None = None


def create_run(store: Store, flow: AgentFlow, launch: Launch) -> str:
    """Raises UsageError, with nothing stored, if the run could not get going."""
    created, blobs = describe_run(store, flow, launch)
    store.create(run_id := secrets.token_hex(5), created, blobs)
    return run_id


def describe_run(store: Store, flow: AgentFlow, launch: Launch) -> tuple[ev.RunCreated, list[bytes]]:
    """Makes every check, and gives the run's first event with its blobs. It stores nothing."""
    environment = launch.environment or environment_in(launch.folder)
    earlier = store.created(launch.options.rerun_of) if launch.options.rerun_of else None
    options = msgspec.structs.replace(launch.options, default_model=default_model(environment, earlier))
    if options.rerun_of or options.talk:
        # What a person makes of an eval's row is an ordinary run.
        options.eval_id = ""
    if options.talk:
        flow = focused(flow, options.talk.step, options.talk.members)
    prompt_files = PromptTexts(launch.folder.absolute(), saved=launch.prompts)
    report = check_flow(flow, prompt_files)
    _require_runnable(report, options)
    if not options.talk:
        require_agents(flow, options.models)
    given_input, given = _given_values(flow, report, launch, prompt_files)
    run_input, defaults = starting_values(flow, given_input, launch.clock | given)
    values = launch.clock | defaults | given | {"input": run_input}
    llms, later = filled_at_launch(llms_of(flow, options), flow, values)
    warnings = [*launch.warnings, *map(str, report.problems)]
    try:
        # A worker has keys of its own, and checks them itself.
        key_names = required_keys(llms, environment) if options.script is None and not options.temporal else []
    except MissingKeyError as error:
        if not (launch.is_plan and earlier):
            raise
        key_names = earlier.key_names
        warnings.append(f"The rerun cannot start here yet. {error.reason}")
    warnings += _likely_typos(given, [*report.inputs, *flow.variables]) + dotenv_warnings(launch.folder)
    warnings += _single_braces(flow, report, given)
    if report.uses_input and run_input is None and not options.talk and not _gives_the_topic(flow, given):
        warnings.append("The flow reads {{input}}, and no input was given. Give one, or a default under `input`.")
    attached, blobs = read_attached(options.attach, flow, launch.folder, environment.secrets())
    warnings += [warning for file in attached for warning in file.warnings]
    notice_keys = [name for name in (flow.notify.key_names if flow.notify else ()) if name not in key_names]
    created = ev.RunCreated(
        name=flow.title,
        plan=plan_of(flow),
        definition=ev.Definition(
            path=flow.origin.path, files=flow.origin.files, variable=flow.origin.variable, prompts=prompt_files.texts
        ),
        folder=str(launch.folder.absolute()),
        input=run_input,
        given_input=given_input,
        given_variables=given,
        variables=defaults | given,
        clock=launch.clock,
        budget=flow.budget.model_dump(exclude_none=True),
        models=list(dict.fromkeys(str(llm.model) for llm in llms + later)),
        key_names=key_names + notice_keys,
        notice_keys=notice_keys,
        warnings=warnings,
        check_warnings=len(report.problems),
        options=options,
        wording=prompts.version(),
        attached=attached,
    )
    return with_brief_setup(ready_to_store(created, flow, llms + later, environment)), blobs


def create_rerun(
    store: Store,
    run_id: str,
    *,
    from_step: str = "",
    variables: dict[str, Data] | None = None,
    flow: AgentFlow | None = None,
    models: Mapping[str, str] | None = None,
    is_plan: bool = False,
) -> tuple[str, AgentFlow]:
    """A new run of the flow as it is now, which reuses what is unchanged. A rehearsal's rerun is a rehearsal."""
    store.require_readable(run_id)
    view = load_view(store, run_id)
    if view.status == "running":
        raise UsageError(
            f"The run {run_id} is still going, and a rerun would repeat what it has yet to do. "
            f"Wait for it, or end it first: flowdeck cancel {run_id}"
        )
    earlier = view.created
    require_folder(run_id, earlier)
    if earlier.options.eval_id == run_id:
        raise UsageError(f"{run_id} is an eval, and no run. To make it again as it is: flowdeck rerun {run_id}")
    with before_a_run_in(Path(earlier.folder)):
        flow = flow or load_definition(run_id, earlier.definition, as_it_is_now=True)
    if from_step and not has_step(plan_of(flow), from_step):
        names = ", ".join(step.name for step in plan_of(flow).children)
        raise UsageError(f"The flow has no step {from_step!r}. Its steps are: {names}.")
    if (item := _NUMBERED.match(from_step)) and item[0] not in view.nodes:
        raise UsageError(f"The run had no item or round {item[0]!r}. `flowdeck show {run_id}` lists those that it had.")
    if earlier.options.rerun_from and not from_step:
        from_step = unmet_from(view)
    chosen, warnings = forked_models(flow, earlier.options, models or {})
    options = msgspec.structs.replace(earlier.options, rerun_of=run_id, rerun_from=from_step, models=chosen)
    given = earlier.given_variables | (variables or {})
    given_input = given.pop("input", earlier.given_input)
    given_input, given = given_again(earlier, [given_input, given])
    launch = Launch(
        given_input, given, options, Path(earlier.folder), earlier.clock, warnings=warnings, is_plan=is_plan
    )
    if view.open_pauses:
        launch.warnings.append(
            f"The reviews of the earlier run are still open, and answering one lets that run go on too. "
            f"To close them: flowdeck cancel {run_id}"
        )
    return create_run(store, flow, launch), flow


def _require_runnable(report: Report, options: ev.Options) -> None:
    report.raise_errors()
    if report.missing_tools and options.script is None and not options.skip_missing_tools:
        found = "\n".join(problem.location + problem.message for problem in report.missing_tools)
        raise UsageError(
            found, code="missing_tools", remedy="To run without what is missing, add --skip-missing-tools."
        )


def _given_values(
    flow: AgentFlow, report: Report, launch: Launch, prompt_files: PromptTexts
) -> tuple[Data, dict[str, Data]]:
    case = launch.options.script or {}
    given = case.get("variables", {}) | launch.variables
    candidates = (launch.input, given.pop("input", None), case.get("input"))
    given_input = next((value for value in candidates if value is not None), None)
    if missing := [name for name in report.needed if name not in given]:
        flags = " ".join(f"--var {name}=VALUE" if " " not in name else f"--var '{name}=VALUE'" for name in missing)
        hint = prompt_files.hint_on(missing)
        raise UsageError(
            f"The flow needs a value for {', '.join(missing)}. Give it with {flags}{hint}", code="missing_input"
        )
    typed = {name: read_value(name, field_for(name, flow), value) for name, value in given.items()}
    return read_value("input", FormField(type="any"), given_input), typed


def _likely_typos(given: dict[str, Data], known: list[str]) -> list[str]:
    """Any name may be given, since a function may read it. One that is nearly another's is worth a word."""
    unset = [name for name in known if name not in given]
    near = {name: nearest(name, unset) for name in given if name not in known}
    return [f"The flow has no input {name!r}. Did you mean {found!r}?" for name, found in near.items() if found]


def _gives_the_topic(flow: AgentFlow, given: dict[str, Data]) -> bool:
    """In another tool's file, `topic` follows the input unless it is given itself."""
    follows = flow.variables.get("topic") == "{{input}}"
    return follows and "topic" in given and not any("{{input}}" in text for text in flow.origin.files.values())


def _single_braces(flow: AgentFlow, report: Report, given: dict[str, Data]) -> list[str]:
    """Warns of each `{name}` that reaches a model as it is written, though a value seems to be meant."""
    texts = (text for path, text in flow.origin.files.items() if not path.endswith(".py"))
    written = {name for text in texts for name in _SINGLE_BRACES.findall(text)}
    warnings = []
    for name in sorted(written - flow.variables.keys() - flow.inputs.keys()):
        if name in given and name not in report.inputs:
            warnings.append(f"`{{{name}}}` is sent as written. For the value that was given, write {{{{{name}}}}}.")
        elif name in report.inputs and name not in given:
            warnings.append(f"`{{{name}}}` is sent as written, as it has no value. Give one with --var {name}=VALUE.")
    return warnings


def field_for(name: str, flow: AgentFlow) -> FormField:
    """A value for a variable takes the type of that variable's default, unless that is text."""
    if name in flow.inputs:
        return flow.inputs[name].form_field()
    kind = type_name(to_data(flow.variables.get(name)))
    return FormField(type={"integer": "number", "string": "any"}.get(kind, kind))


def _read_clock() -> dict[str, str]:
    """Read once and stored with the run, so that every replay sees the same."""
    now = datetime.now().astimezone()
    return {
        "today": f"{now:%B %d, %Y}",
        "date": f"{now:%Y-%m-%d}",
        "now": now.isoformat(timespec="seconds"),
        "timestamp": str(int(now.timestamp())),
        "year": f"{now:%Y}",
        "month": f"{now:%B}",
        "uuid": str(uuid.uuid4()),
    }
