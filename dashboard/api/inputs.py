"""What the routes that write have in common."""

from typing import Annotated

from ninja import Header
from pydantic import BaseModel, ConfigDict

Key = Annotated[str, Header(alias="Idempotency-Key")]


class Exact(BaseModel):
    # A misspelt field that was dropped could widen a rule, leave a tool unasked or interrupt a whole session.
    model_config = ConfigDict(extra="forbid", strict=True)
