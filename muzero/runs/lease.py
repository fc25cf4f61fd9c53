"""The right to write to a run folder, on storage that may have no locks.

A process that wants the folder writes a lease file of its own, and only then looks for others'. So
of two that start together, at least one sees the other. The holder rewrites its file every few
seconds. A lease is abandoned if its process is known to be dead, or if its file stops changing.
"""

import contextlib
import os
import secrets
import socket
import threading
import time
from pathlib import Path

import psutil
import pydantic

from muzero.locations import names_in, remove_file
from muzero.runs.faults import FolderLost
from muzero_envs.errors import InputError

PREFIX = ".lease-"
BEAT_SECONDS = 3.0  # Google's buckets allow one write a second to each file.
SILENCE_SECONDS = 20.0
_CLOCK_ERROR_SECONDS = 600  # The most by which the clocks of two hosts are taken to differ.


class Process(pydantic.BaseModel, frozen=True):
    host: str
    namespace: int  # Containers may share a host's name, but number their processes apart.
    pid: int
    started: float

    @classmethod
    def current(cls) -> "Process":
        namespace = Path("/proc/self/ns/pid")
        return cls(
            host=socket.gethostname(),
            namespace=namespace.stat().st_ino if namespace.exists() else 0,
            pid=os.getpid(),
            started=psutil.Process().create_time(),
        )


class Beat(pydantic.BaseModel):
    """The contents of a lease file."""

    process: Process
    folder: str
    time: float


_silent: set[Process] = set()
"""Processes that were seen to stop beating. One of them may have held a hundred seeds' folders."""


class Lease:
    """Holds `folder` until `release`. Raises `InputError` if a live process holds it."""

    def __init__(self, folder: Path):
        self._folder, self._resolved = folder, str(folder.resolve())
        self._process = Process.current()
        self.file = folder / f"{PREFIX}{secrets.token_hex(8)}"
        self._is_released, self._is_lost = threading.Event(), False
        self._heart = threading.Thread(target=self._keep_beating, daemon=True)
        self._heart.start()
        try:
            self._beat()
            for name in names_in(folder) - {self.file.name}:
                if name.startswith(PREFIX):
                    self._take_over(folder / name)
        except BaseException:
            self.release()
            raise

    def check(self) -> None:
        """Raises `FolderLost` if the last beat found the lease gone. It reads nothing."""
        if self._is_lost:
            raise FolderLost(self._folder)

    def confirm(self) -> None:
        """As `check`, but asks the storage now."""
        if not self.file.exists():
            raise FolderLost(self._folder)

    def release(self) -> None:
        self._is_released.set()
        self._heart.join()
        with contextlib.suppress(Exception):  # A lease that is left behind runs out by itself.
            remove_file(self.file)

    def _beat(self) -> None:
        beat = Beat(process=self._process, folder=self._resolved, time=time.time())
        self.file.write_bytes(beat.model_dump_json().encode())

    def _keep_beating(self) -> None:
        while not self._is_released.wait(BEAT_SECONDS):
            with contextlib.suppress(Exception):  # The next beat may get through.
                self._is_lost = not self.file.exists()
                if not self._is_lost:
                    self._beat()

    def _take_over(self, other: Path) -> None:
        contents = _read(other)
        try:
            beat = Beat.model_validate_json(contents or b"")
        except pydantic.ValidationError:  # It is being rewritten, or a kill cut it short.
            beat = None
        is_alive = self._is_known_alive(beat) if beat else None
        if is_alive is None:
            is_alive = _changes(other, contents)
            if beat and not is_alive:
                _silent.add(beat.process)
        if is_alive:
            who = f" (process {beat.process.pid} on {beat.process.host})" if beat else ""
            raise InputError(
                f"Another process is training in {self._folder}{who}, and nothing was changed."
            )
        remove_file(other)

    def _is_known_alive(self, beat: Beat) -> bool | None:
        """Whether the lease's process is at work here. None means that only waiting can tell."""
        ours, theirs = self._process, beat.process
        if (theirs.host, theirs.namespace) == (ours.host, ours.namespace):
            if beat.folder != self._resolved:  # The lease was copied or moved with its folder.
                return False
            try:
                process = psutil.Process(theirs.pid)
                if process.status() == psutil.STATUS_ZOMBIE:
                    return False
                if abs(process.create_time() - theirs.started) < 2:
                    return True
            except psutil.NoSuchProcess:
                return False
            except psutil.AccessDenied:
                pass
        if theirs in _silent or time.time() - beat.time > _CLOCK_ERROR_SECONDS:
            return False
        return None


def _changes(file: Path, contents: bytes | None) -> bool:
    """Whether a lease file is rewritten before it runs out or is removed."""
    deadline = time.monotonic() + SILENCE_SECONDS
    while (now := _read(file)) is not None and time.monotonic() < deadline:
        if now != contents:
            return True
        time.sleep(BEAT_SECONDS / 6)
    return False


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None
