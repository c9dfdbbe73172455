"""Which sequences of calls are a loop, and which are healthy."""

import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.attention import outputs, repetition
from dashboard.trace.events import Event
from tests.attention.building import loop, step
from tests.support.events import ask, call, idle, result


def find(events, repeats=5):
    return repetition.find([Event.read("", each) for each in events], repeats)


@pytest.mark.parametrize(
    "output",
    [
        "FAILED tests/test_a.py::test_b\n\x1b[31m1 failed\x1b[0m, 7 passed in {n}.3{n}s",
        "2026-03-02T09:0{n}:11.{n}Z ERROR upstream\nfatal: unable to access, after {n}00 ms",
        "Error: 503 (request id: req_01Hx{n}abc), attempt {n}",
        'error: {{"request_id": "A{n}Z", "duration_ms": 1{n}, "ts": 177244200{n}}}',
        "Traceback (most recent call last):\nOSError: <Pool at 0x7f3a1c00{n}d10> pid=41{n}",
        "Mon Mar  2 09:00:0{n} UTC 2026\nbash: helm: command not found\nreal 0m{n}.004s",
        "--- FAIL: TestSave ({n}.00s)\n/tmp/pytest-of-root/pytest-{n}/a 6f1e2d3c-000{n}-4abc-8def-0123456789ab",
        "E0302 09:00:0{n}.12345{n}    41{n} memcache.go:265] dial tcp 10.0.0.1:443: connection refused",
        'Error from server (NotFound): deployments.apps "web" not found',
        "An error occurred (ExpiredToken) when calling the ListBuckets operation",
        "│ Error: Error acquiring the state lock",
        "E: Unable to locate package helm",
        "sh: 1: helm: not found",
        "/usr/bin/python3: No module named pytest",
        "bash: line 1: 41{n} Segmentation fault      (core dumped) ./run",
        "==41{n}==ERROR: AddressSanitizer: heap-use-after-free",
        "thread 'main' (41{n}) panicked at src/main.rs:2:5",
        "error: read tcp 10.0.0.7:5120{n}->10.0.0.1:5432: reset by peer, see 20260302T09000{n}Z.log",
        "Finished in 0.{n}s, 31{n}.2 runs/s, 62{n}.4 assertions/s.\n3 runs, 6 assertions, 1 failures",
        "src/a.c:3:1: error: expected ';'\nmake: *** [all] Error 1",
    ],
)
def test_a_failure_behind_a_pipe_repeats_whatever_its_times_and_ids(output):
    steps = [each for n in range(5) for each in step("make 2>&1 | tail", output.format(n=n), is_error=False)]
    assert find(steps).first.id == steps[0]["id"]
    assert find(steps[:-1]) is None


@pytest.mark.parametrize(
    ("output", "is_error"),
    [
        ("{n} of 9 replicas are ready", True),
        ("1{n} failed, 3 passed in 0.2s", True),
        ("FAILED tests/test_{n}.py", True),
        ("src/a.py:12:1{n}: error: bad type", True),
        ("error: only {n}0% done, {n}2 MB", True),
        ("Error: {n} services are down", True),
        ("error: nothing listens on 10.0.0.1:800{n}", True),
        ("status: in_progress", False),
        ("12 passed, 0 failed, 0 errors in 1.{n}s", False),
        ("src/errors.py\nsrc/failure.py", False),
        ("", False),
    ],
)
def test_output_that_moves_or_does_not_fail_is_healthy(output, is_error):
    assert find([each for n in range(9) for each in step("check", output.format(n=n), is_error)]) is None


def test_reading_a_file_about_errors_is_no_failure():
    reads = [call("read", {"file_path": "ci.log"}) for _ in range(6)]
    assert find([each for read in reads for each in (read, result(read, "error: 1 failed"))]) is None


def test_editing_and_testing_again_is_healthy():
    assert find([each for n in range(9) for each in (*step(f"sed -i {n}d a", "", False), *step())]) is None


def test_a_loop_ends_with_the_turn_or_another_call_but_not_with_an_approval():
    assert find([*loop(), idle()]) is None
    assert find([*loop(4), idle(), *loop(4)]) is None
    assert find([*loop(), call(input={"command": "git log"})]) is None
    assert find([*loop(), asked := ask(input={"command": "pytest"}), idle(asked)])


def test_a_call_with_another_id_in_each_log_counts_once():
    events = []
    for _ in range(5):
        assert repetition.find(events, 5) is None
        copy, (own, failed) = call(input={"command": "pytest"}, thread="sthr_1"), step()
        events += [Event.read("", copy), Event.read("sthr_1", own), Event.read("sthr_1", failed)]
    assert repetition.find(events, 5).length == 1


STEPS = st.tuples(st.sampled_from("abc"), st.sampled_from(["one", "two"]), st.booleans())


@given(st.lists(STEPS, max_size=6), st.lists(STEPS, min_size=1, max_size=5), st.integers(0, 22), st.integers(2, 5))
def test_it_finds_exactly_the_short_failing_cycles_and_the_cheap_check_misses_none(before, cycle, count, repeats):
    steps = before + (cycle * 22)[:count]
    expected = any(
        steps[-length * repeats :] == steps[-length:] * repeats and any(failed for _, _, failed in steps[-length:])
        for length in range(1, min(repetition.MAX_CYCLE, len(steps)) + 1)
    )
    assert bool(find([each for one in steps for each in step(*one)], repeats)) == expected
    assert not expected or repetition.may_repeat([hash(command) for command, _, _ in steps], repeats)


@given(st.datetimes(), st.floats(0, 9999), st.uuids(), st.integers(1, 4_000_000), st.integers(0, 999_999))
def test_normalising_drops_times_and_ids_and_keeps_counts(at, seconds, uuid, pid, count):
    text = f"{at.isoformat()} [pid {pid}] {count} failed in {seconds:.2f}s, job {uuid}"
    assert outputs.normalised(text) == f"# [#] {count} failed in #, job #"


@given(st.from_regex(outputs._FAILURE, alphabet=string.printable))
def test_the_quick_look_for_a_failure_misses_none(text):
    assert outputs.reports_failure(text)
