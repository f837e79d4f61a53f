import os

import pytest

from flowdeck.engine.loading.check.report import check_file
from flowdeck.flows import bundled_flows
from flowdeck.tui.screens.home import catalog
from flowdeck.tui.screens.home.flow_preview import flow_lines
from tests.support.yaml_flows import write
from tests.tui.dialogs.stage import GREETING


def listed(folder):
    return {entry.name: entry.kind for entry in catalog.scan(folder).entries if not entry.bundled}


def preview_of(path):
    lines = flow_lines(check_file(path), path)
    return [" ".join("".join(part[0] for part in line.parts).split()) for line in lines]


def test_flows_teams_and_python_flows_are_found_nearest_first(project):
    write("teams/desk.yml", "agents:\n  writer: {instructions: Write.}")
    write("windows.yaml", "\ufeffsteps:\r\n  - shell: [ls]\r\n")
    write("broken.yaml", "steps:\n  - agent: [oops")
    write("flow.json.yaml", '{\n  "name": "x",\n  "steps": [{"shell": "ls"}]\n}')
    write("code.py", "from flowdeck.engine import AgentFlow\nflow = AgentFlow(steps=[str])")
    assert list(listed(project).items()) == [
        ("broken.yaml", "flow"),
        ("code.py", "python"),
        ("flow.json.yaml", "flow"),
        ("windows.yaml", "flow"),
        ("teams/desk.yml", "team"),
    ]


def test_other_files_and_folders_are_left_out(project):
    write("compose.yaml", "services:\n  web: {image: nginx}")
    write("cloudbuild.yaml", "steps:\n  - name: builder\n    args: [build]")
    write("Taskfile.yml", "version: 3\ntasks:\n  build:\n    cmds: [make]")
    write("playbook.yaml", "- hosts: all\n  tasks:\n    - shell: ls")
    write("tools.py", "from flowdeck.engine import AgentFlow\ndef build():\n    return AgentFlow()")
    for name in ("a.test.yaml", ".venv/a.yaml", "node_modules/a.yaml", "1/2/3/4/a.yaml", "folder.yaml/a.txt"):
        write(name, GREETING)
    (project / "binary.yaml").write_bytes(bytes(range(256)))
    (project / "dangling.yaml").symlink_to("nowhere")
    (project / "circle").symlink_to(project)
    os.mkfifo(project / "pipe.yaml")
    assert listed(project) == {}


def test_a_big_folder_is_cut_short_after_its_nearest_files(project, monkeypatch):
    monkeypatch.setattr(catalog, "MOST_LOOKED_AT", 10)
    write("near.yaml", GREETING)
    for number in range(20):
        write(f"data/{number}.txt", "")
    assert catalog.scan(project).cut_short
    assert listed(project) == {"near.yaml": "flow"}


def test_a_preview_names_each_step_with_its_pauses_and_then_the_inputs():
    text = """
        inputs: {size: {default: 3, description: How many}}
        steps:
          - name: check
            if: {condition: "{{size}} > 2", then: [{name: wipe, shell: [rm, x], confirm: true}], else: [{stop: {}}]}
          - {name: last, set: {a: 1}, review: true}
    """
    assert preview_of(write("flow.yaml", text)) == [
        "Plan",
        "├ check if {{size}} > 2",
        "│ ├ then",
        "│ │ └ wipe ▲ shell rm x confirm",
        "│ └ else",
        "│ └ stop stop",
        "└ last ▲ set review",
        "",
        "Inputs",
        "size 3 How many",
    ]


@pytest.mark.parametrize("name", bundled_flows())
def test_every_bundled_flow_is_listed_with_a_plan(name, project, monkeypatch):
    monkeypatch.setattr(catalog, "bundled_flows", bundled_flows)
    [entry] = [entry for entry in catalog.scan(project).entries if entry.name == name]
    assert "Plan" in preview_of(entry.path)
