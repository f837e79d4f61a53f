"""Tells, without changing anything, which of PraisonAI's forms a file or a value is written in."""

from collections.abc import Iterable

from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.loading.dialect import Dialect
from flowdeck.engine.loading.praisonai import keys


def dialect_of(document: Entries) -> Dialect | None:
    agents = document.get("agents")
    signs = [f"it has `{key}`" for key in document if key in keys.MARKS]
    if agents and isinstance(agents.value, list):
        signs.append("its `agents` are a list")
    for name, agent in agents.entries.items() if agents else ():
        signs += [f"the agent `{name}` has `{key}`" for key in agent.entries if key in ("tasks", *keys.IDLE_IN_AGENT)]
    return Dialect("PraisonAI", signs[0]) if signs else None


def is_a_crew(document: Entries) -> bool:
    if "steps" in document or not document.keys() >= {"agents", "tasks"}:
        return False
    agents, tasks = (document[key].entries.values() or document[key].items for key in ("agents", "tasks"))
    return all("role" in agent.entries for agent in agents) and all("description" in task.entries for task in tasks)


def declares(entries: Entries, name: str) -> bool:
    is_variable = "variables" in entries and name in entries["variables"].entries
    return is_variable or ("inputs" in entries and name in listed_names(entries["inputs"]))


def listed_names(node: YamlNode) -> Iterable[str]:
    names = (item.entries.get("name", item).text for item in node.items)
    return node.entries if isinstance(node.value, dict) else filter(None, names)


def describes_an_agent(node: YamlNode) -> bool:
    prompts = [node.entries[key] for key in node.entries.keys() & {"instructions", "role"}]
    return any(prompt.text or "file" in prompt.entries for prompt in prompts)


def is_list_of_texts(node: YamlNode) -> bool:
    return isinstance(node.value, list) and all(item.text for item in node.value)


def routes_by_id(route: YamlNode) -> bool:
    return all(target.text for targets in route.entries.values() for target in targets.items)
