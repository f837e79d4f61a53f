"""Says when a rehearsal's replies will take no notice of what the person gave."""

from collections.abc import Mapping

from flowdeck.engine.base.data import Data, as_text

NOTE_IGNORED = "This is a rehearsal: its replies are scripted, and ignore your note."


def ignored_notice(given: Mapping[str, Data], script: Mapping[str, Data], model: str = "") -> str:
    """`given` holds the input and the variables that were typed. Empty if they are the script's own."""
    scripted = script.get("variables", {}) | {"input": script.get("input")}
    names = [
        name for name, value in given.items() if value is not None and as_text(value) != as_text(scripted.get(name))
    ]
    notes = []
    if names:
        notes.append(
            f"This is a rehearsal: its replies are scripted, and ignore what you typed for {', '.join(names)}."
        )
    if model:
        notes.append(f"A rehearsal calls no model, so {model} is not used.")
    return " ".join(notes)
