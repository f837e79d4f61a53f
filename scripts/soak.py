"""Kills and suspends real runners at random, and checks that each run still ends as it does when left alone.

`make soak`, or `python -m scripts.soak [KILLS]`.
"""

import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from flowdeck.engine import RunResult, get_run, load_flow, resume
from flowdeck.engine.journal import events as ev
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import Store, home, open_store
from flowdeck.engine.store.reading import load_view
from tests.support.generated import COMMAND_TIMEOUT, World, answer
from tests.support.model_server import ModelServer

# Runners are forked with their imports done, which makes the soak several times quicker.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["scripts.soak_preload"])
_LONGEST_LIFE_EVENTS = 12
_FLOW = """\
from tests.support.generated import FileWorld, generated_flow

flow = generated_flow({seed}, FileWorld(f"{{__file__}}.log", jitter={seed}, slowest=0.01))
"""


class Soak:
    def __init__(self, store: Store, server: ModelServer) -> None:
        self._store, self._server = store, server
        self._chance = random.Random(0)
        self.kills = self.suspensions = self.in_flight = 0

    def run(self, seed: int, *, killing: bool) -> RunResult:
        folder = Path(tempfile.mkdtemp(dir=home()))
        (folder / "flow.py").write_text(_FLOW.format(seed=seed))
        self._server.script(World(jitter=seed, slowest=0.01).reply_to)
        run_id = create_run(self._store, load_flow(folder / "flow.py"), Launch(folder=folder))
        while True:
            self._resume(run_id, killing)
            result = get_run(run_id)
            if result.status not in ("waiting", "interrupted", "running"):
                return result
            for review in result.reviews:
                self.in_flight += review.kind == "in_flight"
                answer(review)

    def repeated_effects(self, run_id: str) -> list[tuple[str, str]]:
        ends = (event for event in self._events(run_id) if isinstance(event, ev.EffectEnded))
        finished = Counter((end.address, end.name) for end in ends if end.error is None)
        return [effect for effect, times in finished.items() if times > 1]

    def repeated_commands(self, run_id: str) -> bool:
        """Says whether more commands took effect than finished or were cut off with no retry on their own."""
        view = load_view(self._store, run_id)
        tries = [tried for node in view.nodes.values() for tried in node.attempts if tried.name == "command"]
        sent = Path(view.created.folder, "sent")
        return sent.exists() and len(sent.read_text()) > sum(not tried.superseded for tried in tries)

    def _resume(self, run_id: str, killing: bool) -> None:
        position = max(position for position, _ in self._store.read(run_id, brief=True))
        # Counted in events, since a kill while the runner starts up would prove nothing.
        life = self._chance.randint(2, _LONGEST_LIFE_EVENTS)
        runner = _PROCESSES.Process(target=resume, args=(run_id,))
        runner.start()
        while killing and runner.is_alive() and life > 0:
            time.sleep(self._chance.random() * 0.005)
            new = dict(self._store.read(run_id, position))
            position, life = max(new, default=position), life - len(new)
            has_started = any(isinstance(event, ev.ProcessStarted) for event in new.values())
            if runner.pid and has_started:
                self._suspend(runner.pid)
                life = _LONGEST_LIFE_EVENTS
        if killing:
            runner.kill()
        runner.join()
        if runner.exitcode not in (0, -signal.SIGKILL):
            sys.exit(f"The runner of {run_id} exited with {runner.exitcode}.")
        new = dict(self._store.read(run_id, position - 1))
        self.kills += bool(runner.exitcode) and not isinstance(new[max(new)], ev.RunStopped)

    def _suspend(self, pid: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
            time.sleep(COMMAND_TIMEOUT + 0.1)
            os.kill(pid, signal.SIGCONT)
            self.suspensions += 1

    def _events(self, run_id: str) -> list[ev.Event]:
        return [event for _, event in self._store.read(run_id)]


def soak(wanted: int) -> None:
    with ModelServer() as server, closing(open_store()) as store:
        os.environ.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none")
        trial = Soak(store, server)
        for seed in count(1):
            calm, killed = trial.run(seed, killing=False), trial.run(seed, killing=True)
            if (killed.status, killed.output, killed.variables) != ("completed", calm.output, calm.variables):
                sys.exit(f"Flow {seed} ended differently.\nLeft alone: {calm}\nKilled: {killed}")
            if repeated := trial.repeated_effects(str(killed.id)):
                sys.exit(f"Flow {seed} repeated effects that had finished: {repeated}")
            if trial.repeated_commands(str(killed.id)):
                sys.exit(f"Flow {seed} ran a command again that had finished, and nobody was asked.")
            print(f"flow {seed}: the same result; {trial.kills} kills so far", flush=True)
            if trial.kills >= wanted:
                break
    with closing(sqlite3.connect(home() / "flowdeck.db")) as database:
        if (integrity := database.execute("PRAGMA integrity_check").fetchall()) != [("ok",)]:
            sys.exit(f"The store is damaged: {integrity}")
    print(
        f"{trial.kills} kills and {trial.suspensions} suspensions in {seed} flows, "
        f"{trial.in_flight} questions about cut-off effects, integrity check ok."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="flowdeck-soak-") as scratch:
        os.environ.pop("FLOWDECK_STORE", None)
        os.environ.update(FLOWDECK_HOME=scratch, PYTHONPATH=str(Path(__file__).parent.parent))
        soak(int(sys.argv[1]) if sys.argv[1:] else 200)
