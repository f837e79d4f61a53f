"""Reads steps and task graphs."""

from collections.abc import Callable
from typing import Any

from flowdeck.engine.base.limits import MAX_STEP_DEPTH
from flowdeck.engine.flow.flow import AgentFlow, AgentTeam, Include, Task
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.steps import BaseStep, If, Loop, Repeat, Route, Set, Shell, Step, Stop, to_step
from flowdeck.engine.language.placeholders import parse_template
from flowdeck.engine.loading.praisonai.translator import Translator
from flowdeck.engine.loading.yaml.keys import BODIES, COMMON, GATE, KINDS, STEP, TASK
from flowdeck.engine.loading.yaml.members import Roster
from flowdeck.engine.loading.yaml.nodes import Entries, YamlNode
from flowdeck.engine.loading.yaml.parts import PartReader, advice_on

YAML_MAX_ITERATIONS = 5
TOO_DEEP = f"Steps can nest {MAX_STEP_DEPTH} levels at most."
_MAY_READ_THE_ITEM: tuple[str, ...] = ("condition", "output_file", "confirm", "review")
_STATUSES = ("completed", "failed", "cancelled")


class StepReader:
    """Each kind has a method, which is given the step, the value under the kind's key, and the keys beside that."""

    def __init__(
        self,
        reader: PartReader,
        roster: Roster,
        translator: Translator,
        include: Callable[[YamlNode, int], AgentFlow | None],
        depth: int,
    ) -> None:
        self._reader, self._findings = reader, reader.findings
        self._roster, self._translator, self._load_included = roster, translator, include
        self._depth = depth

    def steps(self, node: YamlNode | None) -> list[BaseStep]:
        if node and self._depth > MAX_STEP_DEPTH:
            self._findings.error(node.head, TOO_DEEP)
            return [Unreadable()]
        self._depth += 1
        steps = [self._step(item) for item in (node.items if node else [])]
        self._depth -= 1
        return steps

    def _step(self, node: YamlNode) -> BaseStep:
        if node.text:
            step: BaseStep = to_step(self._roster.member(node, "agent or team"))
            return step
        if not isinstance(node.value, dict):
            self._findings.error(node.at, f"A step is a map such as `agent: writer`, not {node.shape}.")
            return Unreadable()
        entries = self._translator.step(node.entries)
        kinds = [key for key in entries if key in KINDS and key not in ("action", "review")]
        if "loop" in kinds and "parallel" in kinds and entries["parallel"].switch is not None:
            self._findings.error(entries.pop("parallel").head, "`parallel` is an option here. Indent it under `loop`.")
            kinds.remove("parallel")
        if "loop" in kinds or "repeat" in kinds:
            kinds = [kind for kind in kinds if kind not in BODIES]
        if not kinds and "action" in entries:
            kinds = ["action"]
        elif not kinds and "review" in entries and not entries.keys() - STEP:
            kinds = ["review"]
        if len(kinds) != 1:
            return self._no_one_kind(node, entries, kinds)
        kind = kinds[0]
        beside = self._beside(kind, entries)
        read: Callable[[YamlNode, YamlNode, Entries], BaseStep] = getattr(self, f"_read_{KINDS[kind].model.kind}")
        return read(node, entries[kind], beside)

    def _beside(self, kind: str, entries: Entries) -> Entries:
        allowed = [kind, *KINDS[kind].beside, *COMMON]
        if kind in ("loop", "repeat"):
            allowed += [key for body in BODIES for key in (body, *KINDS[body].beside)]
        for key in [key for key in entries if key not in allowed and (key in STEP or key in KINDS[kind].inside)]:
            hint = f"Indent it under `{kind}`." if key in KINDS[kind].inside else "Take it out."
            self._findings.error(entries.pop(key).head, f"`{key}` does not go beside `{kind}`. {hint}")
        known = self._reader.known(
            entries, dict.fromkeys([*allowed, *(KINDS if kind == "action" else ())]), "in a step"
        )
        return {key: node for key, node in known.items() if key != kind or KINDS[kind].model is Step}

    def _no_one_kind(self, node: YamlNode, entries: Entries, kinds: list[str]) -> BaseStep:
        unknown = [key for key in entries if key not in STEP]
        if kinds:
            message = f"A step is of one kind, and this one has `{kinds[0]}` and `{kinds[1]}`. Make them two steps."
            self._findings.error(entries[kinds[1]].head, message)
        elif unknown:
            hint = advice_on(unknown[0], KINDS) or self._findings.suggest(unknown[0], KINDS, "kinds")
            if node.key and entries[unknown[0]].entries.keys() & KINDS:
                hint = f"Steps are a list: start each with a dash, as in `- name: {unknown[0]}`."
            self._findings.error(entries[unknown[0]].head, f"Unknown step kind `{unknown[0]}`. {hint}")
        else:
            self._findings.error(node.at, f"This step does nothing. Give it one of: {', '.join(KINDS)}.")
        name, variable = (entries[key].text if key in entries else "" for key in ("name", "output_variable"))
        return Unreadable(name=name, output_variable=variable)

    def _inside(self, kind: str, value: YamlNode) -> Entries:
        return self._reader.known(self._reader.entries(value), KINDS[kind].inside, f"in `{kind}`")

    def _read_step(self, node: YamlNode, _: YamlNode, entries: Entries) -> BaseStep:
        worker = self._roster.worker(entries)
        return self._reader.build(Step, node, _as_fields(entries), **worker)

    def _read_shell(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        return self._reader.build(Shell, node, entries | {"command": value})

    def _read_set(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        return self._reader.build(Set, node, entries | {"values": value})

    def _read_stop(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        if value.switch is False:
            self._findings.error(
                value.at, "`stop: false` would still stop. Take the step out, or give it a `condition`."
            )
        if value.text and value.switch is None:
            entries["status" if value.text in _STATUSES else "message"] = value
        return self._reader.build(Stop, node, entries | ({} if value.text else self._inside("stop", value)))

    def _read_steps(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        return self._reader.build(KINDS[value.key].model, node, entries | {"steps": value}, steps=self.steps(value))

    _read_parallel = _read_steps

    def _read_route(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        ready: dict[str, Any] = {"routes": {key: self.steps(to) for key, to in self._reader.entries(value).items()}}
        for key, branch in value.entries.items():
            if key.lower() in ("default", "else", "otherwise") and "default" not in value.entries:
                self._findings.warn(branch.head, f"`{key}` is a word to look for. The fallback is `default`.")
        if "decide" in entries:
            ready["decide"] = self._roster.agent(entries["decide"])
        return self._reader.build(Route, node, entries | {"routes": value}, **ready)

    def _read_if(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        if condition := entries.pop("condition", None):
            self._findings.error(condition.head, "`condition` does not go beside `if`. Indent it under `if`.")
        inside = {"condition": value} if value.text else self._inside("if", value)
        if value.text or not inside.keys() & {"then", "else"}:
            self._findings.error(value.head, "Under `if` go `condition`, `then` and perhaps `else`.")
        branches = {f"{key}_steps": self.steps(inside.pop(key, None)) for key in ("then", "else")}
        return self._reader.build(
            If, node, entries | ({"condition": condition} if condition else {}) | inside, **branches
        )

    def _read_loop(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        inside = self._inside("loop", value)
        own = {inside["var_name"].text if "var_name" in inside else "item", "loop_index"}
        # A key that reads the item can only be meant for each item.
        each = [key for key in _MAY_READ_THE_ITEM if key in entries and own & _names_in(entries[key])]
        body = self._body(node, value, inside, entries, each)
        return self._reader.build(Loop, node, entries | inside, steps=body)

    def _read_repeat(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        inside = self._inside("repeat", value)
        inside.setdefault("max_iterations", value.holding(str(YAML_MAX_ITERATIONS)))
        body = self._body(node, value, inside, entries, [])
        return self._reader.build(Repeat, node, entries | inside, steps=body)

    def _body(
        self, node: YamlNode, value: YamlNode, inside: Entries, entries: Entries, each: list[str]
    ) -> list[BaseStep]:
        """Takes the keys of the body out of `entries`."""
        own = (*COMMON, *KINDS[value.key].beside)
        beside = {key: entries.pop(key) for key in list(entries) if key not in own or key in each}
        if "steps" in inside and beside.keys() - each:
            first = next(written for key, written in beside.items() if key not in each)
            self._findings.error(
                first.head, f"This `{value.key}` has its `steps` already. Move `{first.key}` into one."
            )
        elif "steps" in inside:
            beside["steps"] = inside["steps"]
        elif not beside.keys() - each:
            self._findings.error(value.head, f"This `{value.key}` has nothing to run. Give it `steps` or an `agent`.")
            return [Unreadable()]
        if list(beside) == ["steps"]:
            inside["steps"] = beside["steps"]
            return self.steps(beside["steps"])
        return self.steps(inside.get("steps") if "steps" not in beside and "steps" in inside else node.holding(beside))

    def _read_include(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        if isinstance(value.value, dict):
            entries |= self._inside("include", value)
            if "recipe" not in entries:
                self._findings.error(value.head, "`recipe` is missing: name the file or folder to include.")
        written = entries.pop("recipe", None) if isinstance(value.value, dict) else value
        flow = self._load_included(written, self._depth) if written and self._reader.text(written) else None
        return self._reader.build(Include, node, entries, workflow=flow or AgentFlow(steps=[Unreadable()]))

    def _read_review(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        kind = value.key
        if value.switch is False:
            self._findings.error(value.at, f"`{kind}: false` is not a step. Take it out, or give it a `when`.")
        inside = self._inside(kind, value) if not value.text else {} if value.switch is not None else {"message": value}
        # Waiting is all that such a step does, so these can only be meant for the wait.
        options = {key: entries.pop(key) for key in GATE if key in entries} | inside
        entries |= {"fields": options.pop("fields")} if "fields" in options else {}
        return self._reader.build(KINDS[kind].model, node, entries, gate=self._reader.build(Gate, value, options))

    _read_approve = _read_ask = _read_review

    def _read_tasks(self, node: YamlNode, value: YamlNode, entries: Entries) -> BaseStep:
        if isinstance(value.value, list):
            named = [(f"task_{number}", task) for number, task in enumerate(value.value, 1)]
        else:
            named = list(self._reader.entries(value).items())
        tasks = [self._task(name, task) for name, task in named]
        agents = [self._roster.agent(agent) for agent in entries["agents"].items] if "agents" in entries else []
        return self._reader.build(AgentTeam, node, entries | {"tasks": value}, tasks=tasks, agents=agents)

    def _task(self, name: str, node: YamlNode) -> Task:
        entries = self._reader.known(self._translator.task(self._reader.entries(node, "A task")), TASK, "in a task")
        # In a map the key is the name, since that is what other tasks point to.
        if "name" in entries and node.key and entries["name"].text != name:
            self._findings.warn(entries["name"].head, f"`name` has no effect: this task goes by its key, `{name}`.")
        if node.key or "name" not in entries:
            entries["name"] = node.holding(name)
        if description := entries.pop("description", None):
            entries.setdefault("action", description)
        ready: dict[str, Any] = dict(self._roster.worker(entries))
        if "condition" in entries and isinstance(entries["condition"].value, dict):
            entries["routing"] = entries.pop("condition")
        if "routing" in entries:
            routes = self._reader.entries(entries["routing"])
            ready["routing"] = {label: [self._reader.text(item) for item in to.items] for label, to in routes.items()}
        return self._reader.build(Task, node, _as_fields(entries), **ready)


class Unreadable(BaseStep):
    """Holds the place of a step whose fault is reported. It may have set anything, so later names are not doubted."""

    kind = "unreadable"


def _as_fields(entries: Entries) -> Entries:
    return {"executor" if key == "function" else key: node for key, node in entries.items()}


def _names_in(node: YamlNode) -> frozenset[str]:
    return parse_template(node.text).names().union(*map(_names_in, node.entries.values()))
