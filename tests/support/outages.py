from threading import Event

from django.db import OperationalError


def fail_once(monkeypatch, module, name, *, is_done=True):
    """The connection breaks at the next call, after it has committed or before. Returns a test of whether it has."""
    real, has_failed = getattr(module, name), Event()

    def failing(*arguments, **options):
        if has_failed.is_set():
            return real(*arguments, **options)
        if is_done:
            real(*arguments, **options)
        has_failed.set()
        raise OperationalError("the connection is lost")

    monkeypatch.setattr(module, name, failing)
    return has_failed.is_set
