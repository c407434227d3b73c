"""What labs have left in a sandbox."""

import contextlib
import os
import socket
import struct
import subprocess
from pathlib import Path

from sandbox import PRIVATE_FOLDERS, other_processes

_NEW_NAMESPACE_ID, _REQUEST, _ID, _PID, _ANY = 88, 1, 1, 2, -1


def inventory() -> set[str]:
    """All that a lab might leave. A namespace needs one of these, or else a socket: see `mark_networks`."""
    found = {f"process {pid} {' '.join(words)[:80]}" for pid, words in other_processes().items()}
    found |= {f"mount {line}" for line in Path("/proc/self/mounts").read_text().splitlines()}
    found |= {f"interface {name}" for _, name in socket.if_nameindex()}
    found |= {f"thread {path.name}" for path in Path("/proc/self/task").iterdir()}
    for path in list(Path("/proc/self/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):  # that of the listing itself
            found.add(f"descriptor {path.name} {path.readlink()}")
    for top in (".", *PRIVATE_FOLDERS):
        for folder, folders, files in os.walk(top):
            found |= {f"file {folder}/{name}" for name in folders + files}
    return found


def mark_networks() -> None:
    """Give every process's network an id here. It holds nothing, and the kernel drops it with the network.

    That finds a network which only a socket keeps alive, and which /proc does not show.
    """
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        for pid in other_processes():
            with contextlib.suppress(OSError):
                if not Path(f"/proc/{pid}/ns/net").samefile("/proc/self/ns/net"):
                    body = struct.pack("4xHHiHHi", 8, _ID, _ANY, 8, _PID, pid)
                    kernel.send(struct.pack("IHH8x", 16 + len(body), _NEW_NAMESPACE_ID, _REQUEST) + body)


def marked_networks() -> list[str]:
    listing = subprocess.run(["ip", "netns", "list-id"], capture_output=True, text=True, check=True)
    return [f"network namespace {line.split()[1]}" for line in listing.stdout.splitlines()]
