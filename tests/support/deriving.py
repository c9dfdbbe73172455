from dashboard.derived.service import Deriver


def catch_up():
    """Derives all that is due now."""
    deriver = Deriver()
    while deriver.step():
        pass
