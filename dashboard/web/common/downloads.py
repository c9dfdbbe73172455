"""Sends a file while it is being written."""

from collections.abc import AsyncIterator, Iterator
from typing import AnyStr

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

CSV = "text/csv; charset=utf-8"


def download(name: str, pieces: Iterator[AnyStr], content_type: str = CSV) -> StreamingHttpResponse:
    """`pieces` may query the database."""
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(_as_async(pieces), content_type, headers=headers)


async def _as_async(pieces: Iterator[AnyStr]) -> AsyncIterator[AnyStr]:
    """Under ASGI, Django would read a plain iterator into memory whole."""
    next_piece = sync_to_async(lambda: next(pieces, None))
    while piece := await next_piece():
        yield piece
