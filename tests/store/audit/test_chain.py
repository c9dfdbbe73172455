from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models import QuerySet
from hypothesis import assume, given
from hypothesis import strategies as st

from dashboard.store import audit
from dashboard.store.audit.verification import BrokenChain, verify
from dashboard.store.models import AuditEntry, AuditHead
from dashboard.store.models.audit import AppendOnlyError
from dashboard.trace.fields import storable
from tests.support.server import Server

LENGTH = 5
TEXT_COLUMNS = [field.name for field in AuditEntry._meta.fields if field.name not in ("number", "at")]
numbers = st.integers(1, LENGTH)


@pytest.fixture
def chain(db):
    return [audit.record(audit.SYSTEM, "note.made", text=f"\0\ud800 {number}") for number in range(LENGTH)]


def unguarded(**lookups):
    return QuerySet(AuditEntry).filter(**lookups)


def fault_after(tamper):
    with transaction.atomic():
        tamper()
        with pytest.raises(BrokenChain) as fault:
            verify()
        transaction.set_rollback(True)
    return str(fault.value)


@given(number=numbers, column=st.sampled_from(TEXT_COLUMNS), text=st.text().map(storable))
def test_any_change_to_a_text_is_found(chain, number, column, text):
    assume(text != getattr(chain[number - 1], column))
    assert fault_after(lambda: unguarded(number=number).update(**{column: text})) == f"Entry {number} was changed."


@given(number=numbers, shift=st.integers(-(10**15), 10**15).filter(bool))
def test_any_change_to_a_time_is_found(chain, number, shift):
    at = chain[number - 1].at + timedelta(microseconds=shift)
    assert fault_after(lambda: unguarded(number=number).update(at=at)) == f"Entry {number} was changed."


@given(number=numbers, new=st.integers(-9, 0) | st.integers(LENGTH + 1, 99))
def test_any_change_to_a_number_is_found(chain, number, new):
    fault = fault_after(lambda: unguarded(number=number).update(number=new))
    assert fault in (f"Entry {number} was removed.", f"Entry {new} was changed.")


@given(removed=st.sets(numbers, min_size=1), goes_on=st.booleans())
def test_any_removal_is_found_also_after_more_is_recorded(chain, removed, goes_on):
    def tamper():
        unguarded(number__in=removed).delete()
        if goes_on:
            audit.record(audit.SYSTEM, "note.made")

    assert fault_after(tamper) == f"Entry {min(removed)} was removed."


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite stores such a time.")
def test_a_time_that_is_no_time_is_named(chain):
    sql = f"UPDATE {AuditEntry._meta.db_table} SET at = '2026-13-45 00:00:00' WHERE number = 3"
    assert fault_after(lambda: connection.cursor().execute(sql)) == "Entry 3 was changed."


def test_a_cut_that_also_moves_the_head_is_found_only_by_a_hash_kept_elsewhere(chain):
    assert verify(chain[1].hash) == (LENGTH, chain[-1].hash)
    unguarded(number=LENGTH).delete()
    AuditHead.objects.update(number=LENGTH - 1, hash=chain[-2].hash)
    assert verify().number == LENGTH - 1
    with pytest.raises(BrokenChain, match="rewritten"):
        verify(chain[-1].hash)


def test_a_lost_head_is_reported_and_stops_no_decision(chain):
    assert "stored head" in fault_after(AuditHead.objects.all().delete)
    AuditHead.objects.all().delete()
    assert audit.record(audit.SYSTEM, "note.made").number == LENGTH + 1


def test_the_model_refuses_every_update_and_removal(chain):
    entries = AuditEntry.objects.all()
    for attempt in (chain[0].save, chain[0].delete, entries.delete, lambda: entries.update(action="")):
        with pytest.raises(AppendOnlyError):
            attempt()
    assert verify().number == LENGTH


@pytest.mark.slow
def test_the_command_prints_the_head_and_fails_on_a_hash_that_is_gone(tmp_path):
    install = Server(tmp_path)
    install.add_user("oncall")
    summary, _, head = install.run("verify_audit").stdout.strip().rpartition(" ")
    assert (summary, len(head)) == ("The audit is intact: 1 entry, head", 64)
    failed = install.run("verify_audit", "--expect", head[::-1])
    assert (failed.returncode, failed.stderr.count("\n")) == (1, 1)
    assert "not intact" in failed.stderr
