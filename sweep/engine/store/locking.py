"""One writer per store. A dead writer's lock clears by itself."""

import fcntl
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psutil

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
    path = folder.path / PRIVATE / "lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _held(folder, json.loads(path.read_text() or "{}")) from None
        file.truncate(0)
        file.write(json.dumps(_me()).encode())
        try:
            yield lambda: None
        finally:
            file.truncate(0)


@contextmanager
def _lease(folder: RemoteFolder) -> Iterator[Confirm]:
    """Leases are numbered, and only one run can create the next. The highest holds while it is renewed."""

    def numbers() -> list[int]:
        return [int(key.rpartition("-")[2]) for key in folder.keys(PRIVATE)]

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
        folder.create(key(mine), renewed())
    except FileExistsError:
        raise _held(folder, json.loads(folder.read(key(mine)) or "{}")) from None
    confirm()
    folder.remove(map(key, earlier))
    renewing = threading.Thread(target=keep_renewing, daemon=True)
    renewing.start()
    try:
        yield confirm
    finally:
        released.set()
        renewing.join()
        folder.write(key(mine), renewed(-LEASE_SECONDS))
