"""Recognises the files of tools whose language Flowdeck does not run, so that none is run in part."""

from collections.abc import Callable
from dataclasses import dataclass

from flowdeck.engine.flow.yaml_nodes import Entries

_AS_STEPS = "Write its prompts as `steps`, each with an `action`"


@dataclass(frozen=True)
class _Format:
    name: str
    # Gives the key that shows it, or nothing.
    sign: Callable[[Entries], str]
    advice: str = _AS_STEPS


def refusal_of(top: Entries) -> str | None:
    """Says whose file this is, if it is not one that can be run."""
    for known in _FORMATS:
        if sign := known.sign(top):
            return f"This is {known.name} (it has {sign}), which Flowdeck does not run. {known.advice}."
    return None


def _having(*keys: str) -> Callable[[Entries], str]:
    """For a format that is known by its top keys. A file with `steps` or `agents` beside them is taken for a flow."""

    def sign(top: Entries) -> str:
        fits = top.keys() >= set(keys) and not top.keys() & {"steps", "agents", "agent", "roles"}
        return " and ".join(f"`{key}`" for key in keys) if fits else ""

    return sign


def _conductor(top: Entries) -> str:
    return "`workflow.entry_point`" if "workflow" in top and "entry_point" in top["workflow"].entries else ""


def _cagent(top: Entries) -> str:
    if "agents" not in top or top.keys() & {"steps", "tasks", "teams"}:
        return ""
    agents = {name: node.entries for name, node in top["agents"].entries.items()}
    for agent in agents.values():
        if "sub_agents" in agent:
            return "`sub_agents`"
        if "toolsets" in agent and any("type" in toolset.entries for toolset in agent["toolsets"].items):
            return "`toolsets` with a `type`"
        # On its own, this one is more likely a slip for `instructions`.
        if "instruction" in agent and ("root" in agents or top.keys() & {"models", "version"}):
            return "agents with an `instruction`"
    return ""


def _goose(top: Entries) -> str:
    recipe = top["recipe"].entries if "recipe" in top else top
    return _having("title", "instructions")(recipe) or _having("title", "prompt")(recipe)


def _crewai_tasks(top: Entries) -> str:
    tasks = [node.entries for node in top.values()]
    return (
        "tasks at its top" if tasks and all(task.keys() >= {"description", "expected_output"} for task in tasks) else ""
    )


def _netflix_conductor(top: Entries) -> str:
    tasks = top["tasks"].items if "tasks" in top else []
    return "`taskReferenceName`" if any("taskReferenceName" in task.entries for task in tasks) else ""


_FORMATS = (
    _Format("a Conductor workflow", _conductor, f"{_AS_STEPS}, and its `routes` as `route` or `if`"),
    _Format("a Conductor workflow", _netflix_conductor, "Write its tasks as `steps`"),
    _Format("a Docker cagent file", _cagent, "Write `instruction` as `instructions`, and `sub_agents` as a team"),
    _Format("a Goose recipe", _goose, "Write its `prompt` as a step's `action`, and `extensions` as `mcp_servers`"),
    _Format("half of a CrewAI crew", _crewai_tasks, "Name the folder that holds its agents.yaml and tasks.yaml"),
    _Format("a Google ADK agent", _having("name", "instruction"), "Write it under `agents`, with `instructions`"),
    _Format("a Dify app", _having("app", "kind")),
    _Format("an n8n workflow", _having("nodes", "connections")),
    _Format("a Kestra flow", _having("namespace", "tasks"), "Write its tasks as `steps`"),
    _Format("a GitHub Actions workflow", _having("on", "jobs"), "Write its commands as `shell` steps"),
)
