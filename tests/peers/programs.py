"""Marks a program with what it must give, and runs a file of them. The peers' Python imports this too."""

import json
import runpy
import sys
from pathlib import Path


def gives(expected):
    def mark(program):
        program.expected = expected
        return program

    return mark


def programs_in(names):
    return {name: value for name, value in names.items() if hasattr(value, "expected")}


def outcome_of(program):
    """What it returns, as JSON has it."""
    return json.loads(json.dumps(program()))


def main(source, results):
    outcomes = {}
    for name, program in programs_in(runpy.run_path(source)).items():
        try:
            outcomes[name] = outcome_of(program)
        except Exception as error:
            outcomes[name] = f"raised {error!r}"
    Path(results).write_text(json.dumps(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
