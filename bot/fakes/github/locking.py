"""One lock guards all state, so a request never observes a partial update."""

import functools
import threading
from collections.abc import Callable

STATE_LOCK = threading.RLock()


def atomic[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def call_with_lock(*args: P.args, **kwargs: P.kwargs) -> R:
        with STATE_LOCK:
            return function(*args, **kwargs)

    return call_with_lock
