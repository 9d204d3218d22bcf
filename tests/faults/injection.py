"""The faults. Those of servers, of nodes and of clocks go on side by side, and so overlap."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle, islice
from random import Random

# Longer than the 30 s of silence after which a journal is adopted.
PAST_ADOPTION_SECONDS = 36, 45
START_TRIES = 20
CLOCK_OFFSETS_SECONDS = 3600, 0, -3600, 5, -30 * 86_400, 0


class Injector:
    def __init__(self, servers, clocks, cluster, seed, say):
        self.count = 0
        self._servers = servers
        self._clocks = clocks
        self._cluster = cluster
        self._seed = seed
        self._say = say
        self._cancelled = threading.Event()

    def run(self, faults):
        """Returns with everything up again. Every kind comes once before any comes twice."""
        of_servers = self._kill_server, self._pause_server
        of_nodes = self._kill_node, self._pause_node, self._lose_quorum, self._restart_node
        with ThreadPoolExecutor() as pool:
            series = [
                pool.submit(self._series, "servers", of_servers, faults - faults // 2),
                pool.submit(self._series, "nodes", of_nodes, faults // 2),
            ]
            self._step_clocks(until=series)
        for each in series:
            each.result()

    def cancel(self):
        self._cancelled.set()

    def kill_all_servers(self):
        self._announce("kill both servers")
        for server in self._servers:
            server.kill()

    def start_server(self, server):
        """As a supervisor would: a server that finds no quorum at its start exits."""
        for _ in range(START_TRIES):
            server.start(wait=False)
            while server.process.poll() is None and not self._cancelled.wait(0.2):
                if server.is_ready():
                    return
            if self._cancelled.is_set():
                return
        raise RuntimeError(f"The server does not start; see {server.log}")

    def _series(self, name, kinds, count):
        random = Random(f"{self._seed}/faults/{name}")
        for fault in islice(cycle(kinds), count):
            self._wait(random, 3, 8)
            if not self._cancelled.is_set():
                fault(random)

    def _step_clocks(self, until):
        """A clock stays wrong until its next step, so servers also start with one."""
        random = Random(f"{self._seed}/faults/clocks")
        for offset in cycle(CLOCK_OFFSETS_SECONDS):
            if not wait(until, timeout=random.uniform(3, 12)).not_done:
                return
            server, clock = random.choice(list(zip(self._servers, self._clocks, strict=True)))
            self._say(f"set the clock of {server.folder.name} to {offset:+,} s")
            clock.set(offset)

    def _kill_server(self, random):
        server = random.choice(self._servers)
        self._announce(f"kill {server.folder.name}")
        server.kill()
        self._wait(random, 0, 3)
        self.start_server(server)

    def _pause_server(self, random):
        server = random.choice(self._servers)
        self._announce(f"pause {server.folder.name} past adoption")
        server.pause()
        self._wait(random, *PAST_ADOPTION_SECONDS)
        server.resume()

    def _kill_node(self, random):
        node = random.choice(self._cluster.nodes)
        self._announce(f"kill {node.folder.name}")
        node.kill()
        self._wait(random, 2, 10)
        node.start()

    def _restart_node(self, random):
        node = random.choice(self._cluster.nodes)
        self._announce(f"stop {node.folder.name} cleanly")
        node.stop()
        node.start()

    def _pause_node(self, random):
        node = random.choice(self._cluster.nodes)
        self._announce(f"pause {node.folder.name}")
        node.pause()
        self._wait(random, 5, 20)
        node.resume()

    def _lose_quorum(self, random):
        """Writes then time out on the one node left, and spread later by hint and read repair."""
        killed, paused = random.sample(self._cluster.nodes, 2)
        self._announce(f"kill {killed.folder.name} and pause {paused.folder.name}")
        killed.kill()
        paused.pause()
        self._wait(random, 5, 20)
        paused.resume()
        killed.start()

    def _announce(self, fault):
        self.count += 1
        self._say(f"fault {self.count}: {fault}")

    def _wait(self, random, least, most):
        self._cancelled.wait(random.uniform(least, most))
