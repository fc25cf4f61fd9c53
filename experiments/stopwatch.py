"""Shares a process's time out among named activities, for the scripts beside this file."""

import collections
import functools
import threading
import time

import jax

_COMPILING = ("jaxpr_trace_duration", "jaxpr_to_mlir_module_duration", "backend_compile_duration")


class Stopwatch:
    """Each moment of the main thread counts once: for compilation, or the innermost activity."""

    def __init__(self):
        self.seconds = collections.Counter()
        self._is_in_whole = False
        self._spans = []  # (start, end) of what has been counted, in order.
        jax.monitoring.register_event_time_span_listener(self._on_event)

    def watch(self, owner, name, activity, whole=False):
        """The method now waits for its results. If `whole`, only compilation is taken out of it.

        `activity` is a name, or a function from the method's arguments to one.
        """
        function = getattr(owner, name)

        @functools.wraps(function)
        def wrapper(*arguments, **options):
            if self._is_in_whole:
                return function(*arguments, **options)
            start, self._is_in_whole = time.time(), whole
            result = jax.block_until_ready(function(*arguments, **options))
            self._is_in_whole = False
            self._count(
                activity(*arguments) if callable(activity) else activity, start, time.time()
            )
            return result

        setattr(owner, name, wrapper)

    def _on_event(self, event, start, end, **_):
        if event.endswith(_COMPILING) and threading.current_thread() is threading.main_thread():
            self._count("compilation", start, end)

    def _count(self, activity, start, end):
        self.seconds[activity] += end - start
        while self._spans and self._spans[-1][0] >= start:
            inner_start, inner_end = self._spans.pop()
            self.seconds[activity] -= inner_end - inner_start
        self._spans.append((start, end))
