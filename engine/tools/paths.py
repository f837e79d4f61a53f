"""Keeps the file tools inside the working folder, and away from the files that usually hold keys."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.tools.base import ToolError

_PRIVATE_NAME = re.compile(
    r"""(?! .*[._-](example|sample|template)$ ) (\#|\.\#?)? (  # An editor's copy may have one of these in front.
          \.env([\W_].*|\d.*)? | \.envrc | .*\.(env|pem|key|p12|pfx) | id_(rsa|dsa|ecdsa|ed25519)
        | \.(git|ssh|aws|gnupg|kube|docker|netrc|npmrc|pypirc|pgpass|git-credentials)
    ) ( ~ | \# | \.~?\d+~? | \ copy | [._-](bak|backup|old|orig|save|tmp|copy|sw[a-p]) )*""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


@contextmanager
def reporting(path: str) -> Iterator[None]:
    """Turns a problem with the file into an error that the model is told."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise ToolError(f"{path}: it is not UTF-8 text") from error
    except (OSError, ValueError) as error:
        raise ToolError(f"{path}: {reason_of(error)}") from error


def inside(folder: Path, path: str | Path) -> Path:
    """Where the path leads once links are followed. Raises ValueError if the tools may not go there."""
    root = folder.resolve()
    written = root / os.path.expanduser(path)  # noqa: PTH111 (Path's raises for a file named `~draft`)
    target = Path(os.path.realpath(written))
    if not target.is_relative_to(root):
        raise ValueError("it is outside the working folder")
    if any(map(_PRIVATE_NAME.fullmatch, (written.name, *target.relative_to(root).parts))):
        raise ValueError("files of this kind may hold keys, so the file tools leave them alone")
    # At a loop of links `realpath` gives up, and leaves the links after it unresolved.
    if target != Path(os.path.realpath(target)):
        raise ValueError("it leads through a loop of links")
    return target
