"""Flows made from a seed that depend on files, code and `.env`, with changes to make between a run and its rerun."""

import random
import re
import zlib
from pathlib import Path

import yaml

from tests.support.model_server import Answer
from tests.support.yaml_flows import write

_FILES = {
    ".env": "STAGE=v1\n",
    "data.txt": "data v1\n",
    "items.txt": "a\nb\nc\n",
    "script.sh": "echo script v1\n",
    # These two use files that their commands do not name.
    "check.sh": 'for name in "$@"; do cat "out/$name.txt"; done\n',
    "make.sh": 'mkdir -p out; echo made v1 > "out/$1.txt"\n',
    "deep.py": "WORD = 'deep v1'\n",
    "helper.py": "import deep\n\ndef word():\n    return 'helper v1 ' + deep.WORD\n",
    "work.py": """\
        import os
        from helper import word

        def helped(context):
            return word()

        def reads(context):
            return open("data.txt").read()

        def staged(context):
            return os.environ["STAGE"]
        """,
    "tools.py": "def look(task: str) -> str:\n    import helper\n    return helper.word()\n",
}


def reply_to(request):
    """A model whose every word depends on all that it was told. The editor works on one file for two turns."""
    said = f"{zlib.crc32(repr([message['content'] for message in request.messages]).encode()):08x}"
    task = request.messages[1]["content"] if request.tools else ""
    turn = sum(message["role"] == "assistant" for message in request.messages)
    if "look" in request.tools and turn == 0:
        return Answer("", [("look", {"task": "x"})])
    if "write_file" in request.tools and turn < 2:
        path = re.search(r"out/\w+\.txt", task)[0]
        writes = [("write_file", {"path": path, "content": f"{said} {number}\n"}) for number in range(2)]
        reads = [("read_file", {"path": path})] if "read" in task else []
        return Answer("", [*writes, *reads] if turn == 0 else [writes[0], ("run_command", {"command": f"cat {path}"})])
    return Answer(said)


class ChangingFlow:
    """Writes its files into the working folder."""

    def __init__(self, seed):
        self._chance = random.Random(seed)
        self._written, self._made = [], []
        kinds = [self._draft, self._edit, self._make, self._loop, self._use, self._use, self._command, self._code]
        steps = [{"name": f"s{n}", **self._chance.choice(kinds)(f"s{n}")} for n in range(self._chance.randint(4, 7))]
        unasked = [{"name": name, "confirm": False} for name in ("write_file", "run_command")]
        agents = {
            "writer": {"instructions": "Write."},
            "looker": {"instructions": "Look.", "tools": ["look"]},
            "editor": {"instructions": "Edit.", "tools": [*unasked, "read_file"]},
        }
        for name, text in _FILES.items():
            write(name, text)
        write("flow.yaml", yaml.safe_dump({"agents": agents, "steps": steps}, sort_keys=False, width=1000))

    def change(self):
        """Changes one thing, and says what."""
        versioned = [name for name in ("flow.yaml", "flow.yaml", *_FILES) if "v1" in Path(name).read_text()]
        # Nothing tells a first run which files a script made without naming them.
        outputs = sorted({*map(str, Path().glob("out/*"))}.difference(self._made))
        name = self._chance.choice([*versioned, "items.txt", *outputs[:3]])
        if name == "items.txt":
            write(name, self._chance.choice(["c\nb\na\n", "new\na\nb\nc\n", "a\nc\n"]))
        elif name in outputs:
            Path(name).unlink() if self._chance.random() < 0.5 else write(name, "by hand\n")
        else:
            text = Path(name).read_text()
            place = self._chance.choice([found.start() for found in re.finditer("v1", text)])
            write(name, f"{text[:place]}v2{text[place + 2 :]}")
        return name

    def _file_for(self, name):
        """A new file, or now and then one that an earlier step wrote."""
        if self._written and self._chance.random() < 0.3:
            return self._chance.choice(self._written)
        self._written.append(name)
        return name

    def _draft(self, name):
        return {"agent": "writer", "action": f"{name} v1", "output_file": f"out/{self._file_for(name)}.txt"}

    def _edit(self, name):
        how = self._chance.choice(["Change", "Change and read"])
        return {"agent": "editor", "action": f"{how} out/{self._file_for(name)}.txt v1"}

    def _make(self, name):
        self._written.append(name)
        self._made.append(f"out/{name}.txt")
        return {"shell": f"sh make.sh {name}"}

    def _loop(self, name):
        path = self._chance.choice([f"out/{name}_{{{{item}}}}.txt", f"out/{name}_{{{{loop_index}}}}.txt"])
        draft = {"agent": "writer", "action": "{{item}} v1", "context": [], "output_file": path}
        loop = {"from_file": "items.txt", "parallel": self._chance.random() < 0.5}
        return {"loop": loop, "steps": [draft, {"shell": ["cat", path]}]}

    def _use(self, name):
        if not self._written:
            return self._draft(name)
        used = self._chance.choice(self._written)
        commands = [f"cat out/{used}.txt", f"cksum < out/{used}.txt", f"cp out/{used}.txt out/{name}.txt"]
        return {
            "shell": self._chance.choice([*commands, f"sh check.sh {used}"]),
            "idempotent": self._chance.random() < 0.5,
        }

    def _command(self, name):
        return {"shell": self._chance.choice(["sh script.sh", "echo $STAGE", ["cat", "data.txt"], "cat dat*.txt"])}

    def _code(self, name):
        functions = [{"function": f"work.py:{function}"} for function in ("helped", "reads", "staged")]
        return self._chance.choice([*functions, {"agent": "looker", "action": "Look v1"}])
