"""An eval with no console: hosted in this process, left to a background runner, or only shown."""

import asyncio
import time
from functools import partial
from pathlib import Path

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.eval_types import Evaluation
from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import CannotContinueError
from flowdeck.engine.base.wording import count
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.events import EffectEnded, Event
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.eval_report import draw_evals, draw_evaluation, draw_misses
from flowdeck.tui.cli.headless import enter_folder
from flowdeck.tui.cli.signals import Interruption
from flowdeck.tui.cli.streams import say, write_data, write_json, write_json_list, write_report
from flowdeck.tui.shared.text import format_cost

_PROGRESS_SECONDS, _FOLLOW_SECONDS = 3, 0.5


def execute_eval(
    client: Client,
    eval_id: str,
    *,
    flow: AgentFlow | None = None,
    as_json: bool,
    detach: bool = False,
    min_score: float | None = None,
) -> int:
    _announce(before := client.evals.get(eval_id))
    if detach:
        client.runs.wake(eval_id)
        say(f"To follow it: flowdeck watch {eval_id}")
        if as_json:
            write_json(before.to_dict())
        else:
            write_data(eval_id)
        return exit_codes.OK
    enter_folder(client.history.created(eval_id))
    with Interruption(eval_id, partial(_report_stop, eval_id)) as interruption:
        try:
            asyncio.run(interruption.around(client.runs.host(eval_id, flow=flow, listener=_Progress(client, eval_id))))
        except asyncio.CancelledError:
            interruption.conclude()
        except CannotContinueError:
            _report(client.evals.get(eval_id), before, as_json)
            return exit_codes.BAD_USAGE
    return _report(client.evals.get(eval_id), before, as_json, min_score)


def open_eval(client: Client, eval_id: str) -> int:
    """Leaves it to a background runner, and shows its grid."""
    from flowdeck.tui.cli.console import visit

    _announce(client.evals.get(eval_id))
    client.runs.wake(eval_id)
    return visit(Path.cwd(), run_id=eval_id)


def report_eval(client: Client, eval_id: str) -> int:
    """Says, on leaving the console, what has become of it."""
    evaluation = client.evals.get(eval_id)
    return _report(evaluation, evaluation, as_json=False)


def follow_eval(client: Client, eval_id: str, *, as_json: bool) -> int:
    follower, progress = client.evals.follow(eval_id), _Progress(client, eval_id)
    follower.poll()
    _announce(before := follower.evaluation())
    while follower.view.status == "running":
        client.history.wait(eval_id, _FOLLOW_SECONDS)
        follower.poll(progress)
    return _report(follower.evaluation(), before, as_json)


def show_eval(client: Client, eval_id: str, *, as_json: bool) -> int:
    evaluation = client.evals.get(eval_id)
    if as_json:
        write_json(evaluation.to_dict())
        return exit_codes.OK
    about = [f"{_size(evaluation)} It is {evaluation.status}.", *evaluation.notes]
    about += [f"warning: {warning}" for warning in evaluation.warnings]
    write_report("\n\n".join(filter(None, ("\n".join(about), draw_evaluation(evaluation), draw_misses(evaluation)))))
    return exit_codes.OK


def list_evals(client: Client, limit: int | None, *, as_json: bool) -> int:
    summaries = client.evals.summaries(limit)
    if as_json:
        write_json_list(client.evals.get(summary.id).to_dict() for summary in summaries)
    elif summaries:
        write_report(draw_evals(summaries))
    else:
        say("There are no evals yet. `flowdeck eval --help` shows how to make one.")
    return exit_codes.OK


class _Progress:
    """Says how far it has got, every few seconds."""

    def __init__(self, client: Client, eval_id: str) -> None:
        self._follower = client.evals.follow(eval_id)
        self._said_at = time.monotonic() - _PROGRESS_SECONDS
        self._has_named_an_error = False

    def __call__(self, view: RunView, event: Event) -> None:
        if isinstance(event, EffectEnded) and time.monotonic() > self._said_at + _PROGRESS_SECONDS:
            self._said_at, self._follower.view = time.monotonic(), view
            now = self._follower.evaluation()
            passed, errors = (sum(result[name] for result in now.results) for name in ("passed", "errors"))
            facts = (
                f"{passed:,} passed",
                count(errors, "error"),
                count(now.paid.calls, "call"),
                format_cost(now.paid.cost),
            )
            say(f"{now.done:,}/{now.runs:,} runs · {' · '.join(facts)}")
            if errors and not self._has_named_an_error:
                self._has_named_an_error = True
                first = next(cell for cells in now.cells for cell in cells if cell.verdict == "error")
                say(f"The first error, in run {first.run}: {shorten(first.reason, 300)}")


def _size(evaluation: Evaluation) -> str:
    size = f"{count(len(evaluation.rows), 'row')} × {count(len(evaluation.results), 'combination')}"
    judged = ", and a call of the judge for each" if evaluation.judge else ""
    return f"Eval {evaluation.id} of {evaluation.name}: {count(evaluation.runs, 'run')} ({size}){judged}."


def _announce(evaluation: Evaluation) -> None:
    say(_size(evaluation) + (f" Finished so far: {evaluation.done:,}." if evaluation.done else ""))
    for line in (*evaluation.notes, *(f"warning: {warning}" for warning in evaluation.warnings)):
        say(line)


def _report_stop(eval_id: str) -> None:
    say(f"Stopped. What has finished is kept. To go on: flowdeck resume {eval_id}")


def _report(evaluation: Evaluation, before: Evaluation, as_json: bool, min_score: float | None = None) -> int:
    for warning in evaluation.warnings:
        if warning not in before.warnings:
            say(f"warning: {warning}")
    if as_json:
        write_json(evaluation.to_dict())
        say(f"\n{draw_evaluation(evaluation)}")
    else:
        say()
        write_report(draw_evaluation(evaluation))
    if evaluation.status != "completed":
        go_on = f"It is {evaluation.status}. To go on: flowdeck resume {evaluation.id}"
        if evaluation.status == "running":
            go_on = f"It goes on in the background. To follow it: flowdeck watch {evaluation.id}"
        say(f"Only {evaluation.done:,} of {count(evaluation.runs, 'run')} finished. {evaluation.error or go_on}")
        return exit_codes.OF_STATUS[evaluation.status]
    results = evaluation.results
    if any(result.passed < result.total for result in results):
        say(f"For the rows that did not pass: flowdeck show {evaluation.id}")
    if unscored := [result.label for result in results if result.errors == result.total]:
        say(f"Every row of {', '.join(unscored)} ended in an error.")
    if low := [result for result in results if min_score is not None and (result.score or 0) < min_score]:
        say(f"Below the --min-score of {min_score:g}: {', '.join(f'{one.label} ({one.score:.4g})' for one in low)}.")
    return exit_codes.FAILED if low or len(unscored) == len(results) else exit_codes.OK
