"""Server-sent events. The libraries for this read line by line, which costs more than storing the events does."""

import io
from codecs import getincrementaldecoder
from collections.abc import Iterator


class EventParser:
    def __init__(self) -> None:
        self._decoder = io.IncrementalNewlineDecoder(getincrementaldecoder("utf-8-sig")("replace"), translate=True)
        self._unended_line: list[str] = []
        self._name = ""
        self._data: list[str] = []

    def events(self, chunk: bytes) -> Iterator[tuple[str, str]]:
        """The name and the data of each event that `chunk` completes. An empty chunk ends the stream."""
        *lines, rest = self._decoder.decode(chunk, final=not chunk).split("\n")
        if lines:
            lines[0], self._unended_line = "".join([*self._unended_line, lines[0]]), []
        self._unended_line.append(rest)
        for line in lines:
            field, _, value = line.partition(":")
            if field == "data":
                self._data.append(value.removeprefix(" "))
            elif field == "event":
                self._name = value.removeprefix(" ")
            elif not line:
                name, data, self._name, self._data = self._name, "\n".join(self._data), "", []
                if data:
                    yield name, data
