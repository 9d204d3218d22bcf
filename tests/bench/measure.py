"""Times one workload on one peer. A wrong answer raises, and so has no speed."""

from collections import Counter
from itertools import count
from math import isclose
from statistics import median
from time import perf_counter
from typing import NamedTuple

from tests.bench.client import WrongAnswer, drive
from tests.bench.memory import PeakMemory

EVENTS_PER_LOAD_REQUEST = 1000
FEWEST_SAMPLES, MOST_SAMPLES = 3, 50


class Plan(NamedTuple):
    warm_up: float
    seconds: float
    minutes_apart: int


class Figure(NamedTuple):
    value: float
    """Events a second for ingest, and the median milliseconds for a read."""
    megabytes: float


class IngestRun:
    """Sends a workload in rounds. Each is built beforehand, and timed until it is settled.

    A round is a number of requests, sized by the fastest so far, since a short one is mostly the
    wait for settling. A fixed time would not do: a peer that answers from a queue would take on
    minutes of work in seconds.
    """

    def __init__(self, peer, workload):
        peer.reset()
        self._peer = peer
        self._workload = workload
        self._numbers = count()
        self._sent = Counter()
        self._requests_per_second = 0

    def warm_up(self, seconds):
        size = max(self._workload.requests_to_reach_all_sensors, self._workload.connections)
        while seconds > 0.5 or not self._sent:
            seconds -= size / self._round(size)
            size = min(8 * size, self._size_for(seconds))

    def measure(self, seconds):
        with PeakMemory(self._peer.pids) as memory:
            speed = self._round(self._size_for(seconds))
        return Figure(speed * len(self._workload.request(0)), memory.megabytes)

    def check(self):
        self._peer.check_stored(self._sent)

    def _size_for(self, seconds):
        return max(self._workload.connections, round(self._requests_per_second * seconds))

    def _round(self, size):
        requests = []
        for _ in range(size):
            events = self._workload.request(next(self._numbers))
            self._sent.update(sensor for sensor, _, _ in events)
            requests.append(self._peer.write(events))
        start = perf_counter()
        self._peer.send(requests, self._workload.connections, size * len(events))
        self._peer.drain()
        speed = size / (perf_counter() - start)
        self._requests_per_second = max(self._requests_per_second, speed)
        return speed


def ingest(peer, workload, plan):
    run = IngestRun(peer, workload)
    run.warm_up(plan.warm_up)
    figure = run.measure(plan.seconds)
    run.check()
    return figure


def add(peer, events):
    starts = range(0, len(events), EVENTS_PER_LOAD_REQUEST)
    requests = (peer.write(events[i : i + EVENTS_PER_LOAD_REQUEST]) for i in starts)
    peer.send(requests, 4, len(events))
    peer.drain()


def load(peer, events):
    peer.reset()
    add(peer, events)
    peer.check_stored(Counter(sensor for sensor, _, _ in events))
    peer.rest()


def read(peer, name, workload, expected, plan):
    request = peer.read(name, workload.start, workload.stop)
    with PeakMemory(peer.pids) as memory:
        warm_up = drive(peer.port, _repeated(request, plan.warm_up / 4, count()))
        answers = drive(peer.port, _repeated(request, plan.seconds, range(MOST_SAMPLES)))
    check_answers(peer, name, warm_up + answers, expected)
    return Figure(median(answer.seconds for answer in answers) * 1000, memory.megabytes)


def check_answers(peer, name, answers, expected):
    for body in {answer.body for answer in answers}:
        rows = sorted(peer.rows(name, body))
        if len(rows) != len(expected):
            raise WrongAnswer(f"{len(rows)} rows, should be {len(expected)}")
        for got, wanted in zip(rows, expected, strict=True):
            values = zip(got[2:], wanted[2:], strict=True)
            if got[:2] != wanted[:2] or not all(isclose(a, b, abs_tol=1e-9) for a, b in values):
                raise WrongAnswer(f"{got} should be {wanted}")


def _repeated(request, seconds, samples):
    deadline = perf_counter() + seconds
    for sample in samples:
        if sample >= FEWEST_SAMPLES and perf_counter() > deadline:
            return
        yield request
