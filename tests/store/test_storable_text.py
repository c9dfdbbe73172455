import pytest

from dashboard.store import audit
from dashboard.store.audit.verification import verify
from dashboard.store.models import AuditEntry, Rule

pytestmark = pytest.mark.django_db

TEXT = "a\0b\ud800c"


@pytest.mark.parametrize("lookup", ["exact", "iexact", "contains", "icontains", "startswith", "iendswith", "in"])
def test_text_that_a_database_refuses_is_saved_as_escapes_and_found_again(lookup):
    Rule.objects.bulk_create([Rule(name=TEXT), Rule(name="a"), Rule(name="abc")])
    found = Rule.objects.filter(**{f"name__{lookup}": [TEXT] if lookup == "in" else TEXT})
    assert [rule.name for rule in found] == ["a\\u0000b\\ud800c"]


def test_an_audit_entry_with_such_text_still_verifies():
    audit.record(audit.Actor("rule", TEXT, TEXT), "note.made", session_id=TEXT, call_id=TEXT)
    assert verify().hash == AuditEntry.objects.get(session_id=TEXT).hash
