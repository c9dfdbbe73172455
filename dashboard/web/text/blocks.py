"""Content blocks as the parts of a body. Nothing that a block points at is ever fetched."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from django.template.defaultfilters import filesizeformat

from dashboard.trace.fields import Json, label, mapping, sequence, text_of
from dashboard.web.text.escaping import as_json

RASTER_TYPES = {"image/png": "PNG", "image/jpeg": "JPEG", "image/gif": "GIF", "image/webp": "WebP"}


@dataclass(frozen=True)
class Part:
    """Bare text, or with a `kind` a captioned block."""

    text: str = ""
    kind: str = ""
    title: str = ""
    remark: str = ""
    is_image: bool = False
    """An inline raster image, which Threadboard serves itself."""
    index: int = 0
    runs: tuple[tuple[int, str], ...] = ()
    """Where each run of one colour ends, and its CSS classes."""
    is_formatted: bool = False
    """The text is not the event's own, character for character."""


def parts_of(content: Any) -> list[Part]:
    if isinstance(content, str):
        return [Part(content)] if content else []
    parts = (replace(_part(block), index=index) for index, block in enumerate(sequence(content)))
    return [part for part in parts if part.text or part.kind]


def inline_image(block: Any) -> tuple[str, str] | None:
    """The media type and the base64 of a block that holds a raster image."""
    source = mapping(mapping(block).get("source"))
    media_type, data = label(source.get("media_type")), source.get("data")
    is_inline = mapping(block).get("type") == "image" and source.get("type") == "base64"
    return (media_type, data) if is_inline and media_type in RASTER_TYPES and isinstance(data, str) else None


def _part(block: Any) -> Part:
    named = mapping(block)
    kind = label(named.get("type"))
    if kind in _BLOCKS:
        return _BLOCKS[kind](named)
    if isinstance(named.get("text"), str):
        return Part(named["text"])
    return Part(as_json(block), f"{kind or 'Unknown'} block")


def _image(block: Json) -> Part:
    if image := inline_image(block):
        return Part(kind="Image", remark=f"{RASTER_TYPES[image[0]]}, {_size(image[1])}", is_image=True)
    return Part(kind="Image", remark=_source(mapping(block.get("source"))))


def _document(block: Json) -> Part:
    source = mapping(block.get("source"))
    is_text = source.get("type") == "text"
    texts = (text_of(block.get("context")), text_of(source.get("data")) if is_text else "")
    return Part(
        "\n\n".join(filter(None, texts)), "Document", label(block.get("title")), "" if is_text else _source(source)
    )


def _search_result(block: Json) -> Part:
    return Part(text_of(block.get("content")), "Search result", label(block.get("title")), label(block.get("source")))


def _source(source: Json) -> str:
    match source:
        case {"type": "url", "url": str(url)}:
            return f"Not loaded: {label(url)}"
        case {"type": "file", "file_id": str(file_id)}:
            return f"Not loaded: uploaded file {label(file_id)}"
        case {"type": "base64", "media_type": str(media_type), "data": str(data)}:
            return f"Not shown: {label(media_type)}, {_size(data)}"
    return "Not shown: its source is of an unknown kind"


def _size(base64: str) -> str:
    return filesizeformat(len(base64) * 3 // 4).replace("\xa0", " ")


_BLOCKS: dict[str, Callable[[Json], Part]] = {
    "image": _image,
    "document": _document,
    "search_result": _search_result,
    "redacted": lambda block: Part(kind="Redacted", remark="The API withholds this content."),
}
