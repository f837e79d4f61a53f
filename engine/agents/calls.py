"""One call of a tool, what a person made of it, and the effect that it comes to."""

from dataclasses import dataclass

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.execution.effects import Effect, from_script
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.reuse_decision import dotenv_digest
from flowdeck.engine.flow.agents import ToolUse
from flowdeck.engine.journal.file_records import ProposedChange
from flowdeck.engine.tools.base import Tool


@dataclass(frozen=True, eq=False)
class Call:
    frame: Frame
    tool: Tool
    use: ToolUse
    arguments: dict[str, Data]
    # The id of the agent that makes it.
    by: str
    # The calls before it in its turn.
    earlier: tuple["Call", ...]
    # The agent has `read_file`.
    can_read: bool

    @property
    def script_keys(self) -> tuple[str, ...]:
        return f"tool {self.frame.address}", f"tool {self.tool.name}", self.tool.name


@dataclass(frozen=True)
class Approval:
    """A call as it may go ahead."""

    arguments: dict[str, Data]
    # For a file change: what its diff was made from, and the result as the person edited it.
    shown: ProposedChange | None = None
    edit: str | None = None
    # Nobody was asked, since the call could only fail, for this reason.
    problem: str = ""


def effect_of(call: Call, approval: Approval) -> Effect:
    frame, tool = call.frame, call.tool
    request: dict[str, Data] = {"tool": tool.name, "arguments": approval.arguments}
    if approval.edit is not None:
        request["edited"] = digest(approval.edit)
    stub = from_script(call.script_keys, f"[rehearsal result of {tool.name}]")
    effect = Effect(
        "call", "tool", digest(request), stub, request, _is_repeatable(call), not tool.read_only, tool.source
    )
    effect.depends = {**tool.depends, "env": dotenv_digest(frame)} if tool.runs_commands else tool.depends
    effect.files = tool.files(approval.arguments, frame.run.folder) if tool.files else None
    return effect


def _is_repeatable(call: Call) -> bool:
    if call.use.idempotent is not None:
        return call.use.idempotent
    if not call.tool.rewrites_file:
        return call.tool.read_only
    # A write that was cut off is settled by looking at the file. The first release kept nothing to compare it with.
    view, node = call.frame.run.view, call.frame.node
    if view.created.pins is not None or all(tried.ended for tried in node.attempts):
        return True
    return any(write.address == node.address for write in view.file_writes.values())
