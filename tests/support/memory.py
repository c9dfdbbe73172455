import tracemalloc


def with_peak_bytes(function):
    """What it returns, and the most memory that it had allocated at one time."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
