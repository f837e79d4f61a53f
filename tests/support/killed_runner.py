"""Resumes or undoes runs in processes that kill themselves at a chosen moment. Forking spares each its imports.

Each line of stdin is `resume RUN N` or `undo RUN N`. The process dies at its Nth moment, where a moment is just before
or after a commit, a rename, a flush or a removal. The answer is a line with its exit code.
"""

import os
import signal
import sys
from itertools import count

import flowdeck.engine.models.direct
import flowdeck.engine.runner.host
import flowdeck.engine.runner.undo  # noqa: F401
from flowdeck.engine import resume, undo
from flowdeck.engine.store.writer import Journal


def die_at(fatal):
    moments = count(1)

    def watch(owner, name, matters=lambda *_: True):
        real = getattr(owner, name)

        def watched(*arguments, **keywords):
            counts = matters(*arguments)
            if counts and next(moments) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            result = real(*arguments, **keywords)
            if counts and next(moments) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        setattr(owner, name, watched)

    watch(Journal, "commit", lambda journal: bool(journal._unsaved))
    for name in ("replace", "fsync", "unlink", "rmdir"):
        watch(os, name)


if __name__ == "__main__":
    for line in sys.stdin:
        action, run_id, fatal = line.split()
        if (child := os.fork()) == 0:
            die_at(int(fatal))
            {"resume": resume, "undo": undo}[action](run_id)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
