"""Keeps keys out of an effect's result, and keeps the text that stands for one from being acted on."""

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.base.key_references import REFERENCE_START
from flowdeck.engine.base.keys import KEY_MASK
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.events import EffectKind

_HELD_A_KEY = "its result held the value of a key"


def hide_in_result(frame: Frame, result: Data) -> Data:
    keys = frame.run.journal.secrets
    hidden = keys.hide(result)
    if hidden is not result and hidden != result:
        names = [keys.names[text] for text in keys.found_in(result) if text not in keys.written]
        advice = f". Where a command needs it, write ${names[0]}" if names else ""
        frame.warn(f"{_HELD_A_KEY}, which the steps after it get as {KEY_MASK}{advice}")
    return hidden


def warn_if_masked(frame: Frame, reused: Data) -> None:
    """A result that a rerun takes over is flagged as it was in the earlier run."""
    if frame.run.journal.secrets.names and KEY_MASK in as_text(reused):
        frame.warn(f"{_HELD_A_KEY}, which the steps after it get as {KEY_MASK}")


def masked_request(frame: Frame, kind: EffectKind, request: Data) -> str | None:
    """Says why a command or a tool that acts must not be given this request, if it holds a mask in place of a key."""
    text, created = as_text(request), frame.run.view.created
    if KEY_MASK[:-1] not in text:
        return None
    written = as_text([created.definition.files, created.input, created.variables])
    # The first release stored the mask itself in place of a key that the person wrote.
    masked_at_launch = created.pins is None and KEY_MASK in written and KEY_MASK in text
    from_a_lost_key = REFERENCE_START in text and (created.written_keys or created.options.rerun_of)
    if masked_at_launch or (from_a_lost_key and REFERENCE_START not in written):
        return "it was not run, since it holds a mask in place of a key that is not stored. Start a new run of the flow"
    if kind == "tool" and any(_HELD_A_KEY in warning for warning in frame.run.view.warnings):
        return (
            f"it was not run: {KEY_MASK} stands for a key that you were not shown, and would be written in its place. "
            "Leave that part as it is"
        )
    return None
