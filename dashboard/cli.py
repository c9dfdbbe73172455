"""The `threadboard` script. Django's own commands work through it too, but are not listed."""

import os
import sys
from importlib.metadata import version

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands

from dashboard.management import COMMANDS
from dashboard.management.tuning import collect_garbage_less_often
from dashboard.runtime.allocator import tune_allocator
from dashboard.runtime.data_folder import create_folder


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in ("-h", "--help") or sys.argv[1:] == ["help"]:
        print(_usage())
    elif command in ("--version", "version"):
        print(version("threadboard"))
    else:
        try:
            _run(command)
        except ImproperlyConfigured as error:
            sys.exit(str(error))
        except KeyboardInterrupt:
            sys.exit(130)


def _run(command: str) -> None:
    tune_allocator()
    collect_garbage_less_often()
    os.umask(0o077)  # The database holds whatever the agents have read.
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"
    os.environ["THREADBOARD_DEMO"] = "1" if command == "demo" else ""
    django.setup()
    for warning in settings.SETTINGS_WARNINGS:
        print(warning, file=sys.stderr)
    if command != "help" and command not in get_commands():
        sys.exit(f"There is no command {command!r}. Try one of: {', '.join(COMMANDS)}.")
    if command not in (*COMMANDS, "help"):
        create_folder(settings.DATA_DIR)  # Django's own commands, such as `migrate`, expect it to exist.
    execute_from_command_line()


def _usage() -> str:
    commands = "\n".join(f"  {name:<16}{summary}" for name, summary in COMMANDS.items())
    return (
        f"usage: threadboard COMMAND [options]\n\n{commands}\n\n`threadboard COMMAND --help` lists a command's options."
    )
