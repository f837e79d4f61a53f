"""Joins CrewAI's `agents.yaml` and `tasks.yaml` into one flow, and reads its `{name}` placeholders."""

import re
from pathlib import Path

from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.loading.dialect import Dialect
from flowdeck.engine.loading.sources import File, Sources
from flowdeck.engine.loading.yaml.parser import parse_yaml

CREWAI = Dialect("CrewAI", "it is an agents.yaml beside a tasks.yaml")

_VARIABLE = re.compile(r"(?<!\{)\{([A-Za-z_][\w-]*)\}")
_FILLED = ("role", "goal", "backstory", "description", "expected_output", "output_file")
# These change only what CrewAI prints or how fast it is.
_HARMLESS = ("verbose", "cache", "async_execution", "create_directory")
_SET_IN_CODE = re.compile(
    r"^[^#\n]*?\b((?:tools|context)(?==\[?\s*\w)|Process\.hierarchical|(?:output_(?:file|json|pydantic)|guardrail)(?==)"
    r"|human_input(?==True))",
    re.MULTILINE,
)


def lists_agents(file: File, root: YamlNode) -> bool:
    """Whether the file is an agents.yaml with the agents themselves at its top."""
    agents = [node.entries for node in root.entries.values()]
    described = all("role" in agent and agent["role"].text for agent in agents)
    return Path(file.path).stem == "agents" and bool(agents) and described


def read_crew(file: File, root: YamlNode, sources: Sources, findings: Findings) -> YamlNode:
    """Gives a flow's top for the agents in `root` and the tasks beside them. Raises UsageError or FlowError."""
    tasks_file = file.sibling(f"tasks{Path(file.path).suffix}")
    listed = parse_yaml(sources.read(tasks_file), tasks_file.shown, findings)
    agents = {name: node.holding(_translated(node.entries)) for name, node in root.entries.items()}
    tasks: Entries = {}
    for name, node in listed.entries.items():
        is_a_map = isinstance(node.value, dict)
        tasks[name] = node.holding(_task(node, list(tasks), list(agents), findings)) if is_a_map else node
    if not tasks:
        findings.error(listed.at, "This holds no tasks. Write each under its name, with a `description`.")
    if code := _SET_IN_CODE.findall(sources.glance(file.sibling("../crew.py"))):
        settings = ", ".join(f"`{setting}`" for setting in dict.fromkeys(code))
        findings.warn(root.at, f"crew.py is not run, so what it sets has no effect: {settings}. Move it into the YAML.")
    folders = (folder.name for folder in Path(file.path).parents if folder.name != "config")
    top = {"name": root.holding(next(folders)), "agents": root.holding(agents), "tasks": listed.holding(tasks)}
    return root.holding(top)


def _task(node: YamlNode, earlier: list[str], agents: list[str], findings: Findings) -> Entries:
    task = _translated(node.entries)
    task.pop("name", None)
    if "agent" in task:
        task["agent"] = task["agent"].holding(task["agent"].text.strip())
    elif len(agents) == 1:
        task["agent"] = node.holding(agents[0])
    else:
        remedy = f"Add `agent:` with one of {', '.join(agents)}."
        findings.warn(node.head, f"The task `{node.key}` names no agent, so a plain assistant does it. {remedy}")
    # CrewAI gives a task the output of every one before it.
    if "context" not in task and len(earlier) > 1:
        task["context"] = node.holding([node.holding(name) for name in earlier])
    if (markdown := task.pop("markdown", None)) and markdown.switch:
        wanted = task["expected_output"].text if "expected_output" in task else ""
        task["expected_output"] = markdown.holding(f"{wanted}\nIn Markdown.".strip())
    return task


def _translated(entries: Entries) -> Entries:
    kept = {key: node for key, node in entries.items() if key not in _HARMLESS}
    for key in ("allow_delegation", "allow_code_execution", "memory", "reasoning", "human_input"):
        if key in kept and kept[key].switch is False:
            del kept[key]
    for key in _FILLED:
        if key in kept and kept[key].text:
            kept[key] = kept[key].holding(_VARIABLE.sub(r"{{\1}}", kept[key].text.strip()))
    return kept
