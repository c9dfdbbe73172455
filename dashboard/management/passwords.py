import sys
from getpass import getpass

from dashboard.management.base import Refusal


def read_password(*, from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        raise Refusal("There is no terminal to ask for the password. Pipe it in, with --password-stdin.")
    try:
        password, again = getpass(), getpass("Password again: ")
    except EOFError:
        raise Refusal("No password was given.") from None
    if password != again:
        raise Refusal("The two passwords differ.")
    return password
