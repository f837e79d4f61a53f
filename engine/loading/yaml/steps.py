"""Finds each step's kind, checks its keys, and hands it to that kind's reader."""

from collections.abc import Callable
from typing import Any

from flowdeck.engine.base.limits import MAX_STEP_DEPTH
from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.kinds import KINDS
from flowdeck.engine.flow.steps import BaseStep, to_step
from flowdeck.engine.flow.steps.base import COMMON, Unreadable
from flowdeck.engine.flow.steps.kind import P, StepKind, Written
from flowdeck.engine.flow.steps.task_graph import TASK
from flowdeck.engine.flow.yaml_nodes import Entries, YamlNode
from flowdeck.engine.loading.praisonai.translator import Translator
from flowdeck.engine.loading.yaml.commas import advice_on_commas
from flowdeck.engine.loading.yaml.keys import STEP
from flowdeck.engine.loading.yaml.members import Roster
from flowdeck.engine.loading.yaml.parts import PartReader, advice_on

TOO_DEEP = f"Steps can nest {MAX_STEP_DEPTH} levels at most."
_BODY_KEYS = [key for kind in KINDS.values() if kind.keys.is_body for key in (kind.name, *kind.keys.beside)]


class StepReader:
    """The `Reader` that the step kinds are given."""

    def __init__(
        self,
        reader: PartReader,
        roster: Roster,
        translator: Translator,
        include: Callable[[YamlNode, int], AgentFlow | None],
        depth: int,
    ) -> None:
        self._reader, self.findings = reader, reader.findings
        self._roster, self._translator, self._load_included = roster, translator, include
        self._depth = depth

    def steps(self, node: YamlNode | None) -> list[BaseStep]:
        if node and self._depth > MAX_STEP_DEPTH:
            self.findings.error(node.head, TOO_DEEP)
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
            self.findings.error(node.at, f"A step is a map such as `agent: writer`, not {node.shape}.")
            return Unreadable()
        entries = self._translator.step(node.entries)
        found = self._kinds_in(entries)
        if len(found) != 1:
            return self._no_one_kind(node, entries, found)
        kind = KINDS[found[0]]
        read: BaseStep = kind.read(self, Written(kind, node, entries[kind.name], self._beside(kind, entries)))
        return read

    def _kinds_in(self, entries: Entries) -> list[str]:
        found = [key for key in entries if key in KINDS and not KINDS[key].keys.is_also_option]
        if "loop" in found and "parallel" in found and entries["parallel"].switch is not None:
            self.findings.error(entries.pop("parallel").head, "`parallel` is an option here. Indent it under `loop`.")
            found.remove("parallel")
        if any(KINDS[key].keys.takes_body for key in found):
            return [key for key in found if not KINDS[key].keys.is_body]
        if not found and "action" in entries:
            return ["action"]
        # Beside an unknown key, `review` is more likely the option of a misspelt kind.
        if not found and not entries.keys() - STEP:
            return [key for key in entries if key in KINDS][:1]
        return found

    def _beside(self, kind: StepKind[Any], entries: Entries) -> Entries:
        name, keys = kind.name, kind.keys
        allowed = [name, *keys.beside, *COMMON]
        if keys.takes_body:
            allowed += _BODY_KEYS
        misplaced = [key for key in entries if key not in allowed and (key in STEP or key in keys.inside)]
        for key in misplaced:
            hint = f"Indent it under `{name}`." if key in keys.inside else "Take it out."
            hint += advice_on_commas(entries[key]) or advice_on_commas(entries[name])
            self.findings.error(entries.pop(key).head, f"`{key}` does not go beside `{name}`. {hint}")
        # Beside a lone `action`, an unknown key may be a misspelt kind.
        if name == "action":
            allowed += KINDS
        known = self._reader.known(entries, dict.fromkeys(allowed), "in a step")
        del known[name]
        return known

    def _no_one_kind(self, node: YamlNode, entries: Entries, kinds: list[str]) -> BaseStep:
        unknown = [key for key in entries if key not in STEP]
        if kinds:
            message = f"A step is of one kind, and this one has `{kinds[0]}` and `{kinds[1]}`. Make them two steps."
            self.findings.error(entries[kinds[1]].head, message + advice_on_commas(entries[kinds[1]]))
        elif unknown:
            hint = advice_on(unknown[0], KINDS) or self.findings.suggest(unknown[0], KINDS, "kinds")
            if node.key and entries[unknown[0]].entries.keys() & KINDS:
                hint = f"Steps are a list: start each with a dash, as in `- name: {unknown[0]}`."
            self.findings.error(entries[unknown[0]].head, f"Unknown step kind `{unknown[0]}`. {hint}")
        else:
            self.findings.error(node.at, f"This step does nothing. Give it one of: {', '.join(KINDS)}.")
        name, variable = (entries[key].text if key in entries else "" for key in ("name", "output_variable"))
        return Unreadable(name=name, output_variable=variable)

    def build(self, model: type[P], node: YamlNode, entries: Entries, /, **ready: Any) -> P:
        return self._reader.build(model, node, entries, **ready)

    def entries(self, node: YamlNode) -> Entries:
        return self._reader.entries(node)

    def text(self, node: YamlNode) -> str:
        return self._reader.text(node)

    def inside(self, written: Written) -> Entries:
        return self._reader.known(self.entries(written.value), written.kind.keys.inside, f"in `{written.key}`")

    def task_entries(self, node: YamlNode) -> Entries:
        return self._reader.known(self._translator.task(self._reader.entries(node, "A task")), TASK, "in a task")

    def agent(self, node: YamlNode) -> Agent:
        return self._roster.agent(node)

    def worker(self, entries: Entries) -> dict[str, Agent | Team]:
        return self._roster.worker(entries)

    def flow(self, node: YamlNode) -> AgentFlow | None:
        return self._load_included(node, self._depth) if self.text(node) else None

    def body(self, written: Written, inside: Entries, each: list[str]) -> list[BaseStep]:
        own = (*COMMON, *written.kind.keys.beside)
        body = {key: written.beside.pop(key) for key in list(written.beside) if key not in own or key in each}
        work = [node for key, node in body.items() if key not in each]
        if "steps" in inside and work:
            message = f"This `{written.key}` has its `steps` already. Move `{work[0].key}` into one."
            self.findings.error(work[0].head, message)
            return self.steps(inside["steps"])
        if "steps" in inside:
            body["steps"] = inside["steps"]
        elif not work:
            message = f"This `{written.key}` has nothing to run. Give it `steps` or an `agent`."
            self.findings.error(written.value.head, message)
            return [Unreadable()]
        if list(body) == ["steps"]:
            inside["steps"] = body["steps"]
            return self.steps(body["steps"])
        return self.steps(written.node.holding(body))
