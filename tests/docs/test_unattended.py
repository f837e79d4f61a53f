"""The commands of docs/unattended.md, run by a real shell."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from flowdeck.engine import UsageError, cancel, get_run, list_runs, load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.runner.launch import Launch
from flowdeck.engine.store.writer import Journal
from tests.docs.pages import ROOT, tokens_of
from tests.support.yaml_flows import write

FLOW, _, CRONTAB, WORKFLOW = (
    token.content for token in tokens_of(ROOT / "docs/unattended.md") if token.type == "fence"
)
needs_jq = pytest.mark.skipif(not shutil.which("jq"), reason="the page's commands use jq")


def shell(command, folder, **variables):
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.run(["sh", "-ec", command], cwd=folder, env=os.environ | variables, check=False).returncode


@needs_jq
def test_the_pipeline_hands_its_run_to_a_job_in_another_folder():
    workflow = yaml.safe_load(WORKFLOW)
    for job, about in workflow["jobs"].items():
        write(f"{job}/release.yaml", FLOW)
        for command in (step["run"] for step in about["steps"] if "tar " in step.get("run", "")):
            assert shell(command, job, **workflow["env"], GITHUB_STEP_SUMMARY="../summary") == 0
        if job == "build":
            Path("publish").mkdir()
            shutil.move("build/waiting.tar", "publish")
            shutil.rmtree("build")
    assert Path("publish/published.txt").read_text() == Path("summary").read_text() != ""


@needs_jq
def test_cron_takes_up_only_the_runs_that_were_cut_off():
    flow = load_flow(write("release.yaml", FLOW))
    cancelled = cancel(flow.run().id)
    with Client() as client:
        run_id = client.runs.launch(flow, Launch())
        lease = client.store.lease(run_id)
        Journal(client.store, lease, run_id).stop("interrupted")
        lease.release()
    newest = flow.run()
    assert [run.id for run in list_runs(1, status=["cancelled", "interrupted"])] == [run_id]
    with pytest.raises(UsageError, match="no status 'wating'"):
        list_runs(status="wating")

    shell(CRONTAB.splitlines()[-1].split(maxsplit=5)[-1].replace("/srv/release", "."), ".")
    assert [run.id for run in list_runs(status="waiting")] == [newest.id, run_id]
    assert get_run(cancelled.id).updated_at == cancelled.updated_at
