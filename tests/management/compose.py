"""The services of docker-compose.yml as plain processes. Only paths, hosts and ports are changed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.support.server import Server
from tests.support.services import Postgres, RedisServer, free_port, program

FILE = Path(__file__).parents[2] / "docker-compose.yml"


def compose(folder, *arguments):
    """Runs Compose on a copy of the file, with no variable set but those in the folder's `.env`."""
    shutil.copy(FILE, folder)
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
            done = subprocess.run([*command, *arguments], cwd=folder, env=env, capture_output=True, text=True)
            assert (done.returncode, done.stderr) == (0, "")
            return done.stdout
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("These tests need Docker Compose v2.")


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.secrets = folder / "secrets"
        self.secrets.mkdir()
        self.ports = {port: free_port() for port in ("5432", "6379", "8000")}
        self.services = json.loads(compose(folder, "--profile", "demo", "config", "--format", "json"))["services"]

    def local(self, text):
        changes = {"$$": "$", "/secrets": self.secrets, "0.0.0.0": "127.0.0.1"}
        changes |= {"@postgres:": "@127.0.0.1:", "@redis:": "@127.0.0.1:"}
        pattern = "|".join([*map(re.escape, changes), *(rf"\b{port}\b" for port in self.ports)])
        changes |= self.ports
        return re.sub(pattern, lambda found: str(changes[found[0]]), text)

    def command(self, name):
        return [self.local(word) for word in self.services[name]["command"]]

    def environment(self, name):
        settings = self.services[name].get("environment", {})
        return {
            key: str(self.folder / "data") if text == "/data" else self.local(text) for key, text in settings.items()
        }

    def make_secrets(self):
        subprocess.run(self.command("secrets"), check=True)
        return {file.name: file.read_text() for file in self.secrets.iterdir()}

    def threadboard(self, name):
        script, *arguments = self.command(name)
        assert script == "threadboard"
        server = Server(self.folder, *arguments, **self.environment(name))
        server.port = self.ports["8000"]
        return server

    def is_healthy(self, name):
        kind, *words = map(self.local, self.services[name]["healthcheck"]["test"])
        path = os.pathsep.join(
            [str(Path(sys.executable).parent), str(Path(program("initdb")).parent), os.environ["PATH"]]
        )
        env = {"PATH": path} | self.environment(name)
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True).returncode == 0


class ComposedRedis(RedisServer):
    def __init__(self, stack):
        self.stack = stack

    def command(self):
        return [*self.stack.command("redis"), "--bind", "127.0.0.1"]

    def answers(self):
        return self.stack.is_healthy("redis")


class ComposedPostgres(Postgres):
    """Also does what the image does with its POSTGRES_ variables."""

    def __init__(self, stack):
        self.stack = stack

    def __enter__(self):
        super().__enter__()
        settings = self.stack.environment("postgres")
        user, password = settings["POSTGRES_USER"], Path(settings["POSTGRES_PASSWORD_FILE"]).read_text()
        with psycopg.connect(self.url, autocommit=True) as admin:
            admin.execute(f"CREATE USER {user} SUPERUSER PASSWORD '{password}'")
            admin.execute(f"CREATE DATABASE {settings['POSTGRES_DB']} OWNER {user}")
        return self

    def prepare(self):
        super().prepare()
        self.port = self.stack.ports["5432"]
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        Path(self.folder, "data", "pg_hba.conf").write_text(rules)

    def command(self):
        return super().command() + self.stack.command("postgres")[1:]

    def answers(self):
        return self.stack.is_healthy("postgres")
