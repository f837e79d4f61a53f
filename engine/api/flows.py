"""Loading and checking flows. It imports pydantic, so a front end imports it only once it has a flow to read."""

from pathlib import Path

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.loading.check.report import Report as Report, check_file as check_file, check_flow as check_flow
from flowdeck.engine.loading.loader import load_flow as load_flow


def import_flow(path: Path) -> AgentFlow:
    """Imports a Python file, and returns its flow."""
    from flowdeck.engine.loading.python_file import load_python_flow

    return load_python_flow(path)


def check_test_file(path: Path) -> Report:
    from flowdeck.engine.testing import cases

    return Report(cases.check_test_file(path))


def flow_schema() -> dict[str, Data]:
    """Builds the JSON Schema of a flow file."""
    from flowdeck.engine.loading.schema import generator

    return generator.flow_schema()
