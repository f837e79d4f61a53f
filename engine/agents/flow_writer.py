"""Has a model write a flow from a description, and repair it until the check passes."""

import asyncio
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.wording import count
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.problems import Problem
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.language import setup_prompts as wording
from flowdeck.engine.loading.check.report import Report
from flowdeck.engine.loading.check.unsaved import check_text
from flowdeck.engine.models.base import TRANSIENT_FAULTS, ModelError, ModelRequest, Reply
from flowdeck.engine.models.gateway import Gateway

MOST_DRAFTS = 5
_RETRY_SECONDS = (1, 4)
_LONGEST_WAIT_SECONDS = 30
_MOST_TOKENS = 8_000
_MOST_PROBLEMS_TOLD = 8
_CODE_BLOCK = re.compile(r"^( *)(`{3,})[^\n`]*\n(?P<code>.*?)(^\1\2`*\s*$|\Z)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Draft:
    text: str
    report: Report
    # Of every call so far.
    usage: Usage


async def write_flow(
    description: str, path: Path, model: str, environment: Mapping[str, str], on_progress: Callable[[str], None]
) -> Draft:
    """Gives the first draft that passes the check, or else the last one. It saves nothing.

    A draft with only warnings gets one repair, which is dropped if it makes things worse.
    """
    gateway, llm = Gateway(environment), LLM(model=model, max_tokens=_MOST_TOKENS)
    opening = [
        Message.of("system", wording.WRITE_FLOWS),
        Message.of("user", wording.WRITE_A_FLOW.format(description=wording.EXAMPLE_JOB)),
        Message.of("assistant", _as_block(wording.EXAMPLE_FLOW)),
        Message.of("user", wording.WRITE_A_FLOW.format(description=description)),
    ]
    messages, passed = opening, None
    usage = Usage()
    on_progress(f"{model} is writing the flow…")
    try:
        for number in range(1, MOST_DRAFTS + 1):
            reply = await _ask(gateway, ModelRequest(llm, messages))
            usage += reply.usage
            text = _yaml_in(reply.text)
            draft = Draft(text, check_text(text, path), usage)
            if reply.truncated:
                # What is left may well be a sound flow that lacks its last steps.
                draft.report.problems.append(Problem("error", "The reply was cut off. Write a shorter flow."))
            if passed:
                return replace(passed, usage=usage) if draft.report.errors else draft
            if not draft.report.problems or number == MOST_DRAFTS:
                break
            passed = None if draft.report.errors else draft
            on_progress(f"Draft {number} has {count(len(draft.report.problems), 'problem')}. Repairing it…")
            # Only the latest draft goes back, so that a small window is enough.
            messages = [*opening, Message.of("assistant", _as_block(text)), _repair_request(draft.report)]
    finally:
        await gateway.aclose()
    return draft


async def _ask(gateway: Gateway, request: ModelRequest) -> Reply:
    waits = list(_RETRY_SECONDS)
    while True:
        try:
            return await gateway.complete(request, lambda _text, _reasoning: None)
        except ModelError as error:
            if error.fault not in TRANSIENT_FAULTS or not waits:
                raise FlowdeckError(f"{request.llm.model}: {error}", code="model") from None
            await asyncio.sleep(min(max(waits.pop(0), error.retry_after or 0), _LONGEST_WAIT_SECONDS))


def _repair_request(report: Report) -> Message:
    worst_first = sorted(report.problems, key=lambda problem: problem.severity)[:_MOST_PROBLEMS_TOLD]
    lines = (f"- line {problem.line} ({problem.source_line.strip()}): {problem.message}" for problem in worst_first)
    return Message.of("user", wording.REPAIR_THE_FLOW.format(problems="\n".join(lines)))


def _as_block(text: str) -> str:
    return f"```yaml\n{text}```"


def _yaml_in(reply: str) -> str:
    """Takes the longest code block, or the whole reply if it has none outside its own YAML."""
    reply = reply.replace("\r\n", "\n")
    first = _CODE_BLOCK.search(reply)
    is_bare = not first or re.search(r"^(steps|agents):", reply[: first.start()], re.MULTILINE)
    code = reply if is_bare else max((block["code"] for block in _CODE_BLOCK.finditer(reply)), key=len)
    return textwrap.dedent(code).strip() + "\n"
