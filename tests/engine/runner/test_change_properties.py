"""Random edits with kills between them. `git apply` and `patch` judge the diffs."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck.engine import approve, changes, get_run, load_flow, reject
from flowdeck.engine.base.diffs import unified_diff
from flowdeck.engine.base.line_ends import plain
from tests.support import killed_runner
from tests.support.model_server import Answer
from tests.support.scripted import view_of

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "1")))
NAMES = ["a.py", "src/two words.txt", "src/é.md", 'q"uote.txt', "new/deep/b.py", "new/c.txt"]
LINES = ["", "pass", "-- a", "++ b", "@@ -1 +1 @@", "\\ x", "\tcafé\f", "a\u2028b"]
TURNS = 5
APPLIERS = [["git", "apply", "--whitespace=nowarn"], ["patch", "-p1", "--binary", "--silent", "--fuzz=0", "--force"]]
pytestmark = pytest.mark.skipif(not (shutil.which("git") and shutil.which("patch")), reason="needs git and patch")


def some_text(rng, most=25, ends=("\n",)):
    lines = [rng.choice([*LINES, *[f"line {rng.random():.6f}"] * 8]) for _ in range(rng.randint(0, most))]
    return "".join(line + rng.choice(ends) for line in lines) + rng.choice(["", "", "no line end"])


def some_file(rng):
    return (rng.choice(["", "\ufeff"]) + some_text(rng, ends=rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]]))).encode()


def content(path):
    return path.read_bytes() if path.exists() else None


def tree(folder):
    return {
        path.relative_to(folder): path.is_file() and (path.read_bytes(), path.stat().st_mode & 0o111)
        for path in folder.rglob("*")
    }


def apply(diff, folder, applier=APPLIERS[0]):
    if diff:
        # Inside another repository, git would take the paths from that one's top.
        alone = os.environ | {"GIT_CEILING_DIRECTORIES": str(folder.parent), "GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(applier, input=diff.encode(), cwd=folder, env=alone, capture_output=True)
        assert done.returncode == 0, (done, diff)


def some_call(rng, folder):
    name = rng.choice(NAMES)
    text = plain((content(folder / name) or b"").decode())
    if rng.random() < 0.15:
        return "read_file", {"path": name}
    if not text or rng.random() < 0.2:
        return "write_file", {"path": name, "content": some_text(rng)}
    start = rng.randrange(len(text))
    old = text[start : start + rng.randint(10, 80)]
    # An edit that keeps its old text would be made twice if a resume repeated it.
    return "edit_file", {"path": name, "old_text": old, "new_text": rng.choice(["", old]) + some_text(rng, 4)}


@pytest.fixture
def survive(model_server):
    """Has an action carried out, by processes that are killed at random until one is not."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, killed_runner.__file__], text=True, **pipes) as forker:

        def run(action, run_id, rng):
            for moment in (rng.randint(1, 12), rng.randint(1, 16), 0):
                print(action, run_id, moment, file=forker.stdin, flush=True)
                if (code := int(forker.stdout.readline())) != -signal.SIGKILL:
                    break
            assert code == 0

        yield run


@pytest.mark.parametrize("seed", SEEDS)
def test_exactly_the_approved_diffs_are_written_and_undo_restores_every_byte(seed, model_server, survive, monkeypatch):
    rng, work, expected, patched = random.Random(seed), *(Path(name).absolute() for name in ("w", "e", "p"))
    for name in NAMES[:4]:
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(some_file(rng))
        (work / name).chmod(rng.choice([0o644, 0o755]))
    Path("flow.yaml").write_text("agents: {coder: {tools: [read_file, write_file, edit_file]}}\nsteps: [agent: coder]")
    flow, original = load_flow("flow.yaml"), tree(work)
    shutil.copytree(work, expected)
    shutil.copytree(work, patched)

    def reply(request):
        turn = sum(message["role"] == "assistant" for message in request.messages)
        own = random.Random(f"{seed} {turn}")
        return Answer(calls=[some_call(own, work) for _ in range(own.randint(1, 2))]) if turn < TURNS else "done"

    model_server.script(reply)
    monkeypatch.chdir(work)
    run, when_shown = flow.run("go"), {}
    while run.status == "waiting":
        for review in run.reviews:
            assert review.kind == "confirm"
            when_shown.setdefault(review.id, content(expected / review.content["path"]))
        review = min(run.reviews, key=lambda review: list(view_of(run).nodes).index(review.address))
        file, choice = work / review.content["path"], rng.random()
        meddles, before = choice < 0.15 and file.exists(), content(file)
        if meddles:
            file.write_bytes(before + b"by a person")
        if choice > 0.9:
            reject(review.id, note="no")
        else:
            approve(review.id)
            if not meddles and when_shown[review.id] == before:
                apply(review.diff, expected)
        survive("resume", run.id, rng)
        run = get_run(run.id)
        if meddles:
            assert content(file) == before + b"by a person"
            when_shown |= {
                each.id: content(work / each.content["path"]) for each in run.reviews if each.id not in when_shown
            }
            file.write_bytes(before)
        assert tree(work) == tree(expected)

    assert run.status == "completed", run.error
    apply(changes(run.id).diff, patched)
    assert tree(patched) == tree(work) != original
    survive("undo", run.id, rng)
    assert tree(work) == original


@pytest.mark.parametrize("applier", APPLIERS, ids=["git", "patch"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_diff_turns_the_old_bytes_into_the_new(seed, applier, tmp_path):
    rng, diff, wanted = random.Random(seed), "", {}
    for number in range(30):
        lines = [some_file(rng) for _ in range(rng.choice([1, 3, 150]))]
        kept = [line if rng.random() < 0.8 else some_file(rng) for line in lines if rng.random() < 0.9]
        before, after = rng.choice([None, *[b"".join(lines)] * 5]), b"".join(kept)
        name = f"{number}/{rng.choice(NAMES)}"
        if before is not None:
            Path(name).parent.mkdir(parents=True)
            Path(name).write_bytes(before)
        # `patch` cannot tell the name of an empty new file if that has spaces.
        if after or before:
            diff += unified_diff(name, before, after)
            wanted[name] = after
    apply(diff, tmp_path, applier)
    assert {name: Path(name).read_bytes() for name in wanted} == wanted
