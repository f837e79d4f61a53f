"""The `flowdeck` command. Each command imports the engine inside its own function, so that all start quickly."""

import gc
import sys


def main() -> int:
    # Importing makes many objects and no garbage; looking through them again and again is a fifth of a short command.
    gc.set_threshold(100_000)
    try:
        from flowdeck.tui.cli.app import invoke

        gc.freeze()
        code = invoke(sys.argv[1:])
        if not any(name.startswith("flowdeck_user_") for name in list(sys.modules)):
            # Only a user's code could depend on the last collections at exit, which take a third of a second.
            gc.freeze()
        return code
    except KeyboardInterrupt:
        return 130
