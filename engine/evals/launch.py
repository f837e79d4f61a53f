"""Creates an eval, after every check that can be made before it spends anything."""

import re
import secrets
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count, nearest
from flowdeck.engine.evals.combinations import combinations_of
from flowdeck.engine.evals.comparing import is_blank
from flowdeck.engine.evals.data_sets import DataSet
from flowdeck.engine.evals.judging import judge_flow, judge_options
from flowdeck.engine.evals.request import SETUP, EvalRequest, Setup
from flowdeck.engine.evals.routes import Outline, Way, name_of
from flowdeck.engine.evals.row_runs import row_launch
from flowdeck.engine.evals.sharing import earlier_evals
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal import events as ev
from flowdeck.engine.loading.check.report import Report, check_flow
from flowdeck.engine.loading.prompt_texts import PromptTexts
from flowdeck.engine.models.api_keys import MissingKeyError
from flowdeck.engine.runner.launch import Launch, describe_run
from flowdeck.engine.runner.run_environment import ready_to_store
from flowdeck.engine.store.base import Store

WORKERS, MOST_WORKERS = 8, 200
_READS_THE_CLOCK = re.compile(r"\{\{\s*(today|now|date|timestamp|year|month)\b")


def create_eval(store: Store, flow: AgentFlow, request: EvalRequest, folder: Path) -> str:
    """Raises UsageError, with nothing stored, if the eval could not get going."""
    _require_one_way_to_score(request)
    prompt_files, outline = PromptTexts(folder), Outline(flow)
    report = check_flow(flow, prompt_files)
    report.raise_errors()
    data = DataSet(flow, report, outline, request, folder)
    way = Way(outline, data.targets, list(data.loops))
    cases, actions = data.cases(), way.actions()
    setup = Setup(
        request=request,
        cases=cases,
        combinations=combinations_of(request, len(cases)),
        route=way.route,
        # Rows share a folder, in which one's commands could spoil another's files.
        workers=request.workers or (1 if actions else WORKERS),
        step=data.step,
        field=data.field,
    )
    _require_field(setup, way.output_fields())
    eval_id, base = secrets.token_hex(5), Launch(folder=folder, prompts=prompt_files.texts)
    if not request.fresh and (earlier := next(earlier_evals(store, flow.origin.path, flow.title), None)):
        base = replace(base, clock=store.created(earlier.id, brief=True).clock)
    samples = _try_launches(store, flow, setup, base, eval_id)
    size = f"{count(len(cases), 'row')} × {count(len(setup.combinations), 'combination')}"
    if actions and not request.yes:
        raise UsageError(
            f"In each of {count(len(cases) * len(setup.combinations), 'run')} ({size}), these could act for real: "
            f"{'; '.join(actions)}.",
            code="needs_yes",
            remedy="To allow that, add --yes. To end each row before them, give --step.",
        )
    setup.notes = list(_notes(flow, setup, data, way, base))
    created = ev.RunCreated(
        name=flow.title,
        plan=outline.plan,
        definition=ev.Definition(
            path=flow.origin.path, files=flow.origin.files, variable=flow.origin.variable, prompts=prompt_files.texts
        ),
        folder=str(folder),
        input=f"{Path(request.data).name}: {size}",
        variables={SETUP: msgspec.to_builtins(setup)},
        clock=base.clock,
        budget=request.budget,
        models=list(dict.fromkeys(model for sample in samples for model in sample.models)),
        key_names=list(dict.fromkeys(name for sample in samples for name in sample.key_names)),
        notice_keys=samples[0].notice_keys,
        warnings=[*data.warnings, *way.doubts(), *_unread(flow, report, request), *samples[0].warnings],
        options=ev.Options(eval_id=eval_id, default_model=samples[0].options.default_model),
    )
    created = ready_to_store(created, flow, [], environment_in(folder))
    pins = {name: pin for each in (created, *samples) for name, pin in (each.pins or {}).items()}
    store.create(eval_id, msgspec.structs.replace(created, pins=pins))
    return eval_id


def _require_one_way_to_score(request: EvalRequest) -> None:
    if is_blank(request.expect) == is_blank(request.judge):
        raise UsageError("An eval scores its rows in one way. Give either --expect COLUMN or --judge TEXT.")
    if request.judge_model and not request.judge:
        raise UsageError("--judge-model goes with --judge.")
    if request.workers is not None and not 1 <= request.workers <= MOST_WORKERS:
        raise UsageError(f"--workers is from 1 to {MOST_WORKERS}.")


def _require_field(setup: Setup, fields: list[str] | None) -> None:
    if fields is None:
        return
    listed, wanted = ", ".join(fields), setup.field
    if wanted and wanted not in fields and wanted.partition(".")[0] not in fields:
        advice = f"Did you mean {near!r}?" if (near := nearest(wanted, fields)) else f"It has: {listed}."
        raise UsageError(f"The output that is scored has no field {wanted!r}. {advice}")
    cells = (case.expected for case in setup.cases)
    if setup.request.expect and not wanted and not any(str(cell).lstrip().startswith("{") for cell in cells):
        raise UsageError(
            f"The output has fields, and {setup.request.expect} holds one value. Give --field one of: {listed}."
        )


def _try_launches(store: Store, flow: AgentFlow, setup: Setup, base: Launch, eval_id: str) -> list[ev.RunCreated]:
    """Describes the first run of each combination and of the judge, and notes their models in the setup."""
    samples = []
    for combination in setup.combinations:
        launch = row_launch(base, setup.request, setup.cases[0], combination, eval_id)
        try:
            samples.append(sample := describe_run(store, flow, launch)[0])
        except MissingKeyError as error:
            error.remedy = "Name another model with --model. `flowdeck models` lists them."
            raise
        combination.model = combination.model or ", ".join(sample.models)
        combination.label = combination.label or combination.model or flow.title
    if setup.request.judge:
        try:
            launch = Launch("", {}, judge_options(setup.request, eval_id), base.folder)
            samples.append(sample := describe_run(store, judge_flow(flow), launch)[0])
        except UsageError as error:
            remedy = "Name the judge's model with --judge-model."
            raise UsageError(f"The judge cannot run. {error.reason}", code=error.code, remedy=remedy) from error
        setup.judge_model = sample.models[0]
    return samples


def _notes(flow: AgentFlow, setup: Setup, data: DataSet, way: Way, base: Launch) -> Iterator[str]:
    columns = shorten(", ".join(setup.cases[0].values), 300)
    if data.loops:
        yield f"Each row is the one item of the loop {name_of(next(iter(data.loops)))}, with the fields {columns}."
    else:
        yield f"Of the columns, the flow is given: {columns}."
    pause = f"the first pause ({name_of(way.pauses[0])}) or the end" if way.pauses else "the end"
    output = f"the output of {setup.step}" if setup.step else f"the output at {pause}"
    scored = f"The field {setup.field} of {output}" if setup.field else output[0].upper() + output[1:]
    yield f"{scored} is " + (f"compared with {data.expect}." if data.expect else f"judged by {setup.judge_model}.")
    if any(map(_READS_THE_CLOCK.search, (*flow.origin.files.values(), *(base.prompts or {}).values()))):
        yield f"The flow's clock stands at {base.clock['now']}, so that prompts stay the same. --fresh resets it."


def _unread(flow: AgentFlow, report: Report, request: EvalRequest) -> Iterator[str]:
    for name, values in request.variables.items():
        if len(values) > 1 and name not in ("input", *report.inputs, *flow.variables):
            yield f"No placeholder reads {name}, so unless a function does, its values make no difference."
