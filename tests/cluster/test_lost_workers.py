"""Workers that die, freeze or leave, and a database that goes away, in the middle of a loop."""

import os
import signal
from collections import Counter
from pathlib import Path

from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.reading import load_view
from tests.support.servers import wait_until

WIDTH = 8
LOOP = f"""
    variables: {{count: 0, hold_from: 0}}
    steps:
      - {{name: numbers, function: "steps.py:numbers"}}
      - name: all
        loop: {{over: numbers_output, parallel: true, max_workers: {WIDTH}}}
        steps: [{{name: square, function: "steps.py:square"}}]
"""


def held_midway(cluster, count):
    """Starts the loop and waits until each seat is inside an item of its second half."""
    cluster.submit(LOOP, count=count, hold_from=count // 2)
    wait_until(lambda: sum(item >= count // 2 for item, _ in cluster.marks("start")) == WIDTH)
    held = {item: pid for item, pid in cluster.marks("start") if item >= count // 2}
    return cluster.until(lambda view: view.runner), held


def assert_whole(cluster, count):
    """The output is right, and the journal has each item's start, effect and end exactly once."""
    view = cluster.until()
    assert view.status == "completed", view.stopped
    assert view.stopped.variables["loop_outputs"] == [number * number for number in range(count)]
    assert not view.warnings
    events = [event for _, event in cluster.store.read(view.id) if getattr(event, "address", "").startswith("all/")]
    expected = Counter()
    for number in range(1, count + 1):
        item, step = f"all/{number}", f"all/{number}/square"
        expected.update([(ev.NodeStarted, item), (ev.NodeStarted, step), (ev.EffectEnded, step)])
        expected.update([(ev.NodeEnded, step), (ev.NodeEnded, item)])
    assert Counter((type(event), event.address) for event in events) == expected


def started_twice(cluster):
    return {item for item, times in Counter(item for item, _ in cluster.marks("start")).items() if times > 1}


def test_killing_the_worker_that_hosts_a_thousand_items_repeats_only_what_it_had_in_flight(cluster):
    view, held = held_midway(cluster, 1000)
    assert {pid for _, pid in cluster.marks()} == set(cluster.workers.processes)
    victim = view.runner.pid
    cluster.workers.end(victim)
    Path("go").touch()
    assert_whole(cluster, 1000)
    assert view.runner.pid != victim
    assert started_twice(cluster) == {item for item, pid in held.items() if pid == victim}
    assert sorted(item for item, _ in cluster.marks()) == list(range(1000))


def test_a_worker_that_is_stopped_and_continued_can_no_longer_write(cluster):
    view, held = held_midway(cluster, 200)
    frozen = view.runner.pid
    lost = {item for item, pid in held.items() if pid == frozen}
    os.kill(frozen, signal.SIGSTOP)
    try:
        cluster.until(lambda view: view.runner.pid != frozen and started_twice(cluster) == lost)
        # It wakes up with its items free to finish, in the midst of the other's work.
        Path("go").touch()
    finally:
        os.kill(frozen, signal.SIGCONT)
    assert_whole(cluster, 200)
    journal = list(cluster.store.read(view.id))
    assert cluster.workers.end(frozen, by=signal.SIGTERM) == [0]
    assert list(cluster.store.read(view.id)) == journal
    assert started_twice(cluster) == lost


def test_a_worker_that_is_told_to_stop_hands_its_work_on(cluster):
    view, held = held_midway(cluster, 64)
    leaving = view.runner.pid
    assert cluster.workers.end(leaving, by=signal.SIGTERM) == [0]
    assert load_view(cluster.store, view.id).status == "running"
    Path("go").touch()
    assert_whole(cluster, 64)
    assert started_twice(cluster) == {item for item, pid in held.items() if pid == leaving}


def test_dropped_connections_and_a_crash_of_the_database_lose_and_double_nothing(cluster, postgres):
    held_midway(cluster, 400)
    postgres.crash()
    Path("go").touch()
    postgres.start()
    dropped = []
    cluster.until(lambda view: dropped.append(postgres.drop_connections()) or view.status != "running")
    assert sum(dropped) > 2
    assert_whole(cluster, 400)
    assert not started_twice(cluster)


def test_a_command_that_was_cut_off_is_a_question_for_a_person(cluster):
    view = cluster.submit("""
        steps:
          - loop: {over: [1], parallel: true}
            steps: [{shell: [sh, -c, "echo start 1 $PPID >> marks; until test -e go; do sleep 0.05; done"]}]
    """)
    [(_, pid)] = wait_until(lambda: cluster.marks("start"))
    cluster.workers.end(pid, by=signal.SIGTERM)
    Path("go").touch()
    [question] = cluster.until().open_pauses
    assert (view.status, question.kind, len(cluster.marks("start"))) == ("waiting", "in_flight", 1)
    cluster.command("approve", question.id, "--set", "choice=retry")
    assert (cluster.until().status, len(cluster.marks("start"))) == ("completed", 2)
