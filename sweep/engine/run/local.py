"""Workers on this machine: one thread for each runner process. Nothing listens on a socket."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue

from sweep.engine.grid.outcomes import Outcome
from sweep.engine.run import machine
from sweep.engine.run.pool import Batch, Pool
from sweep.engine.run.scheduling import News
from sweep.engine.run.supervising import Crash


class LocalWorkers:
    def __init__(self, count: int, preload: str) -> None:
        self.news: News = SimpleQueue()
        self._count, self._wanted = count, set[str]()
        self._pool = Pool(preload, machine.memory_bytes)
        self._pool.start_ahead(count)
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="sweep-worker")

    def n_slots(self) -> int:
        return self._count

    def submit(self, key: str, batch: Batch) -> None:
        self._wanted.add(key)
        run = partial(self._pool.run, batch, lambda news: self.news.put((key, news)))
        self._threads.submit(run, lambda: key not in self._wanted).add_done_callback(partial(self._land, key))

    def abandon(self) -> None:
        self._wanted.clear()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._threads.shutdown()

    def _land(self, key: str, future: "Future[tuple[Outcome, Crash | None]]") -> None:
        self._wanted.discard(key)
        self.news.put((key, future.result))
