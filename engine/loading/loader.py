"""Loads a flow from a file or from text."""

import os
from collections.abc import Mapping
from pathlib import Path

from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.problems import Findings, FlowError
from flowdeck.engine.loading.check.report import check_flow
from flowdeck.engine.loading.sources import File, Sources
from flowdeck.engine.loading.yaml.flow import read_flow


def load_flow(path: str | os.PathLike[str]) -> AgentFlow:
    """A YAML file, a recipe folder or a Python file. Raises FlowError with every problem that it has."""
    if Path(path).suffix == ".py":
        from flowdeck.engine.loading.python_file import load_python_flow

        return load_python_flow(Path(path))
    return _whole(*read_flow(File.named(path), Sources()))


def parse_flow(text: str) -> AgentFlow:
    """A flow from YAML text. Paths in it are relative to the working folder."""
    return _whole(*read_flow(File("", "<text>"), Sources(), text))


def load_saved(path: str, files: Mapping[str, str]) -> AgentFlow:
    """The flow that was loaded from `path`, built again from its `Origin.files` and not from the disk."""
    return _whole(*read_flow(File.named(path), Sources(files)))


def _whole(flow: AgentFlow | None, findings: Findings) -> AgentFlow:
    if flow is None or findings.failed:
        raise FlowError(check_flow(flow).problems if flow else findings.in_order())
    return flow
