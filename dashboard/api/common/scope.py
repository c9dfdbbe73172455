from ninja import Field, Schema

from dashboard.actions.errors import Invalid
from dashboard.store.sessions.scope import Scope, read_pairs


class ScopeQuery(Schema):
    environment_id: str = ""
    metadata: list[str] = Field([], description="`KEY:VALUE`, split at the first colon. If it repeats, all must hold.")

    def scope(self) -> Scope:
        try:
            return Scope(self.environment_id.strip(), read_pairs(self.metadata))
        except ValueError as error:
            raise Invalid(f"metadata: {error}.") from None
