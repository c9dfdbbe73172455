from collections.abc import Mapping
from typing import Any

from django import forms

from dashboard.store.audit import queries
from dashboard.web.audit.lines import ACTOR_TYPES, RESULTS, title_of
from dashboard.web.common.filters import FilterForm, ParameterField, choice_field, number_field

_SEARCH_BOX = forms.SearchInput({"autocapitalize": "none"})


class AuditFilterForm(FilterForm):
    action = ParameterField(widget=forms.Select)
    result = choice_field(RESULTS)
    actor_type = choice_field(ACTOR_TYPES, "Done by")
    actor = ParameterField(label="Person or rule", widget=_SEARCH_BOX)
    session_id = ParameterField(widget=_SEARCH_BOX)
    call_id = ParameterField(widget=_SEARCH_BOX)
    before = number_field(2**63 - 1)

    def __init__(self, query: Mapping[str, Any]) -> None:
        super().__init__({name: value.strip() for name, value in query.items()})
        self.fields["action"].widget.choices = self._action_choices

    def entries(self) -> queries.Entries:
        """All that match, whichever page `before` asks for."""
        names = ("action", "result", "actor_type", "actor", "session_id", "call_id")
        return queries.matching(self.days_chosen, **{name: self.cleaned_data[name] for name in names})

    def _action_choices(self) -> dict[str, str]:
        choices = {"": "Any"}
        for action in queries.actions():
            family = action.partition(".")[0]
            choices |= {family: f"{title_of(family)}: all", action: f"\N{EM SPACE}{title_of(action)}"}
        chosen = self.data.get("action", "")
        return choices if chosen in choices else choices | {chosen: chosen}
