"""Ctrl-C and SIGTERM, held back until the run can be saved."""

import signal
import threading
from typing import Any


class StopRequest:
    """Inside `with`, the first signal is only noted. A further Ctrl-C stops at once."""

    number = 0  # The signal's.

    def __enter__(self) -> "StopRequest":
        is_main = threading.current_thread() is threading.main_thread()  # Python allows no other.
        numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
        self._usual = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self._usual.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, _: Any) -> None:
        # A launcher may pass on the SIGTERM that it got as well, so only Ctrl-C can hurry.
        if self.number and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.number = self.number or number
