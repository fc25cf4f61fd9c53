"""Ctrl-C and SIGTERM, held back until the run can be saved, but not for a hung environment."""

import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from muzero_envs.base import HostEnv
from muzero_envs.errors import EnvironmentFault

PATIENCE_SECONDS = 3.0
"""How long one call of an environment may go on after a signal."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_bells: set[int] = set()  # The descriptors to which signals are now written.


def _silence_bell() -> None:
    """A signal to a forked worker must not pass for one to the run."""
    if _bells:
        _bells.clear()
        signal.set_wakeup_fd(-1)


os.register_at_fork(after_in_child=_silence_bell)


class StopRequest:
    """Inside `with`, the first signal is only noted. A further Ctrl-C stops at once.

    After a signal, a thread watches the main one. If a call of an environment does not return, an
    `EnvironmentFault` is raised inside it. Native code may ignore that too. After SIGTERM the
    thread then saves what it can, and ends the process.
    """

    def __init__(self) -> None:
        self.number = 0  # The signal's.
        self._rescue: Callable[[], None] | None = None
        self._usual: dict[int, Any] = {}
        self._has_noted = False
        self._hung_call: FrameType | None = None
        self._handlers_lock = threading.Lock()
        self._main = threading.get_ident()

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():  # Python allows no other.
            # A handler waits for native code to return, but the signal is written here at once.
            listener, self._bell = socket.socketpair()
            self._bell.setblocking(False)
            self._usual_wakeup = signal.set_wakeup_fd(self._bell.fileno())
            _bells.add(self._bell.fileno())
            self._usual = {number: signal.signal(number, self._note) for number in _SIGNALS}
            threading.Thread(target=self._listen, args=(listener,), daemon=True).start()
        return self

    def __exit__(self, *_: Any) -> None:
        if not self._usual:
            return
        with self._handlers_lock:
            for number, handler in self._usual.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
            self._usual = {}
        signal.set_wakeup_fd(self._usual_wakeup)
        _bells.discard(self._bell.fileno())
        self._bell.shutdown(socket.SHUT_WR)  # A forked worker may hold it open too.
        self._bell.close()

    @contextlib.contextmanager
    def rescuing(self, rescue: Callable[[], None]) -> Iterator[None]:
        """Inside, the watching thread calls `rescue` before it ends the process."""
        self._rescue = rescue
        try:
            yield
        finally:
            self._rescue = None

    def _note(self, number: int, frame: FrameType | None) -> None:
        # A launcher may pass on the SIGTERM that it got as well, so only Ctrl-C can hurry.
        if self._has_noted and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._has_noted, self.number = True, self.number or number
        call = _environment_call(frame)
        if call is not None and call is self._hung_call:
            raise EnvironmentFault(f"The environment's {call.f_code.co_name} did not return.")

    def _listen(self, listener: socket.socket) -> None:
        with listener:
            while (heard := listener.recv(1)) and heard[0] not in _SIGNALS:
                pass
            if heard:
                self.number = self.number or heard[0]
                self._watch()

    def _watch(self) -> None:
        call, since = None, time.monotonic()
        grace = PATIENCE_SECONDS  # Environments are closed after `with`, and that may hang too.
        while grace > 0 or call is not None:
            time.sleep(pause := PATIENCE_SECONDS / 10)
            current = _environment_call(sys._current_frames().get(self._main))
            if not self._usual:
                grace -= pause
                current = current if current and current.f_code.co_name == "close" else None
            if current is None or current is not call:
                call, since = current, time.monotonic()
            elif time.monotonic() - since > 2 * PATIENCE_SECONDS and self.number == signal.SIGTERM:
                self._leave(current)
            elif time.monotonic() - since > PATIENCE_SECONDS:
                self._interrupt(current)

    def _interrupt(self, call: FrameType) -> None:
        self._hung_call = call
        with self._handlers_lock:
            if self._usual:
                signal.pthread_kill(self._main, signal.SIGTERM)

    def _leave(self, call: FrameType) -> None:
        message = f"The environment's {call.f_code.co_name} did not return, so the process ends."
        try:
            if self._rescue is not None:
                self._rescue()
        except Exception as error:
            message += f" It could not save: {error}"
        with contextlib.suppress(OSError, ValueError):
            print(f"muzero: {message}", file=sys.stderr, flush=True)
        os._exit(128 + self.number)


def _environment_call(frame: FrameType | None) -> FrameType | None:
    """The outermost call of a host environment's method on a stack, if there is one."""
    call = None
    while frame is not None:
        code = frame.f_code
        # Only a method's own frame is opened, as reading `f_locals` keeps its values alive.
        is_method = code.co_name in vars(HostEnv) and code.co_varnames[:1] == ("self",)
        if is_method and isinstance(frame.f_locals.get("self"), HostEnv):
            call = frame
        frame = frame.f_back
    return call
