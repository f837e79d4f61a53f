"""Checks a flow's text before it is saved."""

import ast
from pathlib import Path

from flowdeck.engine.flow.problems import Problem
from flowdeck.engine.loading.check.report import Report, check_flow
from flowdeck.engine.loading.sources import File, Sources
from flowdeck.engine.loading.yaml.flow import read_flow


def check_text(text: str, path: Path) -> Report:
    """Finds what `check` would if the file at `path` held this text. Of Python, it checks only the syntax."""
    if path.suffix == ".py":
        return Report(_syntax_problems(text, path))
    flow, findings = read_flow(File.named(path), Sources(), text)
    report = check_flow(flow) if flow else Report(findings.in_order())
    report.flow = None if findings.failed else flow
    return report


def _syntax_problems(text: str, path: Path) -> list[Problem]:
    try:
        ast.parse(text)
    except SyntaxError as error:
        return [Problem("error", error.msg, str(path), error.lineno or 1, error.offset or 1)]
    return []
