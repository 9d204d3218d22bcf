import threading
from contextlib import suppress

import psutil

SAMPLE_SECONDS = 0.2


class PeakMemory:
    """The most resident memory, in MB, of any one process among `pids` and their descendants."""

    def __init__(self, pids):
        roots = [psutil.Process(pid) for pid in pids]
        self._processes = [p for root in roots for p in (root, *root.children(recursive=True))]
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._keep_sampling)
        self.megabytes = 0

    def __enter__(self):
        self._sampler.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._sampler.join()
        self._sample()

    def _keep_sampling(self):
        while not self._done.wait(SAMPLE_SECONDS):
            self._sample()

    def _sample(self):
        for process in self._processes:
            with suppress(psutil.NoSuchProcess):
                self.megabytes = max(self.megabytes, process.memory_info().rss / 1e6)
