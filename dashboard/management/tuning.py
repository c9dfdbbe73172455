"""Interpreter settings for a process that runs for months with a few busy threads."""

import gc
import sys


def tune_interpreter() -> None:
    # Each query and each socket call gives up the interpreter lock. By default, getting it back can take 5 ms.
    sys.setswitchinterval(0.0001)
    # What start-up has loaded stays for good, so full collections need not walk it again and again.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
