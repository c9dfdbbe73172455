"""A session's open workflow runs. No route lists them, so the log is the only source."""

from dashboard.store.database.revisions import Revision
from dashboard.store.models import Session
from dashboard.trace.events import RUN_CREATED, RUN_ENDED, Category
from dashboard.trace.fields import label


def count_open_runs(revision: Revision) -> None:
    revision.session.open_runs = len(_open_run_ids(revision.session))
    revision.mark_state_stale()


def threads_of_open_runs(session: Session) -> set[str]:
    if not session.open_runs:
        return set()
    threads = session.threads.filter(workflow_run_id__in=_open_run_ids(session) - {""})
    return set(threads.values_list("thread_id", flat=True))


def _open_run_ids(session: Session) -> set[str]:
    ids: dict[str, set[str]] = {RUN_CREATED: set(), RUN_ENDED: set()}
    for event in session.events.filter(category=Category.OTHER, type__in=ids):
        ids[event.type].add(label(event.data.get("workflow_run_id")))
    return ids[RUN_CREATED] - ids[RUN_ENDED]
