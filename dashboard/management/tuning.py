"""Interpreter settings for a process that runs for months with a few busy threads."""

import gc
import sys


def collect_garbage_less_often() -> None:
    """Call it before the imports, which would otherwise set off full collections that find nothing."""
    gc.set_threshold(20_000, 10, 10)


def tune_interpreter() -> None:
    """Call it once start-up has loaded everything."""
    # Each query and each socket call gives up the interpreter lock. By default, getting it back can take 5 ms.
    # Much less than this, and busy threads spend their time on handing it over.
    sys.setswitchinterval(0.001)
    # What start-up has loaded stays for good, so full collections need not walk it again and again.
    gc.freeze()
