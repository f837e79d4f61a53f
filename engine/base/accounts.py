"""The name of the person who runs this process."""

import os
import pwd


def account_name() -> str:
    """Asks the system, since anyone can set `$USER`."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"
