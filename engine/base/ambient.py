"""Shows a run's variables to the code that works for that run, and to no other code in the process.

Users' functions and libraries read `os.environ`, start threads and start programs. Inside `applied`, all three get
the run's variables in place of the process's. The hooks that do this are set once, and do nothing anywhere else.
"""

import os
import threading
from collections.abc import Callable, Iterator, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any, TypeVar

T = TypeVar("T")
Variables = MutableMapping[str, str]

_current: ContextVar[Variables | None] = ContextVar("flowdeck_variables", default=None)
_Environ: Any = type(os.environ)
_lock = threading.RLock()
_in_use: list[Variables] = []
# Where the C library's copy of the environment differs from the process's `os.environ`.
_exported: dict[str, str] = {}


@contextmanager
def applied(variables: Variables) -> Iterator[None]:
    """In this task or thread, and in those that it starts, `os.environ` reads and writes `variables`."""
    with _lock:
        _set_hooks()
        _in_use.append(variables)
        _export()
    token = _current.set(variables)
    try:
        yield
    finally:
        _current.reset(token)
        with _lock:
            del _in_use[next(place for place, each in enumerate(_in_use) if each is variables)]
            _export()


def process_variables() -> dict[str, str]:
    """The process's own, even when asked from inside a run."""
    return _call_with(None, os.environ.copy)


def needs_explicit_variables() -> bool:
    """Whether a program that is started here would inherit other variables than `os.environ` shows."""
    return _current.get() is not None or bool(_exported)


def _export() -> None:
    """A C library reads the one environment of the process, so it gets only the values that all runs agree on."""
    own = process_variables()
    first, *others = _in_use or [{}]
    agreed = {
        name: value
        for name, value in list(first.items())
        if own.get(name) != value and all(other.get(name) == value for other in others)
    }
    for name in _exported.keys() - agreed.keys():
        if name in own:
            os.putenv(name, own[name])
        else:
            os.unsetenv(name)
    for name, value in agreed.items() - _exported.items():
        os.putenv(name, value)
    _exported.clear()
    _exported.update(agreed)


class _RunAwareEnviron(_Environ):  # type: ignore[misc]
    """Serves `os.environ` and `os.environb`, which differ only in how they encode."""

    def __getitem__(self, key: Any) -> Any:
        if (variables := _current.get()) is None:
            return super().__getitem__(key)
        return self.decodevalue(os.fsencode(variables[os.fsdecode(self.encodekey(key))]))

    def __setitem__(self, key: Any, value: Any) -> None:
        if (variables := _current.get()) is None:
            super().__setitem__(key, value)
            return
        name, text = os.fsdecode(self.encodekey(key)), os.fsdecode(self.encodevalue(value))
        if not name or "=" in name or "\0" in name + text:
            raise ValueError("illegal environment variable name or value")
        with _lock:
            variables[name] = text
            _export()

    def __delitem__(self, key: Any) -> None:
        if (variables := _current.get()) is None:
            super().__delitem__(key)
            return
        with _lock:
            del variables[os.fsdecode(self.encodekey(key))]
            _export()

    def __iter__(self) -> Any:
        if (variables := _current.get()) is None:
            return super().__iter__()
        return iter([self.decodekey(os.fsencode(name)) for name in list(variables)])

    def __len__(self) -> int:
        variables = _current.get()
        return int(super().__len__()) if variables is None else len(variables)


def _call_with(variables: Variables | None, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    token = _current.set(variables)
    try:
        return function(*arguments, **keywords)
    finally:
        _current.reset(token)


@cache
def _set_hooks() -> None:
    os.environ.__class__ = os.environb.__class__ = _RunAwareEnviron
    start = threading.Thread.start
    submit: Any = ThreadPoolExecutor.submit

    @wraps(start)
    def start_thread(thread: threading.Thread) -> None:
        if (variables := _current.get()) is not None:
            vars(thread)["run"] = partial(_call_with, variables, thread.run)
        start(thread)

    # A pool's threads outlive the run that first used them, so each job brings its own variables.
    @wraps(submit)
    def submit_job(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        return submit(pool, partial(_call_with, _current.get(), job), *arguments, **keywords)

    threading.Thread.start = start_thread  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_job  # type: ignore[method-assign,assignment]
    _hook_programs()


def _hook_programs() -> None:
    import subprocess

    init = subprocess.Popen.__init__

    @wraps(init)
    def start_program(process: Any, *arguments: Any, **keywords: Any) -> None:
        if needs_explicit_variables() and keywords.get("env") is None and len(arguments) <= 10:
            keywords["env"] = os.environ.copy()
        init(process, *arguments, **keywords)

    subprocess.Popen.__init__ = start_program  # type: ignore[method-assign,assignment]
