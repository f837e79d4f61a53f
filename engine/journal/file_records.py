"""What events say of a file's content, and of what a person may allow for good. All of it is stored."""

import msgspec


class FileVersion(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One content of a file."""

    # The stored bytes, in which each key has given way to `[key hidden: LABEL]`.
    blob: str
    # A digest of the real bytes.
    digest: str
    # A salted hash of the key behind each label.
    keys: dict[str, str] = {}


class ProposedChange(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a confirmation's diff was made from. None stands for no file."""

    path: str
    before: FileVersion | None = None
    after: FileVersion | None = None


class Permission(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    """What `approve --always` allows: one command, or else every call of a tool."""

    tool: str
    command: str | None = None

    def __str__(self) -> str:
        return f"every call of {self.tool}" if self.command is None else "this exact command"


def digest_of(version: FileVersion | None) -> str:
    return version.digest if version else ""
