"""Copies a flow under a new name, with its test and the files that it needs."""

import os
import re
import shlex
import shutil
from pathlib import Path

from flowdeck.engine.api.flows import companions_of, load_flow
from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.shared.starter import new_flow_path


def copy_flow(source: Path, name: str) -> list[Path]:
    """Returns the files written, the flow first. Nothing is written if any of them would replace another."""
    if source.suffix == ".py" or source.is_dir():
        raise UsageError(f"Only a YAML flow can be copied in this way. Copy {source} yourself, with what it uses.")
    target, flow = new_flow_path(name), load_flow(source)
    copies = {target: _renamed(source, target)}
    if (test := source.with_suffix(".test.yaml")).is_file():
        copies[target.with_suffix(".test.yaml")] = test.read_bytes()
    needed = {}
    for companion in companions_of(flow):
        relative = os.path.relpath(companion, Path(flow.origin.path).parent)
        place = Path(os.path.normpath(target.parent / relative))
        if place in copies:
            raise UsageError(f"The flow needs a file of its own called {relative}. Pick another name.")
        if place.is_file() and place.read_bytes() == companion.read_bytes():
            continue
        if os.path.lexists(place):
            elsewhere = f"{target.stem}/{target.stem}"
            raise UsageError(f"The flow needs its own {place}, and another is there. Give it a folder: {elsewhere}")
        if Path(relative).parts[0] == "..":
            raise UsageError(f"The flow needs {relative}, which is outside its folder. Put the copy beside {source}.")
        needed[place] = companion
    # The flow comes last, so that it is never there without the rest.
    for place, companion in needed.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(companion, place)
        if os.access(companion, os.X_OK):
            place.chmod(place.stat().st_mode | 0o100)
    target.parent.mkdir(parents=True, exist_ok=True)
    for place, content in reversed(copies.items()):
        place.write_bytes(content)
    return [*copies, *needed]


def _renamed(source: Path, target: Path) -> bytes:
    """Makes the comments that say how to run the flow name the copy."""
    command = rb"(?m)^(#.*flowdeck run )" + re.escape(source.stem.encode()) + rb"(\.ya?ml)?(?=\s)"
    return re.sub(command, lambda found: found[1] + shlex.quote(target.name).encode(), source.read_bytes())
