import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from flowdeck.engine import load_flow
from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.loading.check.report import check_file
from tests.support.yaml_flows import run_yaml, write

WRITES = "steps: [{set: {previous_output: new}, output_file: out.txt}]"


def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file():
    write("out.txt", "old")
    # The system kills a process at the moment that it writes past this limit.
    program = """if True:
        import resource, signal, pathlib
        from flowdeck.engine.base.atomic_files import write_atomically
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        write_atomically(pathlib.Path("out.txt"), b"x" * 100_000)
    """
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -signal.SIGXFSZ
    assert Path("out.txt").read_text() == "old"

    assert len(list(Path.cwd().glob(".flowdeck-*.tmp"))) == 1
    assert run_yaml(WRITES).status == "completed"
    assert sorted(path.name for path in Path.cwd().iterdir()) == ["flow.yaml", "out.txt"]


def test_writers_of_one_file_never_mix_or_take_each_others_draft():
    contents = [bytes([number]) * 50_000 for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(partial(write_atomically, Path("out.txt")), contents))
    assert Path("out.txt").read_bytes() in contents and list(Path().iterdir()) == [Path("out.txt")]


def test_output_file_replaces_the_file_whole_and_keeps_its_link_and_mode():
    real = write("kept/real.txt", "old")
    real.chmod(0o750)
    Path("out.txt").symlink_to(real)
    with real.open() as reader:
        assert run_yaml(WRITES).status == "completed"
        assert reader.read() == "old"
    assert (Path("out.txt").is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o750)
    assert [path.name for path in real.parent.iterdir()] == ["real.txt"]


def test_a_pipe_stays_a_pipe():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(Path("pipe"), b"new")
    assert (os.read(reader, 9), Path("pipe").is_fifo()) == (b"new", True)
    os.close(reader)


def test_a_folder_in_the_way_fails_the_step():
    Path("out.txt").mkdir()
    assert "out.txt cannot be written: Is a directory" in run_yaml(WRITES).error


@pytest.mark.parametrize(
    ("body", "flagged"),
    [
        ("{action: Go, output_file: out.md}", True),
        ("{action: Go, output_file: '{{folder}}/{{date}}.md'}", True),
        ("{if: {condition: '{{item}}', then: [{action: Go, output_file: out.md}]}}", True),
        ("include: child.yaml", True),
        ("{action: Go, output_file: '{{item}}.md'}", False),
        ("{action: Go, output_file: '{{ loop_index + 1 }}.md'}", False),
        ("{set: {slug: '{{item}}'}}, {action: Go, output_file: '{{slug}}.md'}", False),
        ("{name: title, action: Go}, {action: Go, output_file: '{{title_output}}.md'}", False),
    ],
)
def test_the_check_flags_one_file_for_every_item(body, flagged):
    write("child.yaml", "steps: [{action: Go, output_file: out.md}]")
    problems = check_file(write("flow.yaml", f"steps: [{{loop: {{over: [a, b]}}, steps: [{body}]}}]")).problems
    assert [problem.message[:17] for problem in problems] == ["Every item writes"] * flagged


@pytest.mark.parametrize(("names", "warnings"), [("[a, b]", 0), ("[a, b, a]", 1)])
def test_items_whose_values_lead_to_one_file_are_flagged(names, warnings):
    result = run_yaml(f"steps: [{{loop: {{over: {names}}}, shell: date, output_file: '{{{{item}}}}.md'}}]")
    assert ["a.md, so only the last" in warning for warning in result.warnings] == [True] * warnings


def test_a_loop_that_misses_the_file_that_the_run_wrote_says_so():
    flow = write("flows/flow.yaml", WRITES[:-1] + ", {loop: {from_file: out.txt}, shell: 'echo {{item}}'}]")
    assert f"To read {Path('out.txt').absolute()}, give its whole path" in load_flow(flow).run().error
    write("flows/out.txt", "stale")
    [warning] = load_flow(flow).run().warnings
    assert "another file of that name may be meant" in warning


def test_a_name_that_could_mean_either_of_two_files_is_flagged():
    text = (
        "variables: {day: mon, list: '{{day}}.txt'}\nsteps: [{loop: {from_file: '{{list}}'}, shell: 'echo {{item}}'}]"
    )
    flow = load_flow(write("flows/flow.yaml", text))
    write("mon.txt", "here")
    assert flow.run().warnings == []
    os.utime(write("flows/mon.txt", "there"), (1, 1))
    assert "another file of that name may be meant" in flow.run().warnings[0]
