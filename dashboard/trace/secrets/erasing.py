"""Erases particular credentials from text and JSON, knowing only their lengths and salted digests."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from dashboard.trace.decoding import decode
from dashboard.trace.fields import MAX_HEADLINE_LENGTH, encode, mapping
from dashboard.trace.secrets.commands import may_run
from dashboard.trace.secrets.finding import ESCAPE, KEY_LINE, Secret, find_secrets, source_spans, unescaped
from dashboard.trace.secrets.shapes import PRIVATE_KEY

PURGED = "⟦purged⟧"
PURGED_TEXT = "⟦purged text⟧"
"""Stands where the text may have been a command or a path, rather than a credential."""

_MIN_KEY_LINE = 16
_MIN_CUT_LENGTH = 4
_TOKEN = re.compile(r"[A-Za-z0-9]+|\S")
_ORDINARY_WORD = re.compile(r".{,7}|[a-z_.]+|[A-Za-z_.-]{,15}|[\d.:TZ-]+")
_API_ID = re.compile(r"(?:sesn|sevt|sthr|toolu)_\w+")

Digest = tuple[int, str]
"""A text's length, and its salted hash."""


class _Span(NamedTuple):
    start: int
    end: int
    marker: str


def has_marker(raw: str, markers: Iterable[str] = (PURGED, PURGED_TEXT)) -> bool:
    """Takes ASCII-escaped JSON."""
    return any(encode(marker)[1:-1] in raw for marker in markers)


def digests_of(secret: Secret, salt: str) -> list[Digest]:
    """One for each line of a private key, since tools indent and number them."""
    return [(len(piece), _hash(piece, salt)) for piece in _pieces(secret)]


def digests_of_cuts(secret: Secret, salt: str) -> list[Digest]:
    """Of each start that a headline can end with. Together they give the credential away, so do not keep them."""
    first = _pieces(secret)[0]
    lengths = () if _ORDINARY_WORD.fullmatch(first) else range(_MIN_CUT_LENGTH, min(len(first), MAX_HEADLINE_LENGTH))
    return [(length, _hash(first[:length], salt)) for length in lengths]


def _pieces(secret: Secret) -> list[str]:
    if secret.kind != PRIVATE_KEY:
        return secret.value.split()
    return [line.lstrip("+") for line in KEY_LINE.findall(secret.value) if len(line) >= _MIN_KEY_LINE]


def _hash(text: str, salt: str) -> str:
    return hashlib.blake2s((salt + text).encode(errors="surrogatepass")).hexdigest()


class Eraser:
    def __init__(self, salt: str, digests: Iterable[Digest], cuts: Iterable[Digest] = ()) -> None:
        self._salt = salt
        self._cuts = {digest for _, digest in cuts}
        self._by_length: defaultdict[int, set[str]] = defaultdict(set)
        for length, digest in digests:
            self._by_length[length].add(digest)
        self._long_run = re.compile(rf"\S{{{min(self._by_length, default=1)},}}")

    def knows(self, secret: Secret) -> bool:
        return all(digest in self._by_length.get(length, ()) for length, digest in digests_of(secret, self._salt))

    def text(self, text: str, name: object = None) -> str:
        """`name` is that of the JSON member, which can be what shows its value to be a credential."""
        return _replaced(text, 0, self._spans(text, name))

    def value(self, value: Any) -> Any:
        return decode(self.json(encode(value)))

    def json(self, raw: str) -> str:
        """Returns `raw` itself if it holds none. It does not recurse, since values can be nested deeply."""
        root, has_changed = [decode(raw)], False
        pending: list[Any] = [root]
        while pending:
            parent = pending.pop()
            if isinstance(parent, list):
                has_changed |= self._across_blocks(parent)
            elif (names := list(map(self.text, parent))) != list(parent):
                renamed, has_changed = dict(zip(names, parent.values(), strict=True)), True
                parent.clear()
                parent.update(renamed)
            for key, item in enumerate(parent) if isinstance(parent, list) else parent.items():
                if isinstance(item, dict | list):
                    pending.append(item)
                elif isinstance(item, str) and (erased := self.text(item, key)) != item:
                    parent[key], has_changed = erased, True
        if not has_changed:
            return raw
        erased = encode(root[0])
        # An approver is shown a credential that the call might run, so erasing it hides a part of the command.
        hides_command = may_run(mapping(decode(raw)).get("input")) - may_run(mapping(root[0]).get("input"))
        return erased.replace(encode(PURGED)[1:-1], encode(PURGED_TEXT)[1:-1]) if hides_command else erased

    def _across_blocks(self, items: list[Any]) -> bool:
        blocks = [item for item in items if isinstance(item, dict) and isinstance(item.get("text"), str)]
        if len(blocks) < 2:
            return False
        starts = list(accumulate((len(block["text"]) for block in blocks), initial=0))
        spans = self._spans("".join(block["text"] for block in blocks), None)
        split = [span for span in spans if any(span.start < start < span.end for start in starts)]
        for block, start in zip(blocks, starts, strict=False):
            within = [span for span in split if span.end > start and span.start < start + len(block["text"])]
            block["text"] = _replaced(block["text"], start, within)
        return bool(split)

    def _spans(self, text: str, name: object) -> list[_Span]:
        plain = ESCAPE.sub(unescaped, text)
        hits, cuts = sorted(self._hits(plain)), list(self._cut_hits(plain))
        if not (hits or cuts) or _API_ID.fullmatch(text):
            return []
        source = source_spans(text)
        lead = f'{name}: "' if isinstance(name, str) and len(text.split(None, 1)) == 1 else ""
        secrets = find_secrets(f'{lead}{text}"' if lead else text)
        spans = [_Span(source(start)[0], source(end - 1)[1], PURGED) for start, end in cuts]
        for start, end in hits:
            hit = source(start)[0], source(end - 1)[1]
            is_word = _ORDINARY_WORD.fullmatch(plain[start:end])
            around = next((each for each in secrets if each.start <= hit[0] + len(lead) < each.end), None)
            if around is None or around.end < hit[1] + len(lead):
                spans += [] if is_word else [_Span(*hit, PURGED_TEXT)]
            elif around.value == plain[start:end] or not (is_word or _is_key_header(around, plain[start:end])):
                # All of the credential around it goes, since the rest would no longer be found and masked.
                spans.append(_Span(max(0, around.start - len(lead)), around.end - len(lead), PURGED))
        return sorted(set(spans))

    def _hits(self, plain: str) -> Iterator[tuple[int, int]]:
        """Tries each stretch of a known length that starts or ends where a word does."""
        for run in self._long_run.finditer(plain):
            edges = [token.start() for token in _TOKEN.finditer(plain, *run.span())] + [run.end()]
            for length, digests in self._by_length.items():
                for start in {*edges, *(edge - length for edge in edges)}:
                    fits = run.start() <= start <= run.end() - length
                    if fits and _hash(plain[start : start + length], self._salt) in digests:
                        yield start, start + length

    def _cut_hits(self, plain: str) -> Iterator[tuple[int, int]]:
        for mark in re.finditer("…", plain) if self._cuts else ():
            end = mark.start()
            starts = range(max(0, end - MAX_HEADLINE_LENGTH), end)
            start = next((start for start in starts if _hash(plain[start:end], self._salt) in self._cuts), None)
            if start is not None:
                yield start, end


def _is_key_header(secret: Secret, line: str) -> bool:
    """Different keys of one type can share their first line."""
    lines = _pieces(secret) if secret.kind == PRIVATE_KEY else []
    return len(lines) > 1 and line == lines[0]


def _replaced(text: str, offset: int, spans: list[_Span]) -> str:
    """`text` is the part from `offset` on of what was searched. Spans may overlap."""
    pieces, done = [], 0
    for start, end, marker in spans:
        if start - offset >= done:
            pieces += [text[done : start - offset], marker]
        done = max(done, end - offset)
    return "".join(pieces) + text[done:] if spans else text
