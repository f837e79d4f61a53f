"""The environment that a run sees: the `.env` of its folder, under the variables of the terminal."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from flowdeck.engine.base.ambient import applied, current_variables, process_variables
from flowdeck.engine.base.data import digest
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.keys import Secrets, holds_key, without_password
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.saved_keys import saved_keys
from flowdeck.engine.base.text_files import read_text

# The store is open before `.env` is read, and a background runner must find the same one.
_NOT_FROM_FILE = ("FLOWDECK_STORE", "FLOWDECK_HOME")
# `$env:NAME` is how PowerShell sets a variable.
_NOT_IN_A_NAME = re.compile(r"=|^\$")
# `${NAME}` with no default, which the library replaces with nothing if NAME is not set.
_EXPANSION = re.compile(r"\$\{([^}:]*)\}")


class Environment(dict[str, str]):
    """All the variables of one run, which its commands, functions, tools, servers and models share."""

    def __init__(
        self,
        variables: Mapping[str, str],
        saved: Mapping[str, str],
        overridden: Mapping[str, str] | None = None,
        pasted: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(variables)
        # What the `.env` file says, whether or not the terminal overrides it.
        self.saved = dict(saved)
        # The keys in the user's config folder, whether or not they are in force.
        self.pasted = dict(pasted or {})
        self._key_names = set(self.pasted)
        # The terminal's values, where the run keeps others.
        self._overridden = {name: value for name, value in (overridden or {}).items() if value != self.get(name)}
        # Tells apart the runs for which a user's file has to be imported separately. Empty with no `.env`.
        own = {name: self.get(name) for name in sorted({*self.saved, *self._overridden})}
        self.identity = digest(ascii(own)) if own else ""

    def secrets(self, key_names: Iterable[str] = ()) -> Secrets:
        """Masks the keys in force, and those that `.env` or the terminal holds beside them.

        `key_names` are variables that hold a key whatever they are called. They count from then on.
        """
        self._key_names.update(key_names)
        return Secrets(self._key_names, self.pasted, self.saved, self._overridden, self)

    def __repr__(self) -> str:
        return f"<Environment of {len(self)} variables>"

    def dotenv_digests(self) -> dict[str, str]:
        """A digest of the value in force for each name in `.env`. Keys are left out, since they may be rotated."""
        in_force = ((name, self.get(name, "")) for name in sorted(self.saved))
        return {name: digest(ascii(without_password(value))) for name, value in in_force if not holds_key(name, value)}


def environment_in(*folders: Path) -> Environment:
    """This process's variables, over those in each folder's `.env`. A later folder wins over an earlier one.

    A key that the person has saved fills a variable that is still unset or blank.
    """
    saved = {name: value for folder in folders for name, value in _saved_in(folder).items()}
    saved = {name: value for name, value in saved.items() if name not in _NOT_FROM_FILE}
    # For a run that another run's function starts, `os.environ` also holds the outer run's `.env`.
    variables, pasted = os.environ | saved | process_variables(), saved_keys()
    variables |= {name: key for name, key in pasted.items() if not variables.get(name, "").strip()}
    return Environment(variables, saved, pasted=pasted)


@contextmanager
def before_a_run_in(folder: Path) -> Iterator[None]:
    """Lets a Python flow read the folder's `.env` as it is first imported, as it will whenever the run goes on."""
    if current_variables() is not None:
        yield
        return
    environment = environment_in(folder)
    before = dict(environment)
    with applied(environment):
        yield
    # What the script itself sets, such as a model's address, is meant for the launch that follows.
    os.environ.update(environment.items() - before.items())


def dotenv_warnings(folder: Path) -> list[str]:
    """Says what in the folder's `.env` does not do what it seems to."""
    written = _saved_in(folder, expand=False)
    warnings = [
        f"{name} in .env has no effect, so this run is not stored there. Export it in your shell."
        for name in _NOT_FROM_FILE
        if written.get(name) and name not in os.environ
    ]
    known = set(os.environ)
    for name, value in written.items():
        # The other name is left out, since the braces may be part of a key.
        if name not in os.environ and not known.issuperset(_EXPANSION.findall(value)):
            warnings.append(
                f"{name} in .env has a ${{...}} that names no variable set before it, so that part is empty. "
                "Set that variable above it, or write ${NAME:-default}."
            )
        known.add(name)
    return warnings


def _saved_in(folder: Path, *, expand: bool = True) -> dict[str, str]:
    path = folder / ".env"
    if not path.is_file():
        return {}
    import dotenv.parser

    text = read_text(path, most_bytes=MAX_FLOW_FILE_BYTES)
    # The library would pass over such a line. The message leaves its text out, since that may be a key.
    for entry in dotenv.parser.parse_stream(io.StringIO(text)):
        if entry.error or _NOT_IN_A_NAME.search(entry.key or ""):
            blank_lines = entry.original.string.removesuffix(entry.original.string.lstrip()).count("\n")
            line = entry.original.line + blank_lines
            raise UsageError(f"{path}, line {line} cannot be read. Write NAME=value, and close any quote.")
    saved = dotenv.dotenv_values(stream=io.StringIO(text), interpolate=expand).items()
    return {name: value for name, value in saved if value is not None}
