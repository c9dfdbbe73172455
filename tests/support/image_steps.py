"""Runs the Dockerfile's steps with no Docker engine: `python -m tests.support.image_steps /usr/bin/python3`.

Each stage is an empty folder, and its base image a new virtual environment. Root becomes `nobody`, so the step that
adds the image's user only makes its folder. It finds missing files and wrong commands, not missing system packages.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from tests.support.services import free_port
from tests.support.waiting import until

PROJECT = Path(__file__).parents[2]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


class Build:
    def __init__(self, folder, python):
        self.folder, self.python = folder, python
        self.context, self.root = folder / "context", folder / "root"
        self.context.mkdir()
        for name in re.findall(r"^!(.+)", (PROJECT / ".dockerignore").read_text(), re.MULTILINE):
            subprocess.run(["cp", "-r", PROJECT / name, self.context], check=True)
        subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)

    def shell(self, command):
        subprocess.run(["sh", "-ec", command], cwd=self.workdir, env=self.env, check=True, **NOBODY)

    def step(self, instruction, argument):
        inside = re.sub(r"(?<![\w.:])/(?=opt|source|data)", f"{self.root}/", argument)
        match instruction, inside.split():
            case "FROM", _:
                self.workdir = self.folder
                self.env = {name: value for name, value in os.environ.items() if re.match("SSL_|PIP_|UV_", name)}
                self.env |= {"HOME": str(self.root), "PATH": f"{self.root}/base/bin:/usr/bin:/bin"}
                self.shell(f"[ ! -d root ] || mv root build; {self.python} -m venv root/base")
            case "ENV", pairs:
                self.env |= dict(pair.replace("$PATH", self.env["PATH"]).split("=", 1) for pair in pairs)
            case "WORKDIR", [path]:
                self.shell(f"mkdir -p {path}")
                self.workdir = path
            case "COPY", ["--from=build", source, target]:
                source = source.replace(str(self.root), str(self.folder / "build"))
                self.shell(f"mkdir -p {target}; cp -a {source}/. {target}")
            case "COPY", [*sources, target]:
                self.shell(f"cp -r {' '.join(f'{self.context}/{source}' for source in sources)} {target}")
            case "RUN", ["useradd", *_, folder]:
                self.shell(f"install -d -m 700 {folder}")
            case "RUN", _:
                self.shell(inside)
            case "CMD", _:
                self.serve(json.loads(argument))
            case "USER" | "EXPOSE", _:
                pass
            case _:
                sys.exit(f"This script does not know {instruction}.")

    def serve(self, command):
        shutil.rmtree(self.folder / "build")
        port = free_port()
        command += ["--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(command, cwd=self.workdir, env=self.env, **NOBODY) as server:
            try:
                for path in ("readyz", "login/", "static/css/threadboard.css"):
                    until(lambda path=path: answers(f"http://127.0.0.1:{port}/{path}"), 90)
            finally:
                server.terminate()


def answers(url):
    try:
        return httpx.get(url, trust_env=False, follow_redirects=True).is_success
    except httpx.TransportError:
        return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        build = Build(Path(folder), sys.argv[1])
        for line in re.findall(r"^[A-Z].*", (PROJECT / "Dockerfile").read_text(), re.MULTILINE):
            print(line, flush=True)
            build.step(*line.split(maxsplit=1))
        print("The image's command serves pages.")
