"""One writer per store. A dead writer's lock clears by itself."""

import json
import os
import socket
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psutil
from filelock import FileLock, Timeout

from sweep.engine.store.folders import PRIVATE, Folder, LocalFolder, RemoteFolder
from sweep.errors import SweepError

LEASE_SECONDS = 60.0

Confirm = Callable[[], None]  # raises if the lock has been lost


def locked(folder: Folder) -> AbstractContextManager[Confirm]:
    return _file_lock(folder) if isinstance(folder, LocalFolder) else _lease(folder)


def _me() -> dict[str, Any]:
    return {"pid": os.getpid(), "host": socket.gethostname(), "since": time.strftime("%Y-%m-%d %H:%M:%S %Z")}


def _held(folder: Folder, holder: dict[str, Any]) -> SweepError:
    who = "process {pid} on {host}, since {since}".format(**holder) if holder else "it has only just started"
    return SweepError(
        f"Another run is writing to {folder}: {who}. Wait for it, stop it, or use another store."
    )


@contextmanager
def _file_lock(folder: LocalFolder) -> Iterator[Confirm]:
    """The system releases this lock when its process ends, however that happens."""
    path, holder = folder.path / PRIVATE / "lock", f"{PRIVATE}/holder"
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, thread_local=False)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "error", ".*flock"
            )  # a lock that is only a file would outlive a killed run
            lock.acquire(blocking=False)
    except Timeout:
        raise _held(folder, json.loads(folder.read(holder) or "{}")) from None
    except (OSError, NotImplementedError, Warning) as error:
        raise SweepError(
            f"Cannot take the lock {path}, which keeps a second run out: {error}. Some network file systems "
            "are mounted without flock; put the store on one that has it."
        ) from error
    try:
        folder.write(holder, json.dumps(_me()).encode(), durable=False)
        yield lambda: None
    finally:
        with suppress(OSError):
            (folder.path / holder).unlink()
        lock.release()


@contextmanager
def _lease(folder: RemoteFolder) -> Iterator[Confirm]:
    """Leases are numbered, and only one run can create the next. The highest holds while it is renewed."""

    def numbers() -> list[int]:
        return [int(key.rpartition("-")[2]) for key in folder.keys(PRIVATE) if "/lease-" in key]

    def key(number: int) -> str:
        return f"{PRIVATE}/lease-{number}"

    def renewed(seconds: float = LEASE_SECONDS) -> bytes:
        return json.dumps(me | {"until": time.time() + seconds}).encode()

    def confirm() -> None:
        if max(numbers(), default=0) != mine:
            raise SweepError(f"Another run took over {folder} while this one was stalled.")

    def keep_renewing() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(Exception):  # a lasting fault also stops the commits, which report it
                folder.write(key(mine), renewed())

    me, earlier, released = _me(), numbers(), threading.Event()
    mine = max(earlier, default=0) + 1
    holder = json.loads(folder.read(key(mine - 1)) or "{}")
    is_current = holder and holder["until"] > time.time()
    if is_current and (holder["host"] != me["host"] or psutil.pid_exists(holder["pid"])):
        raise _held(folder, holder)
    try:
        folder.write(key(mine), renewed(), mode="create")
    except FileExistsError:
        raise _held(folder, json.loads(folder.read(key(mine)) or "{}")) from None
    confirm()
    with suppress(PermissionError):  # only the highest counts
        folder.remove(map(key, earlier))
    renewing = threading.Thread(target=keep_renewing, daemon=True)
    renewing.start()
    try:
        yield confirm
    finally:
        released.set()
        renewing.join()
        folder.write(key(mine), renewed(-LEASE_SECONDS))
