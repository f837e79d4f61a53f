"""The files that `flowdeck new` writes."""

import json
import shlex
from pathlib import Path
from string import Template

from flowdeck.engine.base.errors import UsageError

_TEMPLATES = Path(__file__).parent / "templates"


def write_starter(name: str) -> tuple[Path, Path]:
    """The flow and its test. Neither is written if either is already there."""
    stem = name.strip().removesuffix(".yaml").removesuffix(".yml")
    title = stem.rpartition("/")[2]
    if not title.strip(".") or not stem.isprintable() or title.endswith((".test", ".py")):
        raise UsageError(f"{name!r} cannot name a flow. Try a word, such as: flowdeck new hello")
    flow, test = Path(f"{stem}.yaml"), Path(f"{stem}.test.yaml")
    if taken := [path for path in (flow, flow.with_suffix(".yml"), test) if path.exists()]:
        raise UsageError(f"{taken[0]} is already there, and has been left as it is. Pick another name.")
    flow.parent.mkdir(parents=True, exist_ok=True)
    values = {"file": shlex.quote(flow.name), "title": json.dumps(title, ensure_ascii=False)}
    for path, template in ((test, "test.txt"), (flow, "flow.txt")):
        text = Template((_TEMPLATES / template).read_text(encoding="utf-8")).substitute(values)
        path.write_text(text, encoding="utf-8")
    return flow, test
