"""Reads a PDF or Word file in a process of its own, under limits on memory and time.

A small file can unpack to any size inside PDFium, which also cannot be used from two threads.
"""

import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec

from flowdeck.engine.base.limits import MAX_READER_BYTES, MAX_READER_SECONDS
from flowdeck.engine.documents.content import Document
from flowdeck.engine.documents.files import DocumentError, Kind

_TURNS = threading.Semaphore(min(os.cpu_count() or 1, 4))
# The limit is on processor time. This ends a reader that is stuck and uses none.
_LONGEST_WAIT_SECONDS = 10 * MAX_READER_SECONDS


class _Job(msgspec.Struct):
    data: bytes
    name: str
    kind: Kind
    pictures: bool


def read_apart(data: bytes, name: str, kind: Kind, *, pictures: bool) -> Document:
    job = msgspec.msgpack.encode(_Job(data, name, kind, pictures))
    too_slow = DocumentError(f"{name} takes too long to read: the limit is {MAX_READER_SECONDS} seconds. Split it.")
    try:
        with _TURNS:
            # With -P, a file in the working folder cannot stand in for a module.
            command = [sys.executable, "-P", "-m", __name__]
            done = subprocess.run(command, input=job, capture_output=True, timeout=_LONGEST_WAIT_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if done.returncode == -signal.SIGXCPU:
        raise too_slow
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        limit = f"the limit of {MAX_READER_BYTES >> 20:,} MB of memory"
        raise DocumentError(f"{name} is damaged, or unpacks to more than {limit} ({said}). Save it again, or split it.")
    read: Document | str = msgspec.msgpack.decode(done.stdout, type=Document | str)
    if isinstance(read, str):
        raise DocumentError(read)
    return read


def _main() -> None:
    limits = {resource.RLIMIT_DATA: MAX_READER_BYTES, resource.RLIMIT_CPU: MAX_READER_SECONDS, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        # It fails where a lower limit is already in force.
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, resource.getrlimit(kind)[1]))
    job = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=_Job)
    try:
        read: Document | str = _read(job)
    except DocumentError as error:
        read = str(error)
    sys.stdout.buffer.write(msgspec.msgpack.encode(read))


def _read(job: _Job) -> Document:
    if job.kind == "pdf":
        from flowdeck.engine.documents.pdf import read_pdf

        return read_pdf(job.data, job.name, pictures=job.pictures)
    from flowdeck.engine.documents.word import read_word

    return read_word(job.data, job.name, pictures=job.pictures)


if __name__ == "__main__":
    _main()
