"""How a run stands, and the exact command that comes next."""

from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.pauses import describe_pause
from flowdeck.tui.cli.streams import say, write_data, write_json
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_usage

_MOST_REVIEWS_SHOWN = 3
_MOST_REUSED_SHOWN = 10
_STATUSES = {"waiting": "waiting for a person", "limit": "stopped at a limit", "running": "still running"}


def report(view: RunView, *, as_json: bool) -> int:
    """The output goes to stdout and all else to stderr. Returns the exit code."""
    result = RunResult.of(view)
    for warning in view.warnings.repeated():
        say(f"warning: {warning}")
    for letter in view.mailbox:
        if letter.status != "delivered":
            state = "was not delivered" if letter.missed else "is still queued"
            say(f"The message to {letter.recipient} {state}: {shorten(letter.sent.text, 200)}")
    say(headline(view))
    if result.reused:
        say(_reused_list(result))
    if result.error:
        say(result.error)
    if as_json:
        write_json(result.to_dict())
    elif result.status == "completed" and (output := as_text(result.output)):
        write_data(output)
    if lines := next_steps(view):
        say("\n".join(lines))
    return exit_codes.OF_STATUS[result.status]


def report_cut_off(run_id: str, *, error: FlowdeckError | None = None, as_json: bool) -> None:
    """For a run whose runner is going away, and has had no chance to record that."""
    say(f"{GLYPHS['interrupted']} Run {run_id} interrupted" + (f"\n{error}" if error else ""))
    if as_json:
        result = RunResult(id=run_id, status="interrupted")
        if error:
            result.error, result.failure = str(error), Failure.of(error)
        write_json(result.to_dict())
    say(_how_to_go_on(run_id))


def headline(view: RunView) -> str:
    status, saved = view.status, view.root.saved
    kind = "Rehearsal" if view.rehearsal else "Run"
    parts = [f"{GLYPHS[status]} {kind} {view.id} {_STATUSES.get(status, status)}"]
    parts.append(format_duration(view.last_event_at - view.created.at))
    if view.usage.calls:
        parts.append(count(view.usage.calls, "scripted call") if view.rehearsal else format_usage(view.usage))
    if saved.calls:
        parts.append(
            f"{count(saved.calls, 'call')} reused" + (f", {format_cost(saved.cost)} saved" if saved.cost else "")
        )
    if view.warnings:
        parts.append(count(len(view.warnings), "warning"))
    return " · ".join(parts)


def next_steps(view: RunView) -> list[str]:
    resume, rerun = f"flowdeck resume {view.id}", f"flowdeck rerun {view.id}"
    match view.status:
        case "running":
            where = "on the workers" if view.created.options.temporal else "in the background"
            return [
                f"It goes on {where}. To end it: flowdeck cancel {view.id}",
                f"To follow it: flowdeck watch {view.id}",
            ]
        case "waiting":
            return _reviews(view)
        case "paused" | "interrupted":
            return [_how_to_go_on(view.id)]
        case "failed" if view.created.options.strict and view.warnings.first_about_the_work():
            return [f"After mending what the warnings name: {rerun}"]
        case "failed":
            return [f"To try again from the failure: {resume}", f"After editing the flow: {rerun}"]
        case "limit" if spent := view.spent_budget:
            return [f"To go on with twice the budget: {resume} --budget {spent}={view.budget[spent] * 2 or 1:.10g}"]
        case "limit":
            return [f"After raising that limit in the flow: {rerun}"]
        case "cancelled":
            return [f"To start again, reusing what had finished: {rerun}"]
    failed = any(node.state == "failed" and node.kind not in ("tool", "check") for node in view.nodes.values())
    return [f"To try again only what failed: {rerun}"] if failed else []


def _reused_list(result: RunResult) -> str:
    lines = [f"  {action.address}: {shorten(action.what)}" for action in result.reused[:_MOST_REUSED_SHOWN]]
    if (more := len(result.reused) - len(lines)) > 0:
        lines.append(f"  and {more:,} more: flowdeck show {result.id} --json")
    return "\n".join(["Commands and tools that were reused, not run (`--from STEP` runs them):", *lines])


def _how_to_go_on(run_id: str) -> str:
    return f"All that had finished is saved. To go on: flowdeck resume {run_id}"


def _reviews(view: RunView) -> list[str]:
    pauses = view.open_pauses
    lines = [f"\n{describe_pause(pause)}" for pause in pauses[:_MOST_REVIEWS_SHOWN]]
    if len(pauses) > _MOST_REVIEWS_SHOWN:
        lines.append(f"\n{len(pauses) - _MOST_REVIEWS_SHOWN} more wait. To list them: flowdeck reviews")
    return lines
