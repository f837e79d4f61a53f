"""What holds for every bundled flow."""

import json
import subprocess
import sys
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import jsonschema
import pytest
import yaml

from flowdeck.engine import Step, load_flow
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.loading.check.report import check_file
from flowdeck.engine.loading.schema.generator import flow_schema
from flowdeck.engine.testing.running import run_test_file
from flowdeck.flows import DEMO, bundled_flows

ROOT = Path(__file__).parents[2]
FLOWS = bundled_flows()
FILES = [*FLOWS.values(), *sorted((ROOT / "flows/teams").glob("*.yaml"))]

each_flow = pytest.mark.parametrize("path", FLOWS.values(), ids=FLOWS)


@each_flow
def test_its_cases_pass(path):
    results = run_test_file(path.with_suffix(".test.yaml"))

    assert len(results) >= 3
    assert {result.name: result.misses for result in results if result.misses} == {}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_passes_the_check_and_the_schema(path):
    report = check_file(path)

    assert (report.problems, report.needed) == ([], [])
    jsonschema.Draft202012Validator(flow_schema()).validate(yaml.safe_load(path.read_text(encoding="utf-8")))


@each_flow
def test_it_rehearses_on_its_own_script_with_no_arguments(path, tmp_path):
    result = load_flow(path).run(rehearse=True)

    assert (result.status in ("completed", "waiting"), result.error, result.warnings) == (True, None, [])
    assert "[rehearsal" not in json.dumps(result.to_dict())
    assert list(tmp_path.iterdir()) == []


def test_the_command_finds_the_demo_by_name_from_any_folder():
    command = [Path(sys.executable).with_name("flowdeck"), "run", DEMO, "--rehearse", "--json"]
    finished = subprocess.run(command, capture_output=True, text=True)

    assert finished.returncode == 3, finished.stderr
    assert [review["step"] for review in json.loads(finished.stdout)["reviews"]] == ["draft"]


def kinds_of(step_class):
    return {getattr(step_class, "kind", None)}.union(*map(kinds_of, step_class.__subclasses__()))


def test_together_they_use_every_step_kind_and_team_mode():
    steps = [step for path in FLOWS.values() for step, _ in walk(load_flow(path))]
    workers = [step for step in steps if isinstance(step, Step)]
    teams = [step.team for step in workers if step.team]

    assert {step.kind for step in steps} == kinds_of(BaseStep) - {None, "unreadable"}
    assert {step.worker_kind for step in workers} == {"agent", "team", "function"}
    assert {team.mode for team in teams} == set(type(teams[0]).model_fields["mode"].annotation.__args__)


def test_the_package_data_covers_every_file():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]["*"]
    files = [path for path in (ROOT / "flows").rglob("*.*") if path.suffix not in (".py", ".pyc")]

    assert [path for path in files if not any(fnmatch(path.name, Path(glob).name) for glob in patterns)] == []


def test_the_manual_lists_each():
    page = (ROOT / "docs/first-flow.md").read_text(encoding="utf-8")

    assert [name for name in FLOWS if f"[`{name}`]" not in page] == []
