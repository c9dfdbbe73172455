"""The live path of the real product, with search indexing and rules on, beside a bare relay."""

import argparse
import re
import statistics
import time
from bisect import bisect_left
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from tests.benchmarks import baseline
from tests.benchmarks.history import median_of
from tests.benchmarks.stage import following, simulator
from tests.benchmarks.viewers import delays, viewing
from tests.support.waiting import until

CLICKS = 100
WIDE_BUDGET = 1200
"""At the default read budget, opening 1,000 streams would take ten minutes."""


def percentiles(taken):
    cuts = statistics.quantiles(taken, n=100, method="inclusive")
    return {"p50, ms": cuts[49], "p99, ms": cuts[98]}


def working_sessions(sim, count):
    session_ids = [sim.create_session() for _ in range(count)]
    for session_id in session_ids:
        sim.emit(sid=session_id, event={"type": "session.status_running"})
    return session_ids


def under_load(sim, subject, session_ids, rate, seconds, meanwhile=lambda: None):
    """Returns the seconds until the last event was taken in, and the CPU's microseconds for each."""
    wanted, cpu, began = subject.count() + rate * seconds, subject.cpu_seconds(), time.monotonic()
    sim.start_load(sessions=session_ids, rate=rate, seconds=seconds)
    meanwhile()
    time.sleep(max(0, began + seconds - time.monotonic()))
    until(lambda: subject.count() >= wanted, timeout=10 * seconds, every=0.05)
    return time.monotonic() - began, 1e6 * (subject.cpu_seconds() - cpu) / (rate * seconds)


def search_lag(sim, subject, session_id):
    """Indexing gives way to a flood, so this is what the flood has left for later."""
    began = time.monotonic()
    sim.emit(sid=session_id, event={"type": "agent.message", "content": [{"type": "text", "text": "postscript"}]})
    until(lambda: session_id in subject.browser.get("/sessions/?q=postscript").text, timeout=600, every=0.5)
    return time.monotonic() - began


def throughput(sim, kind, rate, seconds, with_search=True, **settings):
    """More events than can be stored, over 100 streams, with a viewer, clicks and a history backfill."""
    session_ids, clicked = working_sessions(sim, 100), {}
    if kind != "relay":
        long_ago = datetime.now(UTC) - timedelta(days=30)
        for number in range(2000):
            sim.create_session(created_at=(long_ago + timedelta(seconds=number)).isoformat())
        asking = working_sessions(sim, 10)
        calls = [(each, sim.ask(sid=each, idle=False)) for _ in range(CLICKS // 10) for each in asking]

    def click_through():
        for session_id, call_id in calls:
            clicked[call_id] = time.monotonic()
            address = f"/sessions/{session_id}/requests/{call_id}/decision/"
            form = {"result": "allow", "key": call_id, "csrfmiddlewaretoken": token}
            subject.browser.post(address, data=form, headers={"HX-Request": "true"}).raise_for_status()
            time.sleep(max(0, clicked[call_id] + 0.95 * seconds / CLICKS - time.monotonic()))

    with following(kind, sim, session_ids, **settings) as subject, viewing(subject, session_ids[0], keep=False):
        if kind == "relay":
            taken, cpu = under_load(sim, subject, session_ids, rate, seconds)
            return {"events a second": rate * seconds / taken, "CPU µs an event": cpu}
        until(lambda: len(subject.api.get("/requests?state=pending&limit=1000").json()["data"]) == CLICKS, 120, 0.5)
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', subject.browser.get("/sessions/").text)[1]
        taken, cpu = under_load(sim, subject, session_ids, rate, seconds, click_through)
        assert subject.deployment.query("SELECT 1 FROM store_session WHERE backlog = 3"), "The backfill ended early."
        lag = {"search lag at the end, s": search_lag(sim, subject, session_ids[-1])} if with_search else {}
    arrived = {got["body"]["events"][0]["tool_use_id"]: got["at"] for got in sim.received() if got["method"] == "POST"}
    clicks = percentiles([1000 * (arrived[call_id] - at) for call_id, at in clicked.items()])
    figures = {"events a second": rate * seconds / taken, "CPU µs an event": cpu, **lag}
    return figures | {f"click to the API, {name}": value for name, value in clicks.items()}


def to_viewers(sim, kind, viewers, rate, seconds):
    (session_id,) = session_ids = working_sessions(sim, 1)
    with following(kind, sim, session_ids) as subject, viewing(subject, session_id, viewers) as heard:
        under_load(sim, subject, session_ids, rate, seconds)
        log = sim.log(sid=session_id)
        time.sleep(1)  # Whatever is later than this counts as lost.
    taken, lost = delays(heard, log)
    return percentiles(taken) | {"lost": lost}


def latency(sim, kind, seconds=15):
    """From the API's write to a viewer's socket, at 200 events a second in the viewed session."""
    return to_viewers(sim, kind, viewers=1, rate=200, seconds=seconds)


def pages(sim, kind):
    """Median times of three pages, with 4,000 events in 10 sessions and a waiting call in each."""
    if kind == "relay":
        return {}
    with following(kind, sim, session_ids := working_sessions(sim, 10)) as subject:
        under_load(sim, subject, session_ids, rate=2000, seconds=2)
        for session_id in session_ids:
            sim.ask(sid=session_id)
        until(lambda: len(subject.api.get("/requests?state=pending").json()["data"]) == len(session_ids), 60)
        search_lag(sim, subject, session_ids[0])  # Indexing would compete with the pages.
        urls = {"inbox": ["/"], "list": ["/sessions/"], "session": [f"/sessions/{each}/" for each in session_ids]}
        return {f"{name}, ms": median_of(subject.browser, each) for name, each in urls.items()}


def audience(sim, kind):
    """200 viewers of one session, at 50 events a second."""
    return to_viewers(sim, kind, viewers=200, rate=50, seconds=15)


def breadth(sim, kind):
    """1,000 live sessions, each with its stream, and 100 events a second among them for a minute."""
    session_ids = working_sessions(sim, 1000)
    settings = {"THREADBOARD_MAX_STREAMS": 1000, "THREADBOARD_READS_PER_MINUTE": WIDE_BUDGET}
    with following(kind, sim, session_ids, **settings) as subject:
        under_load(sim, subject, session_ids, rate=100, seconds=60)
        figures = {"MiB": subject.mebibytes()}
    if kind != "relay":
        reads = sorted(got["at"] for got in sim.received() if got["method"] == "GET")
        most = max(bisect_left(reads, at + 60) - number for number, at in enumerate(reads))
        figures[f"most reads in a minute, of {WIDE_BUDGET:,}"] = most
    return figures


def write_large_results(sim, session_id):
    """Fifty runs of one failing command, so that detection and folding compare the results too."""
    for number in range(50):
        call = {"name": "bash", "input": {"command": "make test"}, "evaluated_permission": "allow"}
        call_id = sim.emit(sid=session_id, event={"type": "agent.tool_use", **call})
        text = "".join(f"test_{line:06d} of run {number:02d} ".ljust(99, ".") + "\n" for line in range(50_000))
        result = {"tool_use_id": call_id, "is_error": True, "content": [{"type": "text", "text": f"{text}epilogue"}]}
        sim.emit(sid=session_id, event={"type": "agent.tool_result", **result})


def large_results(sim, kind):
    """Fifty results of 5 MB, stored, shown, searched and exported. They come once by stream, and once from history."""
    if kind == "relay":
        return {}
    figures = {}
    (session_id,) = session_ids = working_sessions(sim, 1)
    page = f"/sessions/{session_id}/"
    for source in ("by stream", "from history"):
        with following(kind, sim, session_ids) as subject, viewing(subject, session_id, keep=False):
            if source == "by stream":
                write_large_results(sim, session_id)
            until(lambda: subject.count() > 100, timeout=300, every=0.5)
            search_lag(sim, subject, session_id)
            bodies = re.findall(r'hx-get="(/bodies/\d+/)"', subject.browser.get(page, timeout=300).text)
            assert len(bodies) > 90
            searches = ["/sessions/?q=epilogue", f"{page}matches/?q=epilogue", f"{page}?find=epilogue"]
            others = [f"{page}{part}" for part in ("timeline/", "summary/", "export.json", "export.md")]
            for address in (*bodies, f"{bodies[-1]}?whole", *searches, *others):
                subject.browser.get(address, timeout=300).raise_for_status()
            figures[f"peak MiB, {source}"] = subject.peak_mebibytes()
    return figures


def start(sim, kind):
    """Starting on an existing database until the first page is served, and memory after 10 s of idling."""
    if kind == "relay":
        return {}
    with following(kind, sim, session_ids := working_sessions(sim, 10)) as subject:
        under_load(sim, subject, session_ids, rate=2000, seconds=5)
        web, taken = subject.deployment.web, []
        for _ in range(5):
            web.stop()
            began = time.monotonic()
            web.start()
            subject.browser.get("/").raise_for_status()
            taken.append(time.monotonic() - began)
        time.sleep(10)
        return {"seconds": statistics.median(taken), "MiB": subject.mebibytes()}


def endurance(sim, kind):
    """Ten minutes of 200 events a second over 100 streams, with a viewer."""
    if kind == "relay":
        return {}
    figures = {}

    def sample():
        began = time.monotonic()
        for minute in (2, 6, 10):
            time.sleep(began + 60 * minute - 1 - time.monotonic())
            figures[f"MiB at minute {minute}"] = subject.mebibytes()
            figures[f"open files at minute {minute}"] = subject.open_files()

    session_ids = working_sessions(sim, 100)
    with following(kind, sim, session_ids) as subject, viewing(subject, session_ids[0], keep=False):
        under_load(sim, subject, session_ids, rate=200, seconds=600, meanwhile=sample)
    return dict(sorted(figures.items(), key=lambda figure: figure[0][0]))


MEASURES = {
    each.__name__: each for each in (throughput, latency, pages, audience, breadth, large_results, start, endurance)
}
ARGUMENTS = {"throughput": {"rate": 20_000, "seconds": 20}}
"""These are given to a baseline too, so that both meet the same load."""
QUICK_ARGUMENTS = {
    "throughput": {"rate": 20_000, "seconds": 10, "with_search": False, "THREADBOARD_READS_PER_MINUTE": WIDE_BUDGET},
    "latency": {"seconds": 8},
    "pages": {},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"some of: {', '.join(MEASURES)}")
    parser.add_argument("--scaled", action="store_true", help="use Postgres, Redis, a web process and two followers")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--quick", action="store_true", help="three short measures, without the relay")
    either.add_argument("--baseline", metavar="COMMIT", help="also measure this commit, in turns")
    options = parser.parse_args()
    kind = "scaled" if options.scaled else "embedded"
    with baseline.installed(options.baseline) if options.baseline else nullcontext() as measure_baseline:
        others = {} if options.quick else {"Bare relay": lambda name, _, arguments: _measure(name, "relay", arguments)}
        others |= {options.baseline: measure_baseline} if options.baseline else {}
        _print_row("Measure", "Threadboard", *(f"{other} (ratio)" for other in others))
        _print_row(*["---"] * (2 + len(others)))
        for name in options.measures or (QUICK_ARGUMENTS if options.quick else MEASURES):
            arguments = (QUICK_ARGUMENTS if options.quick else ARGUMENTS).get(name, {})
            ours, *theirs = [measure(name, kind, arguments) for measure in (_measure, *others.values())]
            for figure, value in ours.items():
                _print_row(f"{name}: {figure}", _shown(value), *(_beside(value, each.get(figure)) for each in theirs))


def _measure(name, kind, arguments):
    with simulator() as sim:
        return MEASURES[name](sim, kind, **arguments)


def _print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def _beside(ours, theirs):
    return f"{_shown(theirs)} ({ours / theirs:.2f})" if theirs else ""


def _shown(value):
    return f"{value:.1f}" if 0 < value < 10 else f"{value:,.0f}"


if __name__ == "__main__":
    main()
