"""Keeps the contents of the files that a run changes, as blobs that hold no key."""

from flowdeck.engine.base.data import digest
from flowdeck.engine.base.diffs import text_in, unified_diff
from flowdeck.engine.base.key_references import KeyReferences, variable_of
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.journal.file_records import FileVersion
from flowdeck.engine.store.base import Store


def content_digest(content: bytes | None) -> str:
    return "" if content is None else digest(content)


def save_version(store: Store, run_id: str, content: bytes | None, keys: Secrets) -> FileVersion | None:
    if content is None:
        return None
    encoding = _encoding_of(content)
    text = content.decode(encoding)
    references = KeyReferences.for_written(text, keys)
    blob = store.put_blob(run_id, references.conceal(text).encode(encoding))
    return FileVersion(blob=blob, digest=digest(content), keys=references.checks())


def stored_content(store: Store, version: FileVersion | None) -> bytes | None:
    """Gives the content as it may be shown, with its keys hidden."""
    return store.get_blob(version.blob) if version else None


def real_content(store: Store, version: FileVersion | None, keys: Secrets) -> bytes | None:
    """Gives the very bytes that the file had. Raises ValueError if a key in them can no longer be had."""
    if version is None:
        return None
    content = store.get_blob(version.blob)
    encoding = _encoding_of(content)
    content = KeyReferences.recover(version.keys, keys).reveal(content.decode(encoding)).encode(encoding)
    if digest(content) != version.digest:
        names = ", ".join(sorted(set(map(variable_of, version.keys))))
        raise ValueError(f"it held the value of {names}, which is never stored. Set that as it was during the run")
    return content


def diff_between(store: Store, path: str, before: FileVersion | None, after: FileVersion | None) -> str:
    return unified_diff(path, stored_content(store, before), stored_content(store, after))


def _encoding_of(content: bytes) -> str:
    # Latin-1 gives any bytes back unchanged.
    return "latin-1" if text_in(content) is None else "utf-8"
