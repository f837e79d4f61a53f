"""Nested flows made from a seed, with teams, pauses, failures, timeouts and turns of several tool calls.

Every output is a hash of all that its step saw, so any difference in a replay reaches the run's output.
"""

import asyncio
import random
import re
import time
import zlib
from pathlib import Path

from flowdeck.engine import (
    LLM,
    Agent,
    AgentFlow,
    Approve,
    Ask,
    Set,
    Step,
    Steps,
    Team,
    ToolUse,
    approve,
    include,
    loop,
    parallel,
    reject,
    repeat,
    route,
    when,
)
from flowdeck.engine.flow.steps import Shell
from tests.support.model_server import Answer, Refusal

# Names one effect with its request, in the world's log and in the effect's result.
MARK = re.compile(r"<\w+ [0-9a-f]{8}>")
_NO_RETRY = LLM(retries=0)
COMMAND_TIMEOUT = 1


def mark_of(name, *seen):
    return f"<{name} {zlib.crc32(repr(seen).encode()):08x}>"


class World:
    """What the effects act on. `jitter` seeds the delays that shuffle the order in which branches finish."""

    has_commands = False

    def __init__(self, log=(), jitter=None, slowest=0.004):
        self.log = list(log)
        self._random, self._slowest = random.Random(jitter), 0 if jitter is None else slowest

    def record(self, mark):
        self.log.append(mark)
        return mark

    def delay(self):
        return self._random.random() * self._slowest

    def reply_to(self, request):
        """A model that uses each of its tools once, and then answers."""
        name = re.search(r"I am (\w+)", request.system)[1]
        said = [(message["role"], message["content"]) for message in request.messages]
        mark = self.record(mark_of(name, said))
        if name.startswith("broken"):
            return Refusal(400, mark)
        calls = [] if request.tool_results else list(_calls(request.tools, mark))
        return Answer(mark, calls, delay=self.delay())


class FileWorld(World):
    """A world that outlives the process. Each of its commands adds a line to the file `sent`."""

    has_commands = True

    def __init__(self, name, **pace):
        self._path = Path(name)
        super().__init__(self._path.read_text().splitlines() if self._path.exists() else (), **pace)

    def record(self, mark):
        with self._path.open("a") as log:
            log.write(f"{mark}\n")
        return super().record(mark)


async def _hangs(context):
    await asyncio.Event().wait()


def _calls(tools, text):
    for name, tool in tools.items():
        if name == "delegate_task_to_member":
            members = tool["parameters"]["properties"]["member_id"]["enum"]
            yield from ((name, {"member_id": member, "task": text}) for member in members)
        else:
            yield name, {"task": text}


def generated_flow(seed, world):
    maker = _Maker(random.Random(seed), world)
    return AgentFlow(name=f"generated-{seed}", input="go", steps=[*maker.steps(3, least=2), maker.function()])


def answer(review):
    """A person who always gives the same answer to the same question."""
    choice = zlib.crc32(f"{review.address} {review.kind} {review.content}".encode()) % 3
    if review.kind == "in_flight":
        approve(review.id, values={"choice": "retry"})
    elif review.kind == "error":
        approve(review.id, **({"edit": "supplied"} if choice else {"values": {"choice": "skip"}}))
    elif review.kind == "choose":
        approve(review.id, values={"choice": review.choices[choice % 2 :]})
    elif review.kind == "ask":
        approve(review.id, values=dict.fromkeys(review.fields, choice))
    elif choice == 0 and review.on_reject != "cancel":
        reject(review.id, note="again")
    elif choice == 1 and review.kind == "review":
        approve(review.id, edit=f"edited {review.content}")
    else:
        approve(review.id)


class _Maker:
    def __init__(self, chance, world):
        self._chance, self._world = chance, world
        self._count = 0

    def name(self, kind):
        self._count += 1
        return f"{kind}{self._count}"

    def steps(self, depth, least=1):
        return [self.step(depth) for _ in range(self._chance.randint(least, 3))]

    def step(self, depth):
        leaves = [self.function, self.function, self.agent_step, self.team_step, self.failing, self.pause, self.set]
        leaves += [self.slow, *([self.command] if self._world.has_commands else [])]
        containers = [self.sequence, self.parallel, self.loop, self.repeat, self.branch, self.include, self.timed_out]
        if depth and self._chance.random() < 0.5:
            return self._chance.choice(containers)(depth - 1)
        return self._chance.choice(leaves)()

    def common(self):
        options = [{"review": {"on_reject": "retry", "max_retries": 1}}, {"confirm": {"on_reject": "skip"}}, {}, {}, {}]
        return {"name": self.name("step"), **self._chance.choice(options)}

    def guarded(self):
        """For a step that may fail."""
        return self.common() | {"on_error": self._chance.choice(["skip", "pause"])}

    def _mark(self, name, context):
        return mark_of(name, context.previous_result, sorted(context.variables.get(key, "") for key in ("a", "item")))

    def function(self):
        world, name = self._world, self.name("function")

        async def waits(context):
            await asyncio.sleep(world.delay())
            return world.record(self._mark(name, context) if not context.notes else mark_of(name, context.notes))

        def blocks(context):
            time.sleep(world.delay())
            return world.record(self._mark(name, context))

        async def fails_once(context):
            if (mark := self._mark(name, context)) not in world.log:
                raise RuntimeError(world.record(mark))
            return world.record(mark)

        executor = self._chance.choice([waits, blocks, fails_once])
        idempotent = self._chance.random() < 0.7
        return Step(executor=executor, idempotent=idempotent, max_retries=1, retry_delay=0, **self.common())

    def failing(self, **options):
        world, name = self._world, self.name("failing")

        async def fails(context):
            await asyncio.sleep(world.delay())
            raise RuntimeError(world.record(self._mark(name, context)))

        return Step(executor=fails, **(options or self.guarded()))

    def timed_out(self, depth):
        return Steps(steps=[self.step(0), _hangs], timeout=0.02, **self.common(), on_error="skip")

    def slow(self):
        """Times out on each try, or finishes while the whole runner stands still past its timeout."""
        world, name = self._world, self.name("slow")

        async def suspends(context):
            time.sleep(0.07)
            for _ in range(2):
                await asyncio.sleep(0)
            return world.record(self._mark(name, context))

        executor = self._chance.choice([_hangs, suspends])
        return Step(executor=executor, timeout=0.01, idempotent=False, max_retries=1, retry_delay=0, **self.guarded())

    def command(self):
        command = f"sleep 0.03; echo >> sent; echo {self.name('command')}"
        return Shell(command=command, timeout=COMMAND_TIMEOUT, max_retries=2, retry_delay=0, **self.common())

    def agent(self):
        world, name = self._world, self.name("broken" if self._chance.random() < 0.15 else "agent")

        async def tool(task: str) -> str:
            await asyncio.sleep(world.delay())
            return world.record(mark_of(f"tool_of_{name}", task))

        async def follower(task: str) -> str:
            """Its result tells whether the call before it in the turn had taken effect."""
            return world.record(mark_of(f"follower_of_{name}", task, mark_of(f"tool_of_{name}", task) in world.log))

        async def stuck(task: str) -> str:
            return await _hangs(task)

        tools = [ToolUse(function=each, confirm=self._chance.choice([None, True])) for each in (tool, follower)]
        tools.insert(1, ToolUse(function=stuck, timeout=0.01))
        tools = self._chance.choice([[], tools[:1], tools[::2], tools])
        return Agent(name=name, instructions=f"I am {name}", tools=tools, llm=_NO_RETRY)

    def agent_step(self):
        return Step(agent=self.agent(), action="Work", **self.guarded())

    def team(self, nested=True):
        name = self.name("team")
        members = [self.agent(), self.team(False) if nested and self._chance.random() < 0.3 else self.agent()]
        mode = self._chance.choice(["coordinate", "route", "broadcast"])
        return Team(name=name, mode=mode, members=members, instructions=f"I am {name}")

    def team_step(self):
        return Step(team=self.team(), action="Lead", **self.guarded())

    def pause(self):
        if self._chance.random() < 0.5:
            return Steps(steps=[Approve(on_reject="skip"), self.function()], **self.common())
        return Ask(fields={self.name("field"): "integer"})

    def set(self):
        return Set(values={"a": "{{previous_output}}!"})

    def sequence(self, depth):
        return Steps(steps=self.steps(depth), **self.common())

    def _fan_out(self):
        policy = self._chance.choice(["partial_ok", "fail_fast", "fail_all"])
        return {"on_failure": policy, "max_workers": self._chance.randint(1, 3), **self.common(), "on_error": "skip"}

    def parallel(self, depth):
        doomed = [self.failing(on_error="fail")] if self._chance.random() < 0.4 else []
        branches = self.steps(depth, least=2) + doomed
        return parallel(self._chance.sample(branches, len(branches)), **self._fan_out())

    def loop(self, depth):
        doomed = [when("{{item}} == y", [self.failing(on_error="fail")])] if self._chance.random() < 0.4 else []
        body = [self.function(), self.step(depth), *doomed]
        return loop(steps=body, over=["x", "y"], parallel=self._chance.random() < 0.7, **self._fan_out())

    def repeat(self, depth):
        return repeat([self.step(depth)], max_iterations=2, review_each=self._chance.random() < 0.3)

    def branch(self, depth):
        if self._chance.random() < 0.5:
            return when("{{previous_output}} contains 7", [self.step(depth)], [self.step(depth)])
        return route({"left": [self.step(depth)], "right": [self.step(depth)]}, choose="many")

    def include(self, depth):
        return include(workflow=AgentFlow(name=self.name("flow"), steps=self.steps(depth)))
