"""The commands, as `--help` groups them. A function's docstring is its help, and what it returns is the exit code."""

from collections.abc import Callable
from importlib import import_module

# Under each heading: a command, and its module.
GROUPS = {
    "Start": {
        "demo": "running",
        "models": "models",
        "run": "running",
        "chat": "chatting",
    },
    "Write flows": {
        "new": "authoring",
        "check": "authoring",
        "test": "authoring",
        "schema": "authoring",
    },
    "Answer and steer": {
        "reviews": "reviewing",
        "approve": "reviewing",
        "reject": "reviewing",
        "say": "talking",
        "resume": "running",
        "cancel": "running",
    },
    "Look at runs": {
        "runs": "history",
        "watch": "running",
        "show": "history",
        "changes": "changing",
        "undo": "changing",
        "export": "history",
    },
    "Try changes": {
        "rerun": "running",
        "compare": "comparing",
        "eval": "evaluating",
    },
    "Operate": {
        "serve": "serving",
        "token": "serving",
        "worker": "running",
        "prune": "history",
    },
}
MODULE_OF = {name: module for group in GROUPS.values() for name, module in group.items()}


def load(name: str) -> Callable[..., int]:
    """Imports one command, so that none waits for the modules of the others."""
    command: Callable[..., int] = getattr(import_module(f"{__name__}.{MODULE_OF[name]}"), name)
    return command
