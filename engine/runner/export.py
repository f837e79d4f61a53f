"""A stored run as a Markdown report, or as its whole journal."""

import re
from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec import UNSET

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.approvers import only
from flowdeck.engine.journal.mailbox import Letter
from flowdeck.engine.journal.nodes import Node, Pause
from flowdeck.engine.journal.result import RunResult, UsageTotal
from flowdeck.engine.journal.standard_error import stderr_of
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Store

_VERBS = {"approve": "Approved", "reject": "Rejected"}


def as_journal(store: Store, view: RunView) -> dict[str, Data]:
    """The object of `--json`, with every event under `events`."""
    return RunResult.of(view).to_dict() | {"events": [msgspec.to_builtins(event) for _, event in store.read(view.id)]}


def as_report(view: RunView) -> str:
    result, created = RunResult.of(view), view.created
    facts = {
        "Run": view.id + (" (a rehearsal: no model was called)" if view.rehearsal else ""),
        "Status": result.status,
        "Flow": created.definition.path,
        "Started": _moment(created.at),
        "Last activity": _moment(view.last_event_at),
        "Models": "" if view.rehearsal else ", ".join(created.models),
        "Usage": "" if view.rehearsal else _usage(result.usage),
        "Follow-up of": result.follows,
        "Rerun of": result.rerun_of and f"{result.rerun_of}, reusing {_usage(result.saved)}",
    }
    nodes = [node for node in view.root.walk() if node.parent]
    given = ({} if created.input is None else {"input": created.input}) | created.given_variables
    sections = {
        "Input": [f"{_inline(name)}:\n\n{_fenced(value)}" for name, value in given.items()],
        "Output": [] if result.output is None else [_fenced(result.output)],
        "Error": [_fenced(result.error)] if result.error else [],
        "Warnings": [_fenced(warning) for warning in result.warnings],
        "Messages": [block for letter in view.mailbox for block in _describe_message(letter)],
        "Approvals": list(_approvals(view)),
        "Allowed without asking": list(_allowed_calls(nodes)),
        "Changed files": list(_changed_files(view)),
        "Steps": [_table(view, nodes)],
        "Standard error": [
            f"### {_inline(node.address)}\n\n{_fenced(stderr_of(node))}" for node in nodes if stderr_of(node)
        ],
        "What each step gave": [
            f"### {_inline(node.address)}\n\n{_fenced(node.ended.output)}"
            for node in nodes
            if node.attempts and node.ended and node.ended.output is not UNSET
        ],
    }
    blocks = [
        f"# {_inline(created.name)}",
        "\n".join(f"- {key}: {_inline(fact)}" for key, fact in facts.items() if fact),
    ]
    for title, content in sections.items():
        blocks += [f"## {title}", *content] if content else []
    return "\n\n".join(blocks) + "\n"


def _describe_message(letter: Letter) -> Iterator[str]:
    sent, delivered = letter.sent, letter.delivered
    yield f"### From {_inline(sent.by)} to {_inline(letter.recipient)}"
    yield _fenced(sent.text)
    if delivered is None:
        yield f"Sent at {_moment(sent.at)}. " + ("**Never delivered.**" if letter.missed else "**Still queued.**")
    else:
        carried = f", carried over from run {delivered.carried_from}" if delivered.carried_from else ""
        yield f"Sent at {_moment(sent.at)}. **Delivered** before model call {delivered.turn}{carried}."


def _approvals(view: RunView) -> Iterator[str]:
    for node in view.nodes.values():
        if carried := node.carried_confirmation:
            yield f"### {_inline(node.address)} (confirm)"
            yield f"**Approved** by {_inline(carried.values['by'])}, carried over from run {carried.values['run']}."
    for pause in view.pauses.values():
        yield from _describe_pause(pause)


def _allowed_calls(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if allowed := node.note(notes.ALLOWED):
            yield f"### {_inline(node.address)}"
            review = f" (review {allowed.values['review']})" if "review" in allowed.values else ""
            yield f"{_inline(allowed.values['tool'])}: {_inline(allowed.text)}{review}."
            if "command" in allowed.values:
                yield _fenced(allowed.values["command"])


def _changed_files(view: RunView) -> Iterator[str]:
    authors: dict[str, dict[str, None]] = {}
    for write in view.file_writes.values():
        if write.state != "dropped" and write.before != write.after:
            authors.setdefault(write.path, {})[write.by] = None
    if authors:
        yield "\n".join(f"- {_inline(path)}, by {_inline(', '.join(by))}" for path, by in sorted(authors.items()))


def _describe_pause(pause: Pause) -> Iterator[str]:
    opened, answer = pause.opened, pause.answer
    yield f"### {_inline(opened.address)} ({opened.kind} {opened.id})"
    yield f"Asked at {_moment(opened.at)}" + (f": {_inline(opened.message)}" if opened.message else ".")
    if opened.approvers:
        yield f"{_inline(only(opened.approvers))}."
    if opened.content is not None:
        yield _fenced(opened.diff or opened.content)
    if answer is None:
        yield "**Never answered.**" if pause.withdrawn else "**Still open.**"
    elif answer.action == "timeout":
        yield f"**Timed out** at {_moment(answer.at)}, which here means {opened.on_timeout}."
    else:
        carried = f", carried over from run {answer.carried_from}" if answer.carried_from else ""
        verb = "Dropped" if answer.drop else _VERBS[answer.action]
        yield f"**{verb}** by {_inline(answer.by)} at {_moment(answer.at)}{carried}."
        if answer.always and not answer.carried_from:
            yield f"**Always:** this allowed {_inline(str(opened.permission))} for the rest of the run."
        if answer.allowed_in:
            yield f"The answer to review {answer.allowed_in} had allowed it for the rest of the run."
        said = {"Note": answer.note or UNSET, "Values": answer.values or UNSET, "Edited to": answer.edit}
        yield from (f"{label}:\n\n{_fenced(value)}" for label, value in said.items() if value is not UNSET)


def _table(view: RunView, nodes: list[Node]) -> str:
    rows = [("Step", "Kind", "State", "Seconds", "Usage"), ("---",) * 5]
    for node in nodes:
        seconds = f"{node.ended.at - node.started_at:.1f}" if node.ended and node.started_at else ""
        usage = "reused" if node.reused else _usage(UsageTotal.of(node.usage)) if node.usage.calls else ""
        kind = f"{node.kind} {shorten(node.about, 40)}".strip()
        rows.append((_inline(node.address), _inline(kind), view.state_of(node), seconds, usage))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _usage(usage: UsageTotal) -> str:
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}"
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens = (
        f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
        if usage.input_tokens is not None
        else "tokens unknown"
    )
    if usage.tokens and usage.uncounted_calls:
        tokens = f"at least {tokens}"
    return f"{count(usage.calls, 'call')}, {tokens}, {cost}"


def _moment(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(" ", "seconds")


def _inline(text: str) -> str:
    """One line in which nothing is markup. An underscore inside a word never is."""
    return re.sub(r"[\\`*\[\]<>|&~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _fenced(value: Data) -> str:
    """A fence that the text cannot close, so that no output can pose as part of the report."""
    text = as_text(value).replace("\r", "").rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{'text' if isinstance(value, str) else 'json'}\n{text}\n{fence}"
