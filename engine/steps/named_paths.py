"""Decides which folder a path in a flow starts from: the flow's, or the one where the run was started."""

import os
from pathlib import Path

from msgspec import UNSET

from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.language.placeholders import Placeholder, parse_template


def locate(frame: Frame, written: str, name: str) -> tuple[Path, Path]:
    """`name` is `written` filled in. Gives the path that is meant, and the same in the other folder."""
    folders = [frame.flow_folder, frame.run.folder]
    if not starts_in_the_flow(frame, written):
        folders.reverse()
    path, other = (folder / os.path.expanduser(name) for folder in folders)  # noqa: PTH111 (Path's may raise)
    return path, other


def starts_in_the_flow(frame: Frame, path: str) -> bool:
    """Whether the flow's author wrote the start of the path, there or as a default, and not whoever runs it."""
    if not isinstance(first := parse_template(path).parts[0], Placeholder):
        return True
    flow, created = frame.flow, frame.run.view.created
    defaults = {"input": flow.input} | flow.variables | {name: field.default for name, field in flow.inputs.items()}
    given = created.given_variables | {"input": created.given_input}
    return given.get(first.text) is None and defaults.get(first.text, UNSET) == frame.scope.get(first.text)
