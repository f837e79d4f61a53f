"""The files that `flowdeck new` writes."""

import json
import shlex
from pathlib import Path
from string import Template

from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.errors import UsageError

_TEMPLATES = Path(__file__).parent / "templates"


def new_flow_path(name: str) -> Path:
    """Gives the file of a new flow. Raises UsageError if the name is unfit, or if it or its test's is taken."""
    stem = name.strip().removesuffix(".yaml").removesuffix(".yml")
    title = stem.rpartition("/")[2]
    if not title.strip(".") or not stem.isprintable() or title.endswith((".test", ".py")):
        raise UsageError(f"{name!r} cannot name a flow. Try a word, such as: flowdeck new hello")
    flow, test = Path(f"{stem}.yaml"), Path(f"{stem}.test.yaml")
    if taken := [path for path in (flow, flow.with_suffix(".yml"), test) if path.exists()]:
        raise UsageError(f"{taken[0]} is already there, and has been left as it is. Pick another name.")
    return flow


def write_new_flow(name: str, text: str) -> Path:
    """Saves a flow's text, and never over another file."""
    flow = new_flow_path(name)
    write_atomically(flow, text.encode())
    return flow


def write_starter(name: str) -> tuple[Path, Path]:
    """Writes a small flow and its test. Neither is written if either is already there."""
    flow = new_flow_path(name)
    test = flow.with_suffix(".test.yaml")
    flow.parent.mkdir(parents=True, exist_ok=True)
    values = {"file": shlex.quote(flow.name), "title": json.dumps(flow.stem, ensure_ascii=False)}
    for path, template in ((test, "test.txt"), (flow, "flow.txt")):
        text = Template((_TEMPLATES / template).read_text(encoding="utf-8")).substitute(values)
        path.write_text(text, encoding="utf-8")
    return flow, test
