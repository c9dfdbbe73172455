"""The one way in which a page changes, whether the socket or a response brings the change."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, JsonResponse
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe

from dashboard.trace.fields import Json
from dashboard.web.live import swaps

FRAME_CHARACTERS = 128 * 1024


@dataclass(frozen=True)
class Patch:
    """Makes the element `id` look like `html`, or removes it if that is empty. Applying it twice changes nothing.

    A page that lacks the element adds it to the list `into`, by its `data-order` or else at the end.
    """

    id: str
    html: str = ""
    into: str = ""

    @classmethod
    def render(cls, element: str, template: str, context: dict[str, Any], into: str = "") -> "Patch":
        """Renders with no request, since every viewer gets the same text."""
        return cls(element, mark_safe(render_to_string(template, context)), into)

    def __str__(self) -> str:
        if not self.html:
            return swaps.remove(self.id)
        html = mark_safe(self.html)
        return swaps.upsert(html, self.into) if self.into else swaps.morph(html)

    def as_json(self) -> Json:
        return {"id": self.id, "html": self.html, "into": self.into}


def in_frames(patches: Iterable[Patch]) -> Iterator[list[Json]]:
    """Splits patches into at least one group, each small enough for a frame unless a single patch is not."""
    group: list[Json] = []
    size = 0
    for patch in patches:
        if group and size + len(patch.html) > FRAME_CHARACTERS:
            yield group
            group, size = [], 0
        group.append(patch.as_json())
        size += len(patch.html)
    yield group


def wants_patches(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def patch_response(patches: Iterable[Patch], notice: str = "", status: int = 200) -> JsonResponse:
    return JsonResponse({"patches": [patch.as_json() for patch in patches], "notice": notice}, status=status)
