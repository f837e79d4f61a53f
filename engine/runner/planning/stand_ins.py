"""What a plan goes on with, in place of a result or an answer that it cannot have."""

from contextlib import suppress

from flowdeck.engine.agents.structured import InvalidOutputError, conform, json_schema
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.effects import Effect, Outcome
from flowdeck.engine.execution.pauses import Question
from flowdeck.engine.execution.samples import sample_of
from flowdeck.engine.journal.events import Answered, EffectEnded
from flowdeck.engine.journal.messages import RecordedReply

MADE_UP = "[not known before the rerun]"


def earlier_outcome(effect: Effect, ended: EffectEnded | None) -> Outcome | None:
    """Gives what the effect came to before, if that still has the shape that is needed."""
    if ended is None or ended.kind != effect.kind:
        return None
    if ended.error is not None:
        # A tool's failure is part of a conversation that went on.
        return Outcome(error=ended.error) if effect.kind == "tool" else None
    if effect.output_type and not ended.result["tool_calls"]:
        try:
            value = conform(ended.result.get("value"), effect.output_type, from_model=False)
        except InvalidOutputError:
            return None
        return Outcome(ended.result | {"value": value})
    return Outcome(ended.result, attachments=ended.attachments)


def made_up_outcome(effect: Effect) -> Outcome:
    if effect.kind == "model":
        reply = RecordedReply(text=MADE_UP, reasoning="", tool_calls=[], model=effect.request["model"])
        if effect.output_type:
            reply["value"] = sample_of(json_schema(effect.output_type))
            # A sample need not meet every rule of its schema.
            with suppress(InvalidOutputError):
                reply["value"] = conform(reply["value"], effect.output_type, from_model=False)
        return Outcome(reply)
    if effect.name == "check":
        return Outcome({"failure": None, "output": ""})
    return Outcome({"output": MADE_UP} if effect.kind == "function" else MADE_UP)


def assumed_answer(question: Question) -> Answered:
    """Says yes, and takes the first choice."""
    values: dict[str, Data] = {}
    if question.choices:
        values["choice"] = question.choices[:1]
    elif question.kind == "ask":
        fields = (question.fields or {}).items()
        values = {name: (field.choices or [MADE_UP])[0] for name, field in fields if field.required}
    return Answered(id="", action="approve", values=values, by="the plan")
