"""Loading and checking flows. It imports pydantic, so a front end imports it only once it has a flow to read."""

import os
from collections.abc import Mapping
from pathlib import Path

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.problems import Problem
from flowdeck.engine.loading.check.report import Report as Report, check_file as check_file, check_flow as check_flow
from flowdeck.engine.loading.check.unsaved import check_text as check_text
from flowdeck.engine.loading.companions import companions_of as companions_of
from flowdeck.engine.loading.loader import load_flow as load_flow


def import_flow(path: Path) -> AgentFlow:
    """Imports a Python file, and returns its flow."""
    from flowdeck.engine.loading.python_file import load_python_flow

    return load_python_flow(path)


def check_models(flow: AgentFlow, folder: Path) -> list[Problem]:
    """Warns of the models that their providers have closed or will close."""
    from flowdeck.engine.models.closing import closing_models

    try:
        environment: Mapping[str, str] = environment_in(folder)
    except UsageError:
        # A `.env` that cannot be read is no fault of the flow's, and `run` says what is wrong with it.
        environment = os.environ
    return closing_models(flow, environment)


def check_test_file(path: Path) -> Report:
    from flowdeck.engine.testing import cases

    return Report(cases.check_test_file(path))


def flow_schema() -> dict[str, Data]:
    """Builds the JSON Schema of a flow file."""
    from flowdeck.engine.loading.schema import generator

    return generator.flow_schema()
