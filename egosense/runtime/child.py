"""Runs memory-hungry work in a process of its own, which gives the memory back."""

import logging
import os
import pkgutil
import subprocess
import sys
import threading
import time
from pathlib import Path

from egosense.child_command import command_to_call
from egosense.errors import InputError

INPUT_ERROR_STATUS = 2
INTERRUPTED_STATUS = 130


def run_in_child(function: str, folder: Path, *, stdin: bytes = b"") -> bytes:
    """What "module:function" returns for `folder`. Its InputError is raised again here."""
    command = [*command_to_call(__name__, "serve"), function, str(folder)]
    child = subprocess.run(command, input=stdin, stdout=subprocess.PIPE)
    if child.returncode == INPUT_ERROR_STATUS:
        raise InputError(child.stdout.decode())
    if child.returncode == INTERRUPTED_STATUS:
        raise KeyboardInterrupt
    if child.returncode < 0:
        raise InputError(
            f"A child process ({function}) was killed by signal {-child.returncode}. If memory ran "
            "out, close other programs and run again."
        )
    if child.returncode:
        raise RuntimeError(f"{function} failed with status {child.returncode}; see above.")
    return child.stdout


def serve() -> None:
    """The child's side."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("egosense").setLevel(logging.INFO)
    end_with_parent()
    try:
        work = pkgutil.resolve_name(sys.argv[1])
        sys.stdout.buffer.write(work(Path(sys.argv[2])) or b"")
    except InputError as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(INPUT_ERROR_STATUS)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)


def end_with_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
