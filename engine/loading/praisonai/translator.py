"""Rewrites PraisonAI's forms as Flowdeck's, before anything is built. No other package knows their keys."""

import re

from flowdeck.engine.flow.defaults import CLOCK_NAMES
from flowdeck.engine.flow.inputs import TYPE_NAMES
from flowdeck.engine.flow.kinds import KINDS
from flowdeck.engine.flow.problems import Findings, FlowError, problem_at
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.loading.dialect import Dialect, refuse_guard
from flowdeck.engine.loading.guards import guard_advice
from flowdeck.engine.loading.praisonai import keys, later_keys, shapes

_SINGLE_BRACES = re.compile(r"(?<![{$])\{(\w+)\}(?!\})")
_TOPIC = re.compile(r"\{\{\s*topic\b")
_INPUT = re.compile(r"\{\{\s*input\s*\}\}")
_NOT_VARIABLES = {*CLOCK_NAMES, "input", "self", "true", "false", "none", "True", "False", "None", "not"}
_PROMPTS = ("role", "goal", "backstory", "instructions", "description", "action", "expected_output")


class Translator:
    """Translates one file. Whatever is Flowdeck's own passes through unchanged."""

    def __init__(self, document: Entries, findings: Findings, dialect: Dialect | None = None) -> None:
        self._findings = findings
        self._warned: set[str] = set()
        # Names that may be written in single braces.
        self._names: set[str] = set()
        self._means_input_by_topic = False
        # The id of each agent, by the other names that a task may call it.
        self._ids: dict[str, str] = {}
        # By an agent's id, the tasks that a `context` means by it.
        self._work_of: dict[str, list[str]] = {}
        # The id of the agent in a file that has `agent` in place of `agents`.
        self._only_agent = ""
        if "agents" not in document and (only := document.get("agent")) and shapes.describes_an_agent(only):
            document["agents"] = document.pop("agent").holding([only])
            [self._only_agent] = self._by_id(document["agents"])
        self.dialect = dialect or shapes.dialect_of(document)
        self.recognised = self.dialect is not None
        # CrewAI's two files joined into one. Any `{name}` in them may be meant as a value.
        self._is_a_crew = dialect is None and shapes.is_a_crew(document)

    def document(self, entries: Entries) -> Entries:
        kind = entries.get("type")
        if kind and kind.text in ("job", "hybrid"):
            message = f"`type: {kind.text}` is PraisonAI's job language, which Flowdeck does not run."
            raise FlowError([problem_at(kind.head, f"{message} Write its commands as `shell` steps.")])
        self._lift_settings(entries)
        self._declare_inputs(entries)
        if self.recognised or "input" in entries or "steps" not in entries:
            self._names.add("topic")
        if self.recognised:
            self._names |= {name for key in ("variables", "inputs") if key in entries for name in entries[key].entries}
        self._gather_agents(entries)
        self._gather_graph(entries)
        if includes := entries.pop("includes", None):
            steps = entries["steps"].items if "steps" in entries else []
            if not steps and (tasks := entries.pop("tasks", None)):
                graph: Entries = {key: entries.pop(key) for key in ("process", "manager_llm") if key in entries}
                steps = [tasks.holding({"tasks": tasks, **graph})]
            steps += [item.holding({"include": _under("include", item)}) for item in includes.items]
            entries["steps"] = includes.holding(steps)
        self._choose_process(entries)
        self._drop(entries, later_keys.strays_in_flow(entries) if self.recognised else {})
        self._drop(entries, keys.IDLE_IN_FLOW | (keys.IDLE_IN_MARKED_FLOW if self.recognised else {}))
        return entries

    def finish(self, entries: Entries) -> None:
        """Settles `topic`, once the steps have shown whether they use it."""
        topic = entries.pop("topic", None)
        default = _settle_input(entries, topic)
        if topic and topic.text and default is topic and "{{" not in topic.text:
            entries.setdefault("name", topic)
        if shapes.declares(entries, "topic"):
            return
        value = self._topic_variable(entries, topic, default)
        written = entries.get("variables")
        # `variables` of another shape is left for the reader to report.
        if value and (written is None or written.is_null or isinstance(written.value, dict)):
            entries["variables"] = value.holding((written.entries if written else {}) | {"topic": value})

    def _topic_variable(self, entries: Entries, topic: YamlNode | None, default: YamlNode | None) -> YamlNode | None:
        """Returns the value that `{{topic}}` should have: the file's own `topic`, the run's input, or none."""
        if topic and topic.text and default is not topic and not self._means_input_by_topic:
            return topic
        # An input that reads the topic cannot also be its value.
        if default and _TOPIC.search(default.text):
            return None
        if default and (topic or any(map(_TOPIC.search, default.at.lines))):
            return default.holding("{{input}}")
        if self._means_input_by_topic:
            return next(iter(entries.values())).holding("{{input}}")
        return None

    def step(self, entries: Entries) -> Entries:
        if (route := entries.get("route")) and (self.recognised or shapes.routes_by_id(route)):
            self._drop(
                entries, dict.fromkeys(("agent", "action", "expected_output"), "Make it a step before the `route`.")
            )
        if "parallel" in entries:
            self._drop(entries, {"context": "Give `context` to the steps in each branch."})
        for kind in ("loop", "repeat"):
            if kind in entries and isinstance(entries[kind].value, dict):
                entries[kind] = entries[kind].holding(self._container(kind, entries[kind].entries, entries))
        if (approve := entries.get("approve")) and isinstance(approve.value, dict):
            options = _renamed(approve.entries, "description", "message")
            self._drop(options, keys.IDLE_IN_APPROVE)
            entries["approve"] = approve.holding(options)
            if self.recognised and "agent" in entries:
                entries = _renamed(entries, "approve", "confirm")
        if entries.keys() & {"agent", "team"} or not entries.keys() & KINDS:
            entries = _renamed(entries, "description", "action")
        may_be_media = self.recognised and "agent" in entries
        self._drop(entries, {"description": ""} | (keys.IDLE_IN_MEDIA_STEP if may_be_media else {}))
        return self._step_or_task(entries)

    def task(self, entries: Entries) -> Entries:
        if self._only_agent and entries:
            entries.setdefault("agent", next(iter(entries.values())).holding(self._only_agent))
            entries = _renamed(entries, "prompt", "action")
        return self._step_or_task(entries)

    def _step_or_task(self, entries: Entries) -> Entries:
        if self.recognised:
            self._drop(entries, later_keys.strays_in_step(entries))
            self._translate_output_keys(entries)
        if (skips := entries.pop("skip_on_failure", None)) and skips.switch:
            entries.setdefault("on_error", skips.holding("skip"))
        if not entries.keys() & {"shell", "function"}:
            entries = self._with_checks(entries)
        self._resolve_names(entries)
        self._drop(entries, keys.IDLE_IN_STEP)
        return self._with_placeholders(entries)

    def _translate_output_keys(self, entries: Entries) -> None:
        if "output_json" in entries and entries["output_json"].switch is not None:
            self._drop(entries, {"output_json": "Give it a JSON Schema."})
        if (points := entries.get("expected_output")) and shapes.is_list_of_texts(points):
            entries["expected_output"] = points.holding("\n".join(point.text for point in points.items))

    def _with_checks(self, entries: Entries) -> Entries:
        """Turns `human_input` into a review, and a guardrail in words into a judge."""
        if "human_input" in entries and entries["human_input"].switch:
            entries = _renamed(entries, "human_input", "review")
        for key in ("guardrail", "guardrails"):
            if key in entries and " " in entries[key].text:
                self._judge_by(entries.pop(key), entries)
        return entries

    def _resolve_names(self, entries: Entries) -> None:
        """Puts an agent's id for its role or name, and its tasks for an agent under `context`."""
        if (agent := entries.get("agent")) and agent.text in self._ids:
            entries["agent"] = agent.holding(self._ids[agent.text])
        if (context := entries.get("context")) and any(item.text in self._work_of for item in context.items):
            entries["context"] = context.holding([named for item in context.items for named in self._meant_by(item)])

    def _judge_by(self, rule: YamlNode, entries: Entries) -> None:
        """Makes a guardrail in words a judge. The agent is also told of it, which saves most fixes."""
        wanted = entries.get("expected_output")
        if rule.key == "guardrail" and not (wanted and wanted.entries):
            entries["expected_output"] = rule.holding(f"{wanted.text if wanted else ''}\n{rule.text}".strip())
        judge = rule.holding({"judge": self._with_placeholders({"action": rule})["action"]})
        entries["verify"] = rule.holding([*(entries["verify"].items if "verify" in entries else []), judge])

    def _meant_by(self, item: YamlNode) -> list[YamlNode]:
        return [item.holding(name) for name in self._work_of[item.text]] if item.text in self._work_of else [item]

    def _container(self, kind: str, inside: Entries, beside: Entries) -> Entries:
        if "step" in beside and not inside.keys() & {"step", "steps"}:
            inside["step"] = beside.pop("step")
        inside = _renamed(inside, "step", "steps")
        for key in ("include", "output_variable", "agent", "action"):
            if key in inside and key not in beside:
                beside[key] = inside.pop(key)
        if kind == "loop":
            self._drop(inside, dict.fromkeys(("until", "max_iterations"), "A `loop` takes every item; see `repeat`."))
        return inside

    def _lift_settings(self, entries: Entries) -> None:
        if llm := entries.pop("llm", None):
            self._lift(entries, "model", llm)
        for section in ("workflow", "config"):
            for key, node in (entries.pop(section).entries if section in entries else {}).items():
                if key in ("llm", "default_llm", "model"):
                    self._lift(entries, "model", node)
                elif section == "workflow" and key in keys.LIFTED:
                    self._lift(entries, key, node)
                elif key not in keys.SANDBOX and (advice := guard_advice(key, node)):
                    refuse_guard(self._findings, node, key, advice, self.dialect)
                else:
                    self._drop({key: node}, {key: ""})
        if (framework := entries.pop("framework", None)) and framework.text.lower() not in ("", "praisonai"):
            message = f"`framework` has no effect: Flowdeck runs this, not {framework.text}. Take it out."
            self._findings.warn(framework.head, message)

    def _lift(self, entries: Entries, key: str, node: YamlNode) -> None:
        """Puts a setting at the top, unless the file has it there already."""
        kept = entries.setdefault(key, node)
        if key not in ("name", "description") and kept.data() != node.data():
            message = f"`{node.key}` has no effect, since `{kept.key}` on line {kept.head.line} wins. Keep one."
            self._findings.warn(node.head, message)

    def _declare_inputs(self, entries: Entries) -> None:
        if (variables := entries.get("variables")) and variables.entries:
            # `name: "{{name}}"` is no default. It says that the caller gives the value.
            own = {
                name: node
                for name, node in variables.entries.items()
                if node.text.replace(" ", "") != f"{{{{{name}}}}}"
            }
            self._names |= variables.entries.keys() - own.keys()
            entries["variables"] = variables.holding(own)
        if self.recognised and (inputs := entries.get("inputs")) and inputs.entries:
            entries["inputs"] = inputs.holding({name: _as_input(node) for name, node in inputs.entries.items()})
        manifest = entries.pop("metadata").entries if "metadata" in entries else {}
        for key in ("name", "description"):
            if key in manifest and manifest[key].text:
                entries.setdefault(key, manifest[key])
        required = manifest["requires"].entries.get("variables") if "requires" in manifest else None
        if required and "inputs" not in entries:
            has_default = entries["variables"].entries if "variables" in entries else {}
            given = {"input", *has_default, *(["topic"] if entries.keys() & {"topic", "input"} else [])}
            names = [name for name in shapes.listed_names(required) if name not in given]
            entries["inputs"] = required.holding({name: required.holding({}) for name in names})

    def _gather_agents(self, entries: Entries) -> None:
        """Leaves one map of `agents`, and `tasks` for a file whose agents are all that it runs."""
        sections = [entries.pop(key) for key in ("roles", "agents") if key in entries]
        if not sections:
            return
        agents: Entries = {}
        tasks: Entries = {}
        own_work = entries.keys() & {"steps", "tasks", "teams"}
        runs_agents = not any(entries[key].items for key in own_work)
        for section in sections:
            if isinstance(section.value, str) and not section.is_null:
                entries["agents"] = section
                return
            self._add_agents(section, agents, tasks if runs_agents else None)
        self._ids = {alias: name for alias, name in self._ids.items() if alias and alias not in agents}
        entries["agents"] = sections[-1].holding(agents)
        # An empty `steps` is a fault of its own, which running the agents would hide.
        if tasks and (self.recognised or not own_work):
            entries.pop("steps", None)
            entries["tasks"] = _under("tasks", sections[-1].holding(tasks))
            self._note_owners(tasks)

    def _add_agents(self, section: YamlNode, agents: Entries, tasks: Entries | None) -> None:
        """`tasks` takes each agent's work. It is None where the file says elsewhere what to run."""
        for name, node in self._by_id(section).items():
            if name in agents:
                self._findings.warn(node.head, f"`{name}` is also under `roles`, and this one wins. Rename one.")
            written = node.entries
            if tasks is not None:
                self._add_tasks(name, node, written, tasks)
            elif section.key == "roles" and "role" in written:
                written.setdefault("name", written["role"])
            agents[name] = node.holding(self._agent(written)) if isinstance(node.value, dict) else node
            if self.recognised:
                self._ids |= {written[key].text: name for key in ("role", "name") if key in written}

    def _note_owners(self, tasks: Entries) -> None:
        for name, task in tasks.items():
            if (owner := task.entries["agent"].text) not in tasks:
                self._work_of.setdefault(owner, []).append(name)

    def _gather_graph(self, entries: Entries) -> None:
        steps = entries["steps"].items if "steps" in entries and "tasks" not in entries else []
        if self.recognised and any(step.entries.keys() & keys.EDGES for step in steps):
            entries["tasks"] = _under("tasks", entries.pop("steps"))
            entries.setdefault("process", entries["tasks"].holding("workflow"))

    def _by_id(self, section: YamlNode) -> Entries:
        if not isinstance(section.value, list):
            return section.entries
        agents: Entries = {}
        for number, agent in enumerate(section.value, 1):
            names = (agent.entries[key].text for key in ("id", "name", "role") if key in agent.entries)
            name = next(filter(None, names), f"agent_{number}")
            if name in agents:
                self._findings.error(agent.at, f"Two agents are named `{name}`. Rename one of them.")
            agents[name] = agent
        return agents

    def _add_tasks(self, name: str, agent: YamlNode, written: Entries, tasks: Entries) -> None:
        listed = written.pop("tasks", None)
        if listed and isinstance(listed.value, list):
            own = {}
            for number, task in enumerate(listed.value, 1):
                label = task.entries["name"].text if "name" in task.entries else ""
                label = label or (name if number == 1 else f"{name}_{number}")
                own[f"{label}_{number}" if label in own else label] = task
        elif listed and listed.text:
            own = {name: listed.holding({"description": listed})}
        else:
            own = listed.entries if listed else {}
        if not own:
            # Its instructions are its task. It is handed the input, or what the agent before it wrote.
            own = {name: agent.holding({key: written.pop(key) for key in keys.TASK_IN_AGENT if key in written})}
        for task_name, task in own.items():
            unique = task_name if task_name not in tasks else f"{name}_{task_name}"
            inside = {"description": task} if task.text else task.entries
            inside.pop("name", None)
            tasks[unique] = _under(unique, task.holding({"agent": agent.holding(name)} | inside))

    def _agent(self, entries: Entries) -> Entries:
        entries = _renamed(entries, "model", "llm")
        entries.pop("id", None)
        self._drop(entries, later_keys.strays_in_agent(entries) if self.recognised else {})
        if "llm" in entries and entries["llm"].value == "":
            del entries["llm"]
        elif "llm" in entries and (settings := entries["llm"].entries):
            self._drop(settings, keys.IDLE_IN_LLM)
            entries["llm"] = entries["llm"].holding(settings)
        tools = [tool for tool in entries["tools"].items if tool.entries or tool.text] if "tools" in entries else []
        if (kind := entries.pop("agent", None)) and kind.text not in ("", "Agent"):
            # Counted as a missing tool, so that a chat model never passes for it in a real run.
            message = f"`agent: {kind.text}` is a media agent, which Flowdeck does not have."
            self._findings.warn(kind.head, f"{message} Take the key out, and give the agent a tool for that work.")
            tools.append(kind)
        if written := entries.pop("tools", kind):
            entries["tools"] = written.holding(tools)
        self._drop(entries, keys.IDLE_IN_AGENT | dict.fromkeys(("model", *keys.TASK_IN_AGENT), ""))
        self._drop(entries, {"tasks": "Move them into the file's own `steps` or `tasks`."})
        return self._with_placeholders(entries)

    def _choose_process(self, entries: Entries) -> None:
        process = entries.get("process")
        if process and process.text == "workflow" and "tasks" not in entries:
            del entries["process"]
        elif process and self.recognised and process.text not in ("sequential", "workflow", "hierarchical"):
            self._drop(entries, {"process": "Take it out, or put steps under `parallel` to run them at once."})

    def _with_placeholders(self, entries: Entries) -> Entries:
        def doubled(match: re.Match[str]) -> str:
            self._means_input_by_topic |= match[1] == "topic" and "topic" in self._names
            if match[1] in self._names:
                return f"{{{match[0]}}}"
            # It stays as written unless it is given a value, and the launch warns of that.
            is_optional = self._is_a_crew and match[1].isidentifier() and match[1] not in _NOT_VARIABLES
            return f"{{{{ {match[1]} | default('{match[0]}') }}}}" if is_optional else match[0]

        for key, node in entries.items():
            if (key in _PROMPTS or (key == "output_file" and self._is_a_crew)) and "{" in node.text:
                entries[key] = node.holding(_SINGLE_BRACES.sub(doubled, node.text))
        return entries

    def _drop(self, entries: Entries, idle: dict[str, str]) -> None:
        """Takes out the keys that do nothing here, with one warning for each name. A guard is never dropped."""
        for key in [key for key in entries if key in idle or key in keys.SANDBOX]:
            node = entries.pop(key)
            if key in keys.SANDBOX and not (node.is_null or node.switch is False or node.text in ("local", "host")):
                message = f"`{key}` asks for a sandbox, and Flowdeck has none: tools would run on this machine."
                self._findings.error(node.head, f"{message} Take the key out only if that is safe.")
            elif key in keys.GUARDS and not node.is_null and (advice := guard_advice(key, node)):
                refuse_guard(self._findings, node, key, advice, self.dialect)
            elif key not in self._warned and not node.is_null:
                message = f"`{key}` has no effect here. {idle.get(key) or 'Take it out.'}"
                if self.dialect and not self._warned:
                    message += f" The file is {self.dialect}."
                self._warned.add(key)
                self._findings.warn(node.head, message)


def _renamed(entries: Entries, old: str, new: str) -> Entries:
    return entries if new in entries else {new if key == old else key: node for key, node in entries.items()}


def _under(key: str, node: YamlNode) -> YamlNode:
    return YamlNode(node.value, node.at, node.plain, key, node.head)


def _settle_input(entries: Entries, topic: YamlNode | None) -> YamlNode | None:
    """Makes the first of `input`, `task` and `topic` that has a value the default input, and returns it."""
    task = entries.pop("task", None)
    if "input" in entries and _INPUT.fullmatch(entries["input"].text):
        del entries["input"]
    if topic and _INPUT.search(topic.text):
        topic = None
    for node in (entries.get("input"), task, topic):
        if node and not node.is_null:
            entries["input"] = node
            return node
    return None


def _as_input(node: YamlNode) -> YamlNode:
    """CrewAI's `inputs` holds values, where Flowdeck's short form holds types."""
    return node.holding({"default": node}) if node.text and node.text not in TYPE_NAMES else node
