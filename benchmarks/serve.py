"""Fifty clients read and answer 1,000 open reviews through `flowdeck serve`, for 30 seconds."""

import asyncio
import json
import random
import re
import statistics
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from benchmarks.processes import FLOWDECK, Sandbox, sandbox, verdict
from flowdeck.engine.api.client import Client
from flowdeck.engine.store.sqlite import SqliteStore

_RUNS, _ITEMS, _CLIENTS, _SECONDS = 4, 250, 50, 30
_WAITING = 3


@dataclass
class Load:
    # The ids of each review and its run. One in ten is listed twice, so that two clients race for it.
    unanswered: list[tuple[str, str]]
    # By review: the edit of each answer that got a 200.
    taken: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: list[str] = field(default_factory=list)

    async def ask(self, session: aiohttp.ClientSession, kind: str, path: str, body: Any = None) -> int:
        started = time.perf_counter()
        try:
            async with session.request("POST" if body else "GET", path, json=body, allow_redirects=False) as response:
                await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            self.errors.append(f"{path}: {error!r}")
            return 0
        self.seconds[kind].append(time.perf_counter() - started)
        if response.status not in ((200, 409) if body else (200,)):
            self.errors.append(f"{path}: {response.status}")
        return response.status

    async def work(self, url: str, name: str, token: str, seed: int) -> None:
        """Reads something, then answers a review while any is left, with no pause between."""
        chance, end, ids = random.Random(seed), time.monotonic() + _SECONDS, list(self.unanswered)
        headers, cookies = {"Authorization": f"Bearer {token}"}, aiohttp.CookieJar(unsafe=True)
        async with aiohttp.ClientSession(url, headers=headers, cookie_jar=cookies) as session:
            (await session.post("/sign-in", data={"token": token})).release()
            while time.monotonic() < end:
                review, run = chance.choice(ids)
                paths = ["/api/reviews", f"/api/runs/{run}", "/", f"/?run={run}", f"/reviews/{review}", f"/runs/{run}"]
                await self.ask(session, "read", chance.choice(paths))
                if self.unanswered:
                    review, _ = self.unanswered.pop()
                    edit = f"{review} by {name}"
                    if await self.ask(session, "answer", f"/api/reviews/{review}/approve", {"edit": edit}) == 200:
                        self.taken[review].append(edit)


def serve() -> None:
    with sandbox() as box, Client(SqliteStore(box.folder / "home")) as client:
        reviews = _open_reviews(box)
        load = Load([each for place, review in enumerate(reviews) for each in [review] * (1 if place % 10 else 2)])
        tokens = {name: client.tokens.issue(name) for name in (f"person-{number}" for number in range(_CLIENTS))}
        _put_under_load(box, load, tokens)
        # This waits for each run's runner, and never starts one.
        for run in {run for _, run in reviews}:
            box.output(FLOWDECK, "watch", run, "--json", codes=(0, _WAITING))
        views = [client.history.view(run) for run in {run for _, run in reviews}]
    outputs = {node.ended.output for view in views for node in view.root.walk() if node.kind == "item" and node.ended}
    lost = sum(len(edits) != 1 or edits[0] not in outputs for edits in load.taken.values())
    requests = sum(map(len, load.seconds.values()))
    print(f"Serving {len(reviews):,} reviews to {_CLIENTS} clients for {_SECONDS} s: {requests:,} requests")
    for kind, seconds in load.seconds.items():
        median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
        print(f"  {len(seconds):,} {kind}s: median {median * 1000:.0f} ms, 95% within {slow * 1000:.0f} ms")
    print(f"  {len(load.taken):,} answers taken, {lost} lost, {len(load.errors)} errors", *load.errors[:3], end=" ")
    print(verdict(bool(load.taken) and not lost and not load.errors, "no error and no lost answer"))


def _open_reviews(box: Sandbox) -> list[tuple[str, str]]:
    body = [{"set": {"previous_output": "Reply to {{item}}. " + "Some words. " * 40}, "review": True}]
    flow = {"steps": [{"loop": {"over": list(range(_ITEMS)), "parallel": True}, "steps": body}]}
    (box.folder / "flow.yaml").write_text(json.dumps(flow))
    runs = [json.loads(box.output(FLOWDECK, "run", "flow.yaml", "--json", codes=(_WAITING,))) for _ in range(_RUNS)]
    reviews = [(review["id"], run["id"]) for run in runs for review in run["reviews"]]
    random.Random(0).shuffle(reviews)
    return reviews


def _put_under_load(box: Sandbox, load: Load, tokens: dict[str, str]) -> None:
    async def clients(url: str) -> None:
        await asyncio.gather(*(load.work(url, name, tokens[name], seed) for seed, name in enumerate(tokens)))

    log, command = box.folder / "serve.log", [FLOWDECK, "serve", "--port", "0"]
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, cwd=box.folder, env=box.environment, stderr=stderr) as server,
    ):
        try:
            while not (url := re.search(r"(http://\S+) ", log.read_text())):
                if server.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.05)
            asyncio.run(clients(url[1]))
        finally:
            server.terminate()
