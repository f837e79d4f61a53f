"""Sends blobs to PostgreSQL and fetches them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from flowdeck.engine.store.blobs import Bytes, chunks_of
from flowdeck.engine.store.packing import Packer
from flowdeck.engine.store.postgres_connection import Session

# The places in a statement for what `blob_arguments` gives.
BLOB_PARAMETERS = "%b::bytea[], %b::bytea[], %b::integer[], %b::bytea[], %b::bytea[]"
# Above this, it is worth a round trip to learn which blobs the server has already.
_SENT_UNASKED_BYTES = 64 * 1024
_BLOBS_A_FETCH = 256


def blob_arguments(keys: Collection[bytes], blobs: Mapping[bytes, Bytes]) -> list[Sequence[object]]:
    """Lists the keys that a run refers to, and then the chunks of `blobs`, as four columns."""
    rows = [(key, place, *chunk) for key, data in blobs.items() for place, chunk in enumerate(chunks_of(data))]
    return [list(keys), *([row[column] for row in rows] for column in range(4))]


def save_blobs(session: Session, run: int, packer: Packer) -> bool:
    """Stores the blobs that are new, and records that the run refers to all. False: the run is gone."""
    keys, blobs = {*packer.blobs, *packer.named}, packer.blobs
    query = f"SELECT flowdeck.keep_blobs(%s, {BLOB_PARAMETERS})"
    if sum(map(len, blobs.values())) > _SENT_UNASKED_BYTES:
        kept = set(session.value(query, run, *blob_arguments(keys, {})) or ())
        keys, blobs = keys - kept, {key: data for key, data in blobs.items() if key not in kept}
    return not keys or session.value(query, run, *blob_arguments(keys, blobs)) is not None


def fetch_chunks(session: Session, keys: Collection[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
    query = """SELECT blob, array_agg(data ORDER BY place) FROM flowdeck.blob_chunks
               JOIN flowdeck.chunks ON digest = chunk WHERE blob = ANY(%b) GROUP BY blob"""
    wanted = list(keys)
    for start in range(0, len(wanted), _BLOBS_A_FETCH):
        yield from session.rows(query, wanted[start : start + _BLOBS_A_FETCH])
