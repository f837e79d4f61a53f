"""Fits a conversation's images and PDF files to what its model takes."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import PurePath

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.messages import PDF, Attachment, Message, Part, Text
from flowdeck.engine.language import prompts
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError

# A page that is sent as it is costs several times its text, so longer files go as text.
_MOST_WHOLE_PAGES = 30
_MOST_WHOLE_BASE64 = 16_000_000
_TAKE_PDF = ("openai", "anthropic", "gemini", "vertex_ai")
# About what the providers count for an image or a page.
_TOKENS_PER_IMAGE = 1_600
_NO_VISION = re.compile(
    r"(not|no|n't|only|unknown|missing)\b.{0,50}\b(image|vision|multi-?modal)"
    r"|(image|vision|multi-?modal).{0,50}\b(not|only|un) ?(supported|enabled)|content\W* must be a string",
    re.IGNORECASE,
)


def attachments_in(messages: Sequence[Message]) -> list[Attachment]:
    return [part for message in messages for part in message.parts if isinstance(part, Attachment)]


def tokens_of_images(messages: Sequence[Message]) -> int:
    return _TOKENS_PER_IMAGE * sum(part.media_type != PDF for part in attachments_in(messages))


def load_files(messages: Sequence[Message], read_blob: Callable[[str], bytes]) -> dict[str, str]:
    """Gives each attachment in base64, by its digest."""
    digests = {part.digest for part in attachments_in(messages)}
    return {digest: base64.b64encode(read_blob(digest)).decode() for digest in digests}


def refuses_images(error: TransportError, messages: Sequence[Message]) -> bool:
    is_refusal = error.status in (400, 404, 415, 422, 500, 501)
    return is_refusal and bool(attachments_in(messages)) and bool(_NO_VISION.search(error.said))


def takes_images(llm: LLM, endpoint: Endpoint) -> bool:
    """A model that the catalog does not know is tried."""
    if llm.vision is not None:
        return llm.vision
    return endpoint.is_own_server or not endpoint.entry or bool(endpoint.entry.get("supports_vision"))


def fit_attachments(
    messages: list[Message], endpoint: Endpoint, files: Mapping[str, str], *, sees: bool, warn: Callable[[str], None]
) -> list[Message]:
    """Keeps each PDF file either as it is, or as its text and pictures. Raises ModelError for what cannot be sent."""
    if not (attached := attachments_in(messages)):
        return messages
    whole = _sent_whole(attached, endpoint, files) if sees else []
    if not sees and (images := [part for part in attached if part.media_type != PDF]):
        remedy = "Name a model with vision, or write `vision: true` under `llm` if this is one"
        if needed := [part for part in images if not part.optional]:
            raise ModelError("refusal", f"it takes no images, so it cannot be shown {_names(needed)}. {remedy}")
        warn(f"takes no images, so it was not shown {_names(images)}. {remedy}.")
    return [_fitted(message, whole, sees) if message.parts_of(Attachment) else message for message in messages]


def labelled(message: Message) -> Iterator[Text | Attachment]:
    """Yields the message's text and then its attachments, each under its name if there are several."""
    if message.text.strip():
        yield Text(message.text)
    attached = message.parts_of(Attachment)
    for part in attached:
        if len(attached) > 1:
            yield Text(prompts.ATTACHMENT_LABEL.format(name=part.name))
        yield part


def with_tool_images_apart(messages: list[Message]) -> list[Message]:
    """Moves the images in a turn's results to a message after them, for protocols whose results are only text."""
    moved: list[Message] = []
    for is_result, group in groupby(messages, key=lambda message: message.role == "tool"):
        run = list(group)
        if is_result and (images := attachments_in(run)):
            moved += [Message("tool", tuple(_without_attachments(result))) for result in run]
            moved.append(Message("user", (Text(prompts.TOOL_IMAGES), *images)))
        else:
            moved += run
    return moved


def data_url(part: Attachment, files: Mapping[str, str]) -> str:
    return f"data:{part.media_type};base64,{files[part.digest]}"


def pdf_name(part: Attachment) -> str:
    """OpenAI goes by the suffix."""
    return PurePath(part.name).stem + ".pdf"


def _sent_whole(attached: list[Attachment], endpoint: Endpoint, files: Mapping[str, str]) -> list[Attachment]:
    """A server at another address often takes no files, whatever model is behind it."""
    if endpoint.base_url or endpoint.provider not in _TAKE_PDF or not endpoint.entry.get("supports_pdf_input"):
        return []
    whole, pages, size = [], 0, 0
    for part in (part for part in attached if part.media_type == PDF):
        pages, size = pages + part.pages, size + len(files[part.digest])
        if pages <= _MOST_WHOLE_PAGES and size <= _MOST_WHOLE_BASE64:
            whole.append(part)
    return whole


def _fitted(message: Message, whole: list[Attachment], sees: bool) -> Message:
    parts = _without_attachments(message)
    attached = message.parts_of(Attachment)
    as_they_are = [part for part in attached if part in whole]
    for file in as_they_are:
        parts = [
            Text(prompts.without_text_of(file.name, part.text)) if isinstance(part, Text) else part for part in parts
        ]
    their_pages = tuple(f"{file.name}, page " for file in as_they_are)
    for part in attached:
        if part.media_type == PDF:
            parts += [part] if part in as_they_are else []
        elif not sees:
            parts.append(Text(prompts.IMAGE_LEFT_OUT.format(name=part.name)))
        elif not part.name.startswith(their_pages):
            parts.append(part)
    return Message(message.role, tuple(parts))


def _without_attachments(message: Message) -> list[Part]:
    return [part for part in message.parts if not isinstance(part, Attachment)]


def _names(images: list[Attachment]) -> str:
    return repr(images[0].name) + (f" and {len(images) - 1} more" if len(images) > 1 else "")
