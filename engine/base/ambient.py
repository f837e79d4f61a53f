"""Shows a run's variables to the code that works for that run, and to no other code in the process.

Users' functions and libraries read `os.environ`, start threads and start programs. Inside `applied`, all three get
the run's variables in place of the process's. The hooks that do this are set once, and do nothing anywhere else.
"""

import errno
import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any, TypeVar

from flowdeck.engine.base.children import MARK, Owner

T = TypeVar("T")
Variables = MutableMapping[str, str]

_current: ContextVar[Variables | None] = ContextVar("flowdeck_variables", default=None)
# The effect that any program started here belongs to.
current_owner: ContextVar[Owner | None] = ContextVar("flowdeck_owner", default=None)
_ARGUMENTS_BEFORE_ENV = 10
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
    return _call_with(None, None, os.environ.copy)


def current_variables() -> Variables | None:
    """Gives the variables of the run that this code works for, if it works for one."""
    return _current.get()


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

    def clear(self) -> None:
        # Python 3.15's own goes straight to the process's variables.
        for key in list(self):
            del self[key]

    def __iter__(self) -> Any:
        if (variables := _current.get()) is None:
            return super().__iter__()
        return iter([self.decodekey(os.fsencode(name)) for name in list(variables)])

    def __len__(self) -> int:
        variables = _current.get()
        return int(super().__len__()) if variables is None else len(variables)


def _call_with(
    variables: Variables | None, owner: Owner | None, function: Callable[..., T], /, *arguments: Any, **keywords: Any
) -> T:
    variables_token, owner_token = _current.set(variables), current_owner.set(owner)
    try:
        return function(*arguments, **keywords)
    finally:
        _current.reset(variables_token)
        current_owner.reset(owner_token)


@cache
def _set_hooks() -> None:
    os.environ.__class__ = os.environb.__class__ = _RunAwareEnviron
    _hook_threads()
    _hook_programs()


def _hook_threads() -> None:
    start = threading.Thread.start
    submit: Any = ThreadPoolExecutor.submit

    @wraps(start)
    def start_thread(thread: threading.Thread) -> None:
        if (variables := _current.get()) is not None:
            vars(thread)["run"] = partial(_call_with, variables, current_owner.get(), thread.run)
        start(thread)

    # A pool's threads outlive the run that first used them, so each job brings its own variables.
    @wraps(submit)
    def submit_job(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        return submit(pool, partial(_call_with, _current.get(), current_owner.get(), job), *arguments, **keywords)

    threading.Thread.start = start_thread  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_job  # type: ignore[method-assign,assignment]


def _hook_programs() -> None:
    init, system = subprocess.Popen.__init__, os.system

    @wraps(init)
    def start_program(process: Any, *arguments: Any, **keywords: Any) -> None:
        if (_current.get() is not None or _exported) and len(arguments) <= _ARGUMENTS_BEFORE_ENV:
            keywords["env"] = _variables_for_program(keywords.get("env"))
        init(process, *arguments, **keywords)

    @wraps(system)
    def run_in_shell(command: Any) -> int:
        if _current.get() is None and not _exported:
            return system(command)
        code = subprocess.call(os.fspath(command), shell=True, close_fds=False)
        # `os.system` gives a wait status.
        return code << 8 if code >= 0 else -code

    subprocess.Popen.__init__ = start_program  # type: ignore[method-assign,assignment]
    os.system = run_in_shell


def _variables_for_program(given: Mapping[Any, Any] | None) -> dict[Any, Any]:
    variables = dict(os.environ if given is None else given)
    if owner := current_owner.get():
        if owner.is_cut_off:
            raise OSError(errno.ECANCELED, "its step was cut off, so it starts no more programs")
        owner.has_started_any = True
        variables[MARK] = owner.mark
    return variables
