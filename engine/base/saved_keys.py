"""The keys that a person has pasted into the console, in a file of their config folder that only they can read."""

import os
import re
from pathlib import Path

import msgspec

from flowdeck.engine.base.ambient import process_variables
from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.text_files import read_text

_KEY = re.compile(r"[!-~]{8,4096}")
_OWNER_ONLY = 0o600


def keys_file() -> Path:
    # A folder's `.env` has no say in this, so that every runner finds the same file.
    if folder := process_variables().get("XDG_CONFIG_HOME", "").strip():
        return Path(folder).absolute() / "flowdeck" / "keys.json"
    import platformdirs

    return platformdirs.user_config_path("flowdeck") / "keys.json"


def saved_keys() -> dict[str, str]:
    """Reads the keys, by the variable that each stands in for. Raises UsageError if the file is spoilt."""
    path = keys_file()
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return {}
    text = read_text(path, most_bytes=MAX_FLOW_FILE_BYTES)
    try:
        return msgspec.json.decode(text.strip() or "{}", type=dict[str, str])
    except msgspec.DecodeError:
        raise UsageError(f'{path} must be JSON such as {{"OPENAI_API_KEY": "..."}}. Mend it, or delete it.') from None


def save_key(variable: str, key: str) -> Path:
    """Adds the key to the file, or replaces it there. Raises UsageError, which never quotes the key."""
    if not _KEY.fullmatch(key):
        raise UsageError("That is no key: a key is one word of 8 or more plain characters. Copy it again.")
    path, keys = keys_file(), saved_keys() | {variable: key}
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The new content gets the mode of the file that it replaces, before any of it is written.
        path.touch(mode=_OWNER_ONLY)
        path.chmod(_OWNER_ONLY)
        write_atomically(path, msgspec.json.format(msgspec.json.encode(keys)) + b"\n")
    except OSError as error:
        raise UsageError(f"The key cannot be saved in {path}: {error.strerror}.") from None
    return path
