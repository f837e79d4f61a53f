"""Builds a run's flow again, for a new runner or for a rerun."""

from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.focus import focused
from flowdeck.engine.journal.events import Definition, RunCreated
from flowdeck.engine.loading.prompt_texts import path_of, with_saved_prompts


def load_definition(run_id: str, definition: Definition, *, as_it_is_now: bool = False) -> AgentFlow:
    """YAML comes from the text that the run carries. Python is imported again, since its functions are in it."""
    if not definition.path:
        raise UsageError(f"This flow has no file. Go on with it in Python: flow.resume({run_id!r}).")
    if definition.path.endswith(".py"):
        from flowdeck.engine.loading.python_file import load_python_flow

        return load_python_flow(Path(definition.path), definition.variable)
    from flowdeck.engine.loading.loader import load_flow, load_saved

    return load_flow(definition.path) if as_it_is_now else load_saved(definition.path, definition.files)


def as_it_started(flow: AgentFlow, created: RunCreated) -> AgentFlow:
    """Gives the part of the flow that the run is of, with the texts that its prompt files had at the start."""
    if talk := created.options.talk:
        flow = focused(flow, talk.step, talk.members)
    return with_saved_prompts(flow, created.folder, created.definition.prompts)


def changed_files(definition: Definition, flow: AgentFlow, folder: Path) -> list[str]:
    """A warning for each file that is no longer what the run started with."""
    warnings = []
    beside = Path(definition.path).parent if definition.path else folder
    prompts = {str(path_of(name, beside, folder)): text for name, text in definition.prompts.items()}
    # After a move, each file is also listed at its old place.
    files = {name: text for name, text in definition.files.items() if name in flow.origin.files}
    for name, text in (files | prompts).items():
        try:
            changed = Path(name).read_text(encoding="utf-8-sig") != text
        except (OSError, ValueError):
            changed = False
        if changed and name.endswith(".py") and name not in prompts:
            warnings.append(f"{name} has changed since the run started, and is used as it is now.")
        elif changed:
            warnings.append(
                f"{name} has changed since the run started. The run goes on with the version that it started with; "
                "`flowdeck rerun` uses the new one."
            )
    return warnings
