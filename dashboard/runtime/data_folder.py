"""The private folder that holds the SQLite file, the generated secret and the locks."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock


def create_folder(folder: Path) -> None:
    with _explaining_errors(folder):
        if not folder.parent.exists():
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)


def read_secret(folder: Path) -> str:
    """Creates the folder and the secret on first use. Processes that start together get the same one."""
    create_folder(folder)
    file = folder / "secret"
    with _explaining_errors(folder), FileLock(folder / "secret.lock"):
        file.touch(mode=0o600)
        if not file.read_text().strip():
            file.write_text(secrets.token_urlsafe(48))
        return file.read_text().strip()


@contextmanager
def _explaining_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot use the data folder {folder}: {error.strerror}. Set THREADBOARD_DATA_DIR to a writable folder."
        ) from None
