"""Starting and ending a process with its children. All that differs between Windows and the rest is here.

multiprocessing would run the user's script again, and neither it nor loky can start a process from a Dask
worker that has a nanny, since those are daemons.
"""

import contextlib
import ctypes
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_THREAD_LIMITS = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
_ENVIRONMENT = dict.fromkeys([*_THREAD_LIMITS, "VECLIB_MAXIMUM_THREADS"], "1") | {"PYTHONIOENCODING": "utf-8"}
# The user's folders come last on the path.
_START = """import gc, sys
gc.set_threshold(100_000)
requests, replies, clock, preload, home, *paths = sys.argv[1:]
if home not in sys.path:
    sys.path.insert(0, home)
sys.path += paths
del sys.argv[1:]
from sweep.engine.run.runner import serve
serve(int(requests), int(replies), int(clock), preload)"""

_NO_ERROR_BOXES = 0x1 | 0x2  # a crashed runner would wait for someone to close the box
_EXTENDED_LIMITS = 9  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which we set only LimitFlags
_KILL_ON_CLOSE = struct.pack("16xI124x", 0x2000)


def start_runner(files: Sequence[int], preload: str) -> "subprocess.Popen[bytes]":
    """It inherits ``files``, and leads a group of its own, so that Ctrl-C is the driver's to handle."""
    options: dict[str, Any]
    if sys.platform == "win32":
        import msvcrt

        files = [msvcrt.get_osfhandle(file) for file in files]
        for handle in files:
            os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": files})
        options = {"startupinfo": startup, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        options = {"pass_fds": files, "start_new_session": True}
    arguments = (*files, preload, Path(__file__).parents[3], *filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", _START, *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | _ENVIRONMENT,
        **options,
    )


def inherited(number: int) -> int:
    """In the runner, the descriptor of a file that ``start_runner`` passed on."""
    if sys.platform == "win32":
        import msvcrt

        number = msvcrt.open_osfhandle(number, os.O_RDWR)
    os.set_inheritable(number, False)
    return number


def head_own_family() -> None:
    """In the runner. Windows cannot find a dead process's children, but ends those in a job that it held."""
    if sys.platform == "win32":
        kernel = ctypes.WinDLL("kernel32")
        kernel.SetErrorMode(_NO_ERROR_BOXES)
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, _KILL_ON_CLOSE, len(_KILL_ON_CLOSE))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))


def end_family(pid: int) -> None:
    """Kill a runner, with whatever a user's function has started."""
    with contextlib.suppress(OSError):  # it has ended already
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)  # and its job ends the rest
        else:
            os.killpg(pid, signal.SIGKILL)


def end_own_family() -> None:
    end_family(os.getpid())
    os._exit(0)


def ask_for_stack(pid: int) -> None:
    """Make a runner write where it is stuck. Windows has no signal for that."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGUSR1)


def describe_ending(code: int) -> str:
    if code >= 0:
        return f"exited with status {code:#x}" if code > 255 else f"exited with status {code}"
    name = signal.Signals(-code).name
    return f"was ended by {name}" + (", as happens when memory runs out" if name == "SIGKILL" else "")
