"""Runs the real `threadboard` script as a process, with a folder and settings of its own."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

PASSWORD = "correct horse battery"
# CI names the script of an installed wheel here.
SCRIPT = os.environ.get("TEST_SCRIPT") or Path(sys.executable).with_name("threadboard")


class Server:
    """`with Server(tmp_path, "demo") as server:`, or `Server(tmp_path, ANTHROPIC_BASE_URL=..., ANTHROPIC_API_KEY=...)`.

    `url` is where it listens, and `link` is the setup or demo link that it printed, if any.
    """

    def __init__(self, folder, *arguments, **settings):
        self.folder = Path(folder)
        self.data_dir = self.folder / "data"
        self.arguments = arguments or ("serve",)
        ours = ("ANTHROPIC_", "THREADBOARD_", "DJANGO_", "DATABASE_URL", "REDIS_URL")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.env |= {"THREADBOARD_DATA_DIR": str(self.data_dir)} | {name: str(v) for name, v in settings.items()}
        self.port = 0
        self.process = None
        self._log = self.folder / f"server-{id(self)}.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_error):
        self.stop()

    @property
    def output(self):
        """Standard output and error since the last start."""
        return self._log.read_text()

    def start(self):
        """Picks a free port the first time, and keeps it."""
        if self.arguments[0] == "follow":
            self.spawn(*self.arguments)
            self.wait_for_output("is following")
            return self
        self.spawn(*self.arguments, "--port", str(self.port))
        self.port = int(self.wait_for_output(r"http://127\.0\.0\.1:(\d+)")[1])
        self.url = f"http://127.0.0.1:{self.port}"
        link = re.search(r"\S+\?token=\S+", self.output)
        self.link = link and link[0]
        return self

    def spawn(self, *arguments):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [SCRIPT, *arguments],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_for_output(self, pattern, seconds=60):
        deadline = time.monotonic() + seconds
        while not (found := re.search(pattern, self.output)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(signal.SIGKILL)
                raise AssertionError(f"The process never printed {pattern!r}:\n{self.output}")
            time.sleep(0.02)
        return found

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            raise AssertionError(f"The process did not stop:\n{self.output}") from None

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    def run(self, *arguments, stdin=""):
        """Runs another command to its end, on the data of this server, whether that is running or not."""
        env = self.env
        if self.arguments[0] == "demo" and arguments[:1] != ("demo",):
            env = env | {"THREADBOARD_DATA_DIR": str(self.data_dir / "demo")}
        command = [SCRIPT, *arguments]
        return subprocess.run(
            command, cwd=self.folder, env=env, input=stdin, capture_output=True, text=True, timeout=90
        )

    def add_user(self, name, role="approver"):
        done = self.run("add_user", name, "--role", role, "--password-stdin", stdin=PASSWORD)
        assert done.returncode == 0, done.stderr

    def api(self, name):
        """A client of the JSON API, with a new token of that person. The demo's admin is named `demo`."""
        done = self.run("add_token", name)
        assert done.returncode == 0, done.stderr
        headers = {"Authorization": f"Bearer {done.stdout.strip()}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, trust_env=False, timeout=30)

    def client(self, cookies=None):
        return httpx.Client(base_url=self.url, cookies=cookies, follow_redirects=True, trust_env=False, timeout=30)

    def signed_in(self, name):
        with self.client() as client:
            page = submit(client, "/login/", username=name, password=PASSWORD)
        assert page.url.path == "/", page.text
        return self.client(client.cookies)


def submit(client, address, action=None, **fields):
    """Fills in the form of a page, as a browser would."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(address).text)[1]
    return client.post(action or address, data={"csrfmiddlewaretoken": token, **fields})
