"""Blobs: bytes that are stored once, under their digest, for as long as any run refers to them.

A blob is stored in chunks that are cut by content. So two blobs share most of any long stretch that they have in
common, as a reply does with the prompt that quotes it.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import TypeAlias

Bytes: TypeAlias = bytes | memoryview

_PREFIX = "blob-"
_DIGEST_BYTES = 20
_DIGEST = re.compile(rb"blob-([0-9a-f]{40})")
_SMALLEST_CHUNK, _LARGEST_CHUNK = 1024, 8192
# Multiplying by it mixes each byte with the 32 before it, which gives a rolling hash with no loop in Python.
_MIXER = int.from_bytes(hashlib.sha256(b"flowdeck").digest())
_MIXER_BYTES = 32
_HASH_BYTES = 4


def blob_digest(data: bytes) -> str:
    """Gives the name that these bytes are stored under. An event that holds the name keeps the blob for its run."""
    return _PREFIX + key_of(data).hex()


def key_of(data: Bytes) -> bytes:
    """Gives the digest as the tables hold it."""
    return hashlib.sha256(data).digest()[:_DIGEST_BYTES]


def keys_named_in(text: bytes) -> list[bytes]:
    return [bytes.fromhex(found.decode()) for found in _DIGEST.findall(text)]


names_a_blob = _DIGEST.search


def chunks_of(data: Bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yields each chunk after its key. Even an empty blob has one."""
    rest = memoryview(data)
    while len(rest) > _LARGEST_CHUNK:
        size = _SMALLEST_CHUNK + _lowest_hash_at(rest[_SMALLEST_CHUNK:_LARGEST_CHUNK])
        yield key_of(rest[:size]), rest[:size]
        rest = rest[size:]
    yield key_of(rest), rest


def _lowest_hash_at(window: memoryview) -> int:
    """Finds a place that depends on the content around it, and hardly on where the window starts."""
    product = int.from_bytes(window, "little") * _MIXER
    hashes = product.to_bytes(len(window) + _MIXER_BYTES, "little")[_MIXER_BYTES : len(window)]
    starts = hashes[:-_HASH_BYTES]
    first_byte = next(bytes([value]) for value in range(256) if value in starts)
    candidates = re.findall(re.escape(first_byte) + b"." * (_HASH_BYTES - 1), hashes, re.DOTALL)
    return _MIXER_BYTES + hashes.rfind(min(candidates))
