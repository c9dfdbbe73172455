"""What the routes that write have in common."""

from typing import Annotated, Any

from ninja import Header
from pydantic import BaseModel, ConfigDict, model_validator

from dashboard.actions.errors import Invalid
from dashboard.trace.fields import label

MAX_BODY_VALUES = 1_000

IdempotencyKey = Annotated[str, Header(alias="Idempotency-Key")]


class StrictBody(BaseModel):
    # Ignoring a misspelt field could widen a rule, let a tool run without approval or interrupt a whole session.
    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _check_size(cls, body: Any) -> Any:
        """Pydantic would check every item and keep an error for each, at a kilobyte apiece."""
        total, unvisited = 0, [("The body", body)]
        while unvisited:
            name, value = unvisited.pop()
            if not isinstance(value, dict | list):
                continue
            if (total := total + len(value)) > MAX_BODY_VALUES:
                size = f"{label(name)} has {len(value):,} items"
                raise Invalid(f"{size}, and a body can hold at most {MAX_BODY_VALUES:,} values in all.")
            unvisited += value.items() if isinstance(value, dict) else ((name, item) for item in value)
        return body
