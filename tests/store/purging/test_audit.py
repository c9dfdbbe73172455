import io
import re
from pathlib import Path

import pytest
from django.db.models import QuerySet

from dashboard.store import audit
from dashboard.store.audit import export, redaction
from dashboard.store.audit.verification import BrokenChain, verify
from dashboard.store.database.transactions import writing
from dashboard.store.models import AuditEntry
from tests.store.purging.purging import S, purge
from tests.support.credentials import github_token
from tests.support.events import message, store

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def head(admin):
    """From before two purges that both changed entry 1."""
    with writing():
        audit.record(audit.SYSTEM, "request.decided", result="allow", input=[github_token(1), github_token(2)])
        noted = audit.record(audit.SYSTEM, "note.added", text="Plain").hash
    for seed in (1, 2):
        store(S, printed := message(github_token(seed)))
        purge(admin, printed)
    return noted


def change(number, **values):
    QuerySet(AuditEntry).filter(number=number).update(**values)


def test_an_earlier_head_and_the_documented_recipe_still_pass(head, monkeypatch, capsys):
    assert AuditEntry.objects.get(number=1).details == {"result": "allow", "input": ["⟦purged text⟧"] * 2}
    assert verify(head).number == 8
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(export.as_json_lines(AuditEntry.objects.all(), exact=True))))
    exec(re.search(r"```python\n(.*?)```", Path("docs/audit.md").read_text(), re.DOTALL)[1], {})
    assert f" redacted\n2 {head}\n" in capsys.readouterr().out


@pytest.mark.parametrize("number", [1, 2, 4])
def test_a_changed_entry_is_still_found(head, number):
    change(number, actor_name="someone else")
    with pytest.raises(BrokenChain, match=f"Entry {number} was changed"):
        verify()


def test_a_change_passed_off_as_a_purge_fails_against_an_earlier_head(head, settings):
    change(2, actor_name="⟦purged⟧")
    key, settings.SECRET_KEY = settings.SECRET_KEY, "what a forger might try"
    with writing():
        redaction.record_redaction([2], purge=1)
    settings.SECRET_KEY = key
    with pytest.raises(BrokenChain, match="Entry 9 claims a purge"):
        verify(head)
