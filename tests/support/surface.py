"""Lists all that a user's program, script or flow can rely on, as lines of `OWNER: FACT`.

With a release installed, `python -m tests.support.surface > tests/fixtures/surface/VERSION.txt` pins it.
"""

import dataclasses
import inspect
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import msgspec
import typer
from pydantic import BaseModel

import flowdeck.engine as engine
from flowdeck.engine.testing.format import Answer, Case
from flowdeck.tui.cli.app import _build

FLOWS = {
    "done": "steps: [{name: greet, shell: [echo, hi]}]",
    "fails": "steps: [{stop: failed}]",
    "stops": "steps: [{stop: cancelled}]",
    "broken": "steps: [{agnet: writer}]",
    "asks": "steps: [{ask: {fields: {size: {choices: [S, L], default: S, description: Which}}, timeout: 9999}}]",
    "chooses": "steps: [{route: {a: [{set: {x: 1}}], b: [{set: {x: 2}}]}, choose: true}]",
    "spends": "budget: {calls: 0}\nsteps: [{action: Write}]",
}
ANSWERS = ("approve", "reject", "timeout", "wait", {"reject": "x"}, {"edit": "x"}, {"set": {}}, {"choice": "x"})


def surface(flowdeck):
    """`flowdeck(*words)` runs a command in the working folder, and returns its exit code and its output."""
    lines = [*_python(), *_commands(), *_yaml(flowdeck), *_results(flowdeck)]
    return list(dict.fromkeys(lines))


def breaks(released, current):
    """Returns each released fact that no longer holds, and each new demand on something that was released."""
    owners = {line.partition(": ")[0] for line in released}
    kept = set(current)
    gone = [f"gone: {line}" for line in released if ": requires " not in line and line not in kept]
    demands = [line for line in current if ": requires " in line and line.partition(": ")[0] in owners]
    return gone + [f"new: {line}" for line in demands if line not in released]


def _python():
    for name in engine.__all__:
        value = getattr(engine, name)
        yield f"python {name}: exists"
        if not inspect.isclass(value):
            if callable(value):
                yield from _arguments(f"python {name}", value)
            continue
        for base in value.__mro__[1:]:
            if getattr(engine, base.__name__, None) is base or base in (Exception, ValueError):
                yield f"python {name}: is a {base.__name__}"
        yield from _constructor(f"python {name}", value)
        yield from _members(f"python {name}", value)


def _constructor(owner, cls):
    if issubclass(cls, BaseModel):
        for name, field in cls.model_fields.items():
            for spelling in [] if field.exclude else getattr(field.validation_alias, "choices", [name]):
                yield f"{owner}: takes {spelling}"
            yield from _default(owner, name, field.is_required(), field.default)
    elif issubclass(cls, msgspec.Struct) or inspect.isfunction(cls.__init__):
        yield from _arguments(owner, cls)


def _members(owner, cls):
    if dataclasses.is_dataclass(cls):
        yield from (f"{owner}: has {field.name}" for field in dataclasses.fields(cls) if field.name[0] != "_")
    for base in cls.__mro__:
        for name, member in vars(base).items() if base.__module__.startswith("flowdeck.") else ():
            if not name.startswith(("_", "model_")):
                yield f"{owner}: has {name}"
                if inspect.isfunction(member):
                    yield from _arguments(f"{owner}.{name}", getattr(cls, name))


def _arguments(owner, function):
    yield f"{owner}: is async" if inspect.iscoroutinefunction(function) else f"{owner}: is called"
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for number, parameter in enumerate(parameters, 1):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{owner}: takes {'*' if parameter.kind is parameter.VAR_POSITIONAL else '**'}more"
        else:
            yield f"{owner}: takes {parameter.name}"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{owner}: argument {number} is {parameter.name}"
            yield from _default(owner, parameter.name, parameter.default is parameter.empty, parameter.default)


def _default(owner, name, required, default):
    if required:
        yield f"{owner}: requires {name}"
    elif default and isinstance(default, str | int | float):
        yield f"{owner}: {name} defaults to {default}"


def _commands():
    root = typer.main.get_command(_build(""))
    for name, command in {"": root, **root.commands}.items():
        owner = f"command flowdeck {name}".strip()
        yield f"{owner}: exists"
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        for number, argument in enumerate(arguments, 1):
            yield f"{owner}: takes argument {number}"
            if argument.nargs == -1:
                yield f"{owner}: argument {number} may be repeated"
            if argument.required:
                yield f"{owner}: requires argument {number}"
        for option in (each for each in command.params if each not in arguments):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"{owner}: takes {flag}" if option.is_flag else f"{owner}: takes {flag} VALUE"
                yield from (f"{owner}: {flag} may be {choice}" for choice in option.type_descriptor.choices or ())
                if option.multiple:
                    yield f"{owner}: {flag} may be repeated"
            if option.required:
                yield f"{owner}: requires {option.opts[0]}"


def _yaml(flowdeck):
    for title, schema in (("flow", json.loads(flowdeck("schema")[1])), ("test", Case.model_json_schema())):
        yield from _keys(f"yaml {title}", schema)
        for name, definition in schema["$defs"].items():
            # An answer is written in the forms below, which are not its model's fields.
            if name != "Answer":
                yield from _keys(f"yaml {title}.{name.lower()}", definition)
    for answer in ANSWERS:
        Answer.model_validate(answer)
        yield f"yaml test.answers: may be {json.dumps(answer)}"


def _keys(owner, schema):
    if not isinstance(schema, dict):
        return
    yield from (f"{owner}: may be {value}" for value in schema.get("enum", ()))
    yield from (f"{owner}: requires {key}" for key in schema.get("required", ()))
    for key, inner in schema.get("properties", {}).items():
        yield f"{owner}: takes {key}"
        yield from _keys(f"{owner}.{key}", inner)
    nested = (schema.get(key) for key in ("items", "additionalProperties", "propertyNames"))
    for inner in (*schema.get("anyOf", ()), *nested):
        yield from _keys(owner, inner)


def _results(flowdeck):
    """Runs real commands, for their exit codes and the fields of their JSON."""
    lines = []

    def observe(label, *words):
        code, printed = flowdeck(*words)
        lines.append(f"exit {label}: {code}")
        lines.extend(_fields(f"json {words[0]}", json.loads(printed)))
        return json.loads(printed)

    runs = {}
    for name, text in FLOWS.items():
        Path(f"{name}.yaml").write_text(text)
        rehearse = ["--rehearse"] if name == "spends" else []
        runs[name] = observe(f"run of a flow that is `{name}`", "run", f"{name}.yaml", "--json", *rehearse)["id"]
    for name in ("done", "broken"):
        observe(f"check of a flow that is `{name}`", "check", f"{name}.yaml", "--json")
    for command in ("runs", "reviews"):
        observe(command, command, "--json")
    for command, name in (("show", "asks"), ("watch", "done"), ("rerun", "done"), ("resume", "asks")):
        observe(f"{command} of a run that is `{name}`", command, runs[name], "--json")
    observe("export", "export", runs["done"], "--format", "json")
    observe("cancel", "cancel", runs["chooses"], "--json")
    observe("approve of an unknown review", "approve", "nothing", "--json")
    return lines


def _fields(owner, value):
    if isinstance(value, list):
        for item in value:
            yield from _fields(owner, item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield f"{owner}: has {key}"
            if key == "events":
                for event in inner:
                    yield from (f"{owner}.events.{event['event']}: has {name}" for name in event)
            else:
                yield from _fields(f"{owner}.{key}", inner)


def _in_a_process(*words):
    program = "import sys; from flowdeck.tui.cli.app import invoke; sys.exit(invoke(sys.argv[1:]))"
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, stdin=subprocess.DEVNULL)
    return done.returncode, done.stdout


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["FLOWDECK_HOME"] = folder
        print(*surface(_in_a_process), sep="\n")
