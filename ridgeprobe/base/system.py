"""All that differs between POSIX and Windows about processes and signals."""

import ipaddress
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil

HANG_UP: int | None = getattr(signal, "SIGHUP", None)
# For Popen: the child leads a group of its own, which Ctrl-C does not reach.
OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}


def lead_own_group() -> None:
    """Do for this process what ``OWN_GROUP`` does for a child."""
    if hasattr(os, "setsid"):
        os.setsid()
    else:
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def kill(leader: int) -> None:
    """End a process with all that it started. Only a POSIX group also finds the orphans."""
    with suppress(psutil.Error):
        root = psutil.Process(leader)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
    if hasattr(os, "killpg") and hasattr(signal, "SIGKILL"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def on_hang_up(handler: Callable[[int, Any], None]) -> None:
    """Handle a closing terminal, unless that is ignored already, as under nohup."""
    if HANG_UP and signal.getsignal(HANG_UP) is not signal.SIG_IGN:
        signal.signal(HANG_UP, handler)


def yield_priority(niceness: int) -> None:
    process = psutil.Process()
    if sys.platform != "win32":
        process.nice(min(process.nice() + niceness, 19))
    elif niceness:
        process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)


def words_of(line: str) -> list[str]:
    """Split a command line. Where paths have backslashes, those escape nothing."""
    return shlex.split(line.replace("\\", "\\\\") if os.sep == "\\" else line)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
