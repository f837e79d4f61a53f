"""Turns the result of an MCP call into what the model is told."""

import base64
import json
from contextlib import suppress

from mcp import types

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.documents.files import is_image


def content_of(result: types.CallToolResult) -> Data:
    """Its text, followed by its structured content unless the text is only a copy of that."""
    texts = [_text_of(block) for block in result.content if not _image_of(block)]
    text, data = "\n".join(texts), result.structured_content
    if not text and not any(map(_binary_of, result.content)):
        return data
    if data in (None, {}) or _is_copy(data, texts):
        return text
    shown = as_text(data)
    for encoded in filter(None, map(_binary_of, result.content)):
        shown = shown.replace(encoded, "[left out]")
    return f"{text}\n{shown}"


def with_images(result: types.CallToolResult) -> Data:
    """Gives its content, followed by the bytes of each image if it has any."""
    images = list(filter(None, map(_image_of, result.content)))
    return [content_of(result), *images] if images else content_of(result)


def _image_of(block: types.ContentBlock) -> bytes | None:
    with suppress(ValueError):
        if is_image(data := base64.b64decode(_binary_of(block))):
            return data
    return None


def _is_copy(data: Data, texts: list[str]) -> bool:
    """The SDKs wrap a value that is no object in one field, and send a list as one block for each item."""
    values = [_parsed(text) for text in texts]
    copies = [*texts, *values, texts, values]
    is_wrapped = isinstance(data, dict) and len(data) == 1
    return data in copies or (is_wrapped and next(iter(data.values())) in copies)


def _parsed(text: str) -> Data:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[{block.name}]({block.uri})"
    return f"[{block.type} left out: only text and images reach the model]"


def _binary_of(block: types.ContentBlock) -> str:
    match block:
        case types.ImageContent(data=encoded) | types.AudioContent(data=encoded):
            return encoded
        case types.EmbeddedResource(resource=types.BlobResourceContents(blob=encoded)):
            return encoded
    return ""
