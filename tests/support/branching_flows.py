"""Flows made from a seed in which a changed result may also change what runs: branches, items, rounds and pauses."""

import json
import random
import zlib
from pathlib import Path

import yaml

from tests.support import changing_flows
from tests.support.model_server import Answer, delegate
from tests.support.yaml_flows import write

_AGENTS = {
    "picker": {"instructions": "Pick."},
    "lister": {"instructions": "List."},
    "keeper": {"instructions": "Keep v1.", "history": True},
    "left": {"instructions": "Left v1."},
    "right": {"instructions": "Right v1."},
    "careful": {"instructions": "Edit.", "tools": ["write_file", "run_command", "read_file"]},
}
_PART = """\
    steps:
      - {name: inner, action: "Inner v1 {{input}}"}
      - {name: apart, action: Apart v1, context: []}
    """
_TONING = """\
    from flowdeck.engine import StepResult

    def tone(context):
        return StepResult(variables={"tone": str(context.previous_result)})
    """


def reply_to(request):
    """Which word it picks, how long its list is and whom it delegates to depend on all that it was told."""
    told = [request.body["model"], *(message["content"] for message in request.messages)]
    number = zlib.crc32(repr(told).encode())
    if "delegate_task_to_member" in request.tools and not request.tool_results:
        return delegate(**dict.fromkeys([["left"], ["right"], ["left", "right"]][number % 3], f"Task {number % 2}"))
    if request.system == "Decide.":
        return Answer(json.dumps({"decision": ["yes", "no"][number % 2]}))
    if request.system == "Pick.":
        return Answer(["yes", "no"][number % 2])
    if request.system == "List.":
        return Answer(json.dumps(["x", "y", "z"][number % 2 : 2 + number // 2 % 2]))
    return changing_flows.reply_to(request)


class BranchingFlow(changing_flows.ChangingFlow):
    """Puts such steps among those of a `ChangingFlow`."""

    def __init__(self, seed):
        super().__init__(seed)
        self._chance = random.Random(f"branching {seed}")
        self._flow = yaml.safe_load(Path("flow.yaml").read_text())
        self._flow["agents"] |= _AGENTS
        self._flow |= {"teams": {"desk": {"members": ["left", "right"]}}, "variables": {"tone": "plain"}}
        steps = self._flow["steps"] = self._flow["steps"][: self._chance.randint(0, 5)]
        for number in range(self._chance.randint(2, 4)):
            place = self._chance.randint(0, len(steps))
            steps.insert(place, {"name": f"b{number}", "steps": self._any(f"b{number}", depth=0)})
        write("part.yaml", _PART)
        write("toning.py", _TONING)
        self._save()

    def changes(self):
        """Changes a file or nothing, and gives the rerun's arguments."""
        chance, steps = self._chance, self._flow["steps"]
        match chance.choice(["file"] * 4 + ["prompt"] * 5 + ["step", "variable", "from", "model"]):
            case "file":
                self.change()
            case "prompt":
                name = chance.choice(["flow.yaml"] * 5 + ["part.yaml"])
                pieces = Path(name).read_text().split("v1")
                # An early change has the most to follow it.
                place = min(chance.randrange(1, len(pieces)) for _ in range(2))
                write(name, "v1".join(pieces[:place]) + "v2" + "v1".join(pieces[place:]))
            case "step":
                steps.insert(chance.randint(0, len(steps)), {"name": "new", "steps": self._any("new", depth=1)})
                self._save()
            case "variable":
                return {"variables": {"tone": "warm"}}
            case "from":
                return {"from_step": chance.choice(steps)["name"]}
            case "model":
                return {"model": "openai/gpt-4o"}
        return {}

    def _save(self):
        # With the steps first, so that the early ones are the likeliest to be changed.
        write("flow.yaml", yaml.safe_dump({"steps": self._flow["steps"]} | self._flow, sort_keys=False, width=1000))

    def _any(self, name, depth):
        plain = [self._alone, self._alone, self._remembering, self._team, self._paused, self._checked, self._setting]
        nested = [self._route, self._if, self._listed, self._repeat, self._parallel, self._include, self._stopping]
        nested += [self._graph, self._rows]
        return self._chance.choice([*plain, self._function] + (nested * 2 if depth < 2 else []))(name, depth + 1)

    def _pick(self, name):
        return {"name": f"{name}p", "agent": "picker", "action": f"{name} v1"}

    def _alone(self, name, depth):
        step = {"name": f"{name}a", "action": self._chance.choice([f"{name} v1", f"{name} v1 {{{{tone}}}}"])}
        return [step | self._chance.choice([{}, {"context": []}])]

    def _remembering(self, name, depth):
        return [{"agent": "keeper", "action": f"{name} v1", "context": []} for _ in range(2)]

    def _team(self, name, depth):
        return [{"team": "desk", "action": f"{name} v1"}]

    def _paused(self, name, depth):
        [step] = self._alone(name, depth)
        return self._chance.choice(
            [
                [step | {"review": True}],
                [step, {"review": True}],
                [step, {"approve": True}, {"shell": f"echo {name} v1"}],
                [{"shell": f"echo {name} v1", "confirm": True}],
                [{"ask": {"message": f"{name} v1", "fields": {"tone": {"default": "asked"}}}}, step],
                [{"agent": "careful", "action": f"Change out/{name}.txt v1"}],
            ]
        )

    def _checked(self, name, depth):
        return [self._alone(name, depth)[0] | {"verify": [{"shell": "true"}]}]

    def _setting(self, name, depth):
        return [*self._alone(name, depth), {"set": {"tone": self._chance.choice(["{{previous_output}}", "v1"])}}]

    def _route(self, name, depth):
        route = {"route": {key: self._any(name + key[0], depth) for key in ("yes", "no")}}
        return [self._pick(name), route | self._chance.choice([{}, {"decide": {"instructions": "Decide."}}])]

    def _if(self, name, depth):
        condition = f"{{{{{name}p_output}}}} == 'yes'"
        steps = self._any(f"{name}t", depth)
        forms = [{"if": {"condition": condition, "then": steps}}, {"condition": condition, "steps": steps}]
        return [self._pick(name), self._chance.choice(forms)]

    def _listed(self, name, depth):
        loop = {"over": "{{previous_output}}", "parallel": self._chance.random() < 0.5}
        return [{"agent": "lister", "action": f"{name} v1"}, {"loop": loop, "steps": [{"action": "{{item}} v1"}]}]

    def _repeat(self, name, depth):
        steps = [*self._alone(name, depth), self._pick(name)]
        return [{"repeat": {"until": "yes", "max_iterations": 3}, "steps": steps}]

    def _parallel(self, name, depth):
        return [{"parallel": [*self._alone(f"{name}l", depth), *self._setting(f"{name}r", depth)]}]

    def _graph(self, name, depth):
        pick = {"agent": "picker", "description": f"{name} v1", "when": "{{previous_output}} == 'yes'"}
        tasks = {
            "pick": pick | {"then_task": "one", "else_task": "two"},
            "one": {"agent": "left", "description": f"{name} one v1", "context": [], "next_tasks": ["two"]},
            "two": {"agent": "right", "description": f"{name} two v1", "context": []},
        }
        return [{"tasks": tasks, "process": "workflow"}]

    def _rows(self, name, depth):
        step = {"action": f"{name} {{{{item}}}} v1", "context": [], "review": self._chance.random() < 0.5}
        return [{"loop": {"from_file": "items.txt", "parallel": self._chance.random() < 0.5}, "steps": [step]}]

    def _function(self, name, depth):
        return [{"function": "toning.py:tone"}, *self._alone(name, depth)]

    def _include(self, name, depth):
        return [{"include": "part.yaml"}]

    def _stopping(self, name, depth):
        return [self._pick(name), {"stop": True, "condition": "{{previous_output}} == 'yes'"}]
