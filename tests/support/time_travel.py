"""Control of the wall clock."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import time_machine


@contextmanager
def control_clock():
    """Yield a function that advances the clock of every thread."""
    with time_machine.travel(datetime.now(UTC)) as clock:
        yield lambda **duration: clock.shift(timedelta(**duration))
