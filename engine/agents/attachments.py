"""Turns files, and the images that tools give, into what the journal keeps and a conversation carries."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from flowdeck.engine.base.data import Data, as_text, to_data
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.documents.content import Document, Picture
from flowdeck.engine.documents.files import DocumentError, is_image, kind_by_name, load
from flowdeck.engine.documents.reading import read_document
from flowdeck.engine.execution.effects import Outcome
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.messages import PDF, AttachedFile, Attachment, Message, Text
from flowdeck.engine.language import prompts
from flowdeck.engine.tools.base import ToolError

# Stores bytes, and gives their digest.
Keep = Callable[[bytes], str]


def attach_file(path: Path, name: str, keep: Keep) -> AttachedFile:
    """Reads the file as it is now. Raises DocumentError."""
    data = load(path, name)
    document = read_document(data, name)
    parts = [_kept(picture, keep, optional=picture.optional) for picture in document.pictures]
    # One that opens without a password may still be encrypted, and providers refuse those.
    if document.pages and b"/Encrypt" not in data:
        parts.append(Attachment(keep(data), PDF, name, optional=True, pages=document.pages))
    return AttachedFile(name, document.text, tuple(parts), tuple(document.warnings))


def task_message(prompt: str, files: Sequence[AttachedFile], ending: str) -> Message:
    """Builds the message that sets an agent its task. The text of each file follows the prompt."""
    text = "\n\n".join((prompt, *(prompts.attached_file(file.name, file.text) for file in files)))
    return Message("user", (Text(text + ending), *(part for file in files for part in file.parts)))


async def outcome_of_tool(frame: Frame, tool_name: str, result: Data) -> Outcome:
    """Takes the images out of what a tool gave, and stores them. Raises ToolError for one that cannot be read."""
    values = result if isinstance(result, list | tuple) else [result]
    if not any(map(_may_hold_images, values)):
        return Outcome(result)
    try:
        documents = await in_thread(lambda: [_as_document(value, f"the image from {tool_name}") for value in values])
    except DocumentError as error:
        raise ToolError(str(error)) from None
    for warning in (warning for document in documents for warning in document.warnings):
        frame.warn(warning)
    keep = partial(frame.run.journal.store.put_blob, frame.run.view.id)
    # A model without vision is told of these, and goes on: it may have other ways.
    pictures = [picture for document in documents for picture in document.pictures]
    attached = await in_thread(lambda: tuple(_kept(picture, keep, optional=True) for picture in pictures))
    return Outcome("\n".join(document.text for document in documents if document.text), attachments=attached)


def images_from_call(frame: Frame) -> Sequence[Attachment]:
    """Gives the images that the tool call at this frame has on record."""
    last = frame.node.latest_attempt("call")
    return last.ended.attachments if last and last.ended and frame.node.state == "done" else ()


def _may_hold_images(value: object) -> bool:
    if isinstance(value, bytes):
        return is_image(value)
    if isinstance(value, Path):
        return kind_by_name(value.name) == "image" and value.is_file()
    # A tool that made one of Pillow's images has imported it.
    pillow = sys.modules.get("PIL.Image")
    return isinstance(value, Document) or (pillow is not None and isinstance(value, pillow.Image))


def _as_document(value: Data, name: str) -> Document:
    from flowdeck.engine.documents import images

    if not _may_hold_images(value):
        return Document(as_text(to_data(value)))
    if isinstance(value, Document):
        return value
    if isinstance(value, Path):
        return Document(str(value), images.read_image(load(value, value.name), value.name))
    pictures = images.read_image(value, name) if isinstance(value, bytes) else [images.picture_of(value.copy(), name)]
    return Document(prompts.IMAGE, pictures)


def _kept(picture: Picture, keep: Keep, *, optional: bool) -> Attachment:
    return Attachment(keep(picture.data), picture.media_type, picture.name, optional)
