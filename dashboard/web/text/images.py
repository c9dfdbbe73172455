"""Decodes the raster images that events carry."""

import re
from base64 import b64decode
from typing import Any

from dashboard.web.text.blocks import inline_image

_SIGNATURE = re.compile(rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)


class BrokenImage(Exception):
    """Its message is for the reader."""


def decode_image(block: Any) -> tuple[str, bytes]:
    """The media type and the bytes."""
    image = inline_image(block)
    if image is None:
        raise BrokenImage("This block holds no PNG, JPEG, GIF or WebP image.")
    media_type, data = image
    try:
        content = b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise BrokenImage("This image cannot be shown: its base64 is broken.") from None
    if not _SIGNATURE.match(content):
        raise BrokenImage("This image cannot be shown: its bytes are not PNG, JPEG, GIF or WebP.")
    return media_type, content
