"""Keeps a measurement in namespaces of its own: only loopback, and no process left behind."""

import asyncio
import fcntl
import json
import shutil
import socket
import struct
import subprocess
import sys
from typing import Any

from sadlab.errors import LabError

UNSHARE = ("--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child")
# From linux/sockios.h and linux/if.h.
SIOCGIFFLAGS, SIOCSIFFLAGS, IFF_UP = 0x8913, 0x8914, 1
_IFREQ = struct.Struct("16sH22x")


def run_isolated(job: Any, failure: str) -> None:
    """Runs the module that defines `job`, with its fields. It begins with `raise_loopback`."""
    unshare = shutil.which("unshare")
    if unshare is None or subprocess.run([unshare, *UNSHARE, "true"], check=False).returncode:
        raise LabError(
            "cannot make a network namespace, and tor and the browser never run outside one; "
            "this needs Linux, util-linux's unshare, and root or unprivileged user namespaces"
        )
    command = [unshare, *UNSHARE, sys.executable, "-m", type(job).__module__, json.dumps(vars(job))]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        if child.wait():
            raise LabError(failure)


def cancel_when_orphaned() -> None:
    """Cancels the running task once the caller of `run_isolated` is gone, however it ended."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None

    def cancel() -> None:
        loop.remove_reader(sys.stdin)
        task.cancel()

    loop.add_reader(sys.stdin, cancel)


def raise_loopback() -> None:
    """Brings loopback up, after making sure that no interface was: the namespace is new."""
    with socket.socket() as control:
        for _, name in socket.if_nameindex():
            answer = fcntl.ioctl(control, SIOCGIFFLAGS, _IFREQ.pack(name.encode(), 0))
            if _IFREQ.unpack(answer)[1] & IFF_UP:
                raise LabError(f"{name} is up, so this is no new namespace; use `sad-lab wire`")
        fcntl.ioctl(control, SIOCSIFFLAGS, _IFREQ.pack(b"lo", IFF_UP))
