"""What 200 rules add to drawing an inbox of 100 heredoc calls. Run it with `pytest -s tests/benchmarks/inbox.py`."""

import json
import statistics
import time

from dashboard.store.models import Rule
from tests.support.events import ask, store

SAMPLES = 7
MAX_RATIO = 1.5


def test_rules_add_little_to_the_inbox(approver):
    body = "\n".join(f"print('line', {number})" for number in range(40))
    scripts = (f"cd /app && python - <<'END' | tail -n {number}\n{body}\nEND\ngit status" for number in range(100))
    store("sesn_1", *(ask(input={"command": script}) for script in scripts))

    def cpu_milliseconds():
        began = time.process_time()
        assert approver.get("/").text.count("data-call-id") == 100
        return 1000 * (time.process_time() - began)

    without = statistics.median(cpu_milliseconds() for _ in range(SAMPLES))
    for number, glob in enumerate(["cd *", "git push*", *(f"tool{number} run *" for number in range(198))]):
        action = ("allow", "ask", "allow", "deny")[number % 4]
        Rule.objects.create(name=glob, action=action, tool="bash", raw_input=json.dumps({"command": glob}))
    first = cpu_milliseconds()
    with_rules = statistics.median(cpu_milliseconds() for _ in range(SAMPLES))
    print(f"\nCPU ms: {without:.0f} without rules, {with_rules:.0f} with 200 ({with_rules / without:.2f} times)")
    print(f"The first page after the rules change, which judges every call: {first:.0f}")
    assert with_rules <= MAX_RATIO * without
