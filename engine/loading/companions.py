"""Finds the files that a YAML flow needs beside it."""

import os
from collections.abc import Iterator
from pathlib import Path

from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.yaml_nodes import YamlNode
from flowdeck.engine.loading.yaml.parser import parse_yaml


def companions_of(flow: AgentFlow) -> list[Path]:
    """Lists the files that it uses and includes, and those that any of them names, such as code and samples."""
    found = {Path(path) for path in flow.origin.files}
    for path, text in flow.origin.files.items():
        if not path.endswith((".yaml", ".yml")):
            continue
        for written in _texts(parse_yaml(text, path, Findings())):
            # A function is written FILE:NAME. A hidden file, such as `.env`, is no part of a flow.
            name = written.partition(":")[0]
            named = os.path.normpath(Path(path).parent / name)
            if not Path(name).is_absolute() and not Path(name).name.startswith(".") and os.path.isfile(named):  # noqa: PTH113 (never raises)
                found.add(Path(named))
    return sorted(found - {Path(flow.origin.path)})


def _texts(node: YamlNode) -> Iterator[str]:
    if isinstance(node.value, str):
        yield node.value
    elif isinstance(node.value, list):
        for item in node.value:
            yield from _texts(item)
    else:
        for key in node.value.keys() - {"output_file"}:
            yield from _texts(node.value[key])
