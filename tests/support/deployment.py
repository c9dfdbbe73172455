"""Threadboard as real processes: one that does everything, or web processes and followers over Postgres and Redis."""

import resource
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import psycopg

from tests.support.server import Server
from tests.support.services import Postgres, RedisServer


class Deployment:
    """`webs` and `followers` are `Server`s. In the embedded set-up, one process is in both lists."""

    def __init__(self, folder, api_url, *, scaled=False, webs=1, followers=2, **settings):
        self._folder = folder
        self._counts = (webs, followers) if scaled else None
        self.settings = {"ANTHROPIC_BASE_URL": api_url, "ANTHROPIC_API_KEY": "sim-key", **settings}
        self.postgres = self.redis = None

    def __enter__(self):
        with ExitStack() as self._stack:
            if self._counts:
                self.postgres = self._stack.enter_context(Postgres())
                self.redis = self._stack.enter_context(RedisServer())
                self.settings |= {"DATABASE_URL": self.postgres.url, "REDIS_URL": self.redis.url}
                self.webs = [self.start("serve", "--no-follow") for _ in range(self._counts[0])]
                self.followers = [self.start("follow") for _ in range(self._counts[1])]
            else:
                self.webs = self.followers = [self.start("serve")]
            self.web = self.webs[0]
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_error):
        self._stack.close()

    @property
    def processes(self):
        return list(dict.fromkeys(self.webs + self.followers))

    def start(self, *arguments):
        return self._stack.enter_context(Server(self._folder, *arguments, **self.settings))

    @contextmanager
    def refusing_writes(self):
        """Postgres turns read-only, as after a failover. SQLite's process can write to no file, as on a full disk."""
        switch = self._set_read_only if self.postgres else self._forbid_file_writes
        switch(True)
        try:
            yield
        finally:
            switch(False)

    def _set_read_only(self, is_on):
        with psycopg.connect(self.postgres.url, autocommit=True) as connection:
            connection.execute(f"ALTER SYSTEM SET default_transaction_read_only = {is_on}")
            connection.execute("SELECT pg_reload_conf()")

    def _forbid_file_writes(self, is_on):
        usual, highest = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(self.web.process.pid, resource.RLIMIT_FSIZE, (0 if is_on else usual, highest))

    def query(self, sql):
        if self.postgres:
            connection = psycopg.connect(self.postgres.url)
        else:
            connection = sqlite3.connect(self.web.data_dir / "threadboard.sqlite3")
        with closing(connection):
            return connection.execute(sql).fetchall()
