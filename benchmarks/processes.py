"""Timing whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

SWEEP = Path(sys.executable).with_name("sweep")
ROOT = Path(__file__).parent.parent

# pip has compiled the peers to bytecode. Without this, a checkout of ours might be compiled in every process.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def wall_seconds(*command: object, watch: Callable[[psutil.Process], None] | None = None, **options) -> float:
    """``watch`` is shown the process ten times a second."""
    began = time.perf_counter()
    quiet = {"cwd": ROOT, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(list(map(str, command)), **quiet | options) as process:
        while watch and process.poll() is None:
            try:
                watch(process)
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.1)
        if process.wait():
            raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began
