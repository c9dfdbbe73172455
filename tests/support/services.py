"""Real Postgres and Redis servers on loopback, each in a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest
from redis import Redis, RedisError

from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    """Debian keeps Postgres's programs off the PATH."""
    found = max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"The tests of several processes need `{name}`.")
    return str(found)


class Service:
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.port = free_port()
        self.folder = tempfile.mkdtemp(prefix="threadboard-service-")
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_error):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        self.run_as = {}

    def start(self):
        self.process = subprocess.Popen(
            self.command(), cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **self.run_as
        )
        until(self.answers, timeout=60)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def restart(self):
        self.stop()
        self.start()


class Postgres(Service):
    stop_signal = signal.SIGINT  # Does not wait for clients.

    @property
    def url(self):
        return f"postgres://postgres@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        self.run_as = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses root.
        if self.run_as:
            shutil.chown(self.folder, "nobody")
        options = "--username=postgres --auth=trust --encoding=UTF8 --no-locale --no-sync -D data"
        command = [program("initdb"), *options.split()]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self.run_as)

    def command(self):
        # A shutdown waits this long for a client that was paused while it connected. The default is a minute.
        timeout = "--authentication_timeout=10"
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", timeout]

    def answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class RedisServer(Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            with Redis.from_url(self.url, retry=None) as redis:
                return redis.ping()
        except RedisError:
            return False


if __name__ == "__main__":
    # Runs a command, such as `make test`, with the tests' database on a Postgres of its own.
    with Postgres() as postgres:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": postgres.url}).returncode)
