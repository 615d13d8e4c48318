"""The overhead of `flakebot stress` per run: `python benchmarks/stress.py`.

Overhead is the difference from a loop that only starts the same command. Start-up is excluded by a warm-up series.
"""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from bot.stress.processes import Cancellation
from bot.stress.repetition import CommandRepeater, SeriesLimits

RUN_COUNT = 200
REPETITION_COUNT = 5
PROGRESS = "".join(f"tests/test_cart.py::test_total_{index} PASSED [ 50%]\n" for index in range(200))
TRACEBACK = """\
=================================== FAILURES ===================================
__________________________________ test_total __________________________________

    def test_total():
>       assert total(cart) == 100
E       assert 90 == 100

tests/test_cart.py:8: AssertionError
=========================== short test summary info ============================
FAILED tests/test_cart.py::test_total - assert 90 == 100
"""
CASES = {
    "no output": ("", 0),
    "200 tests pass": (f"{PROGRESS}======= 200 passed in 0.52s =======\n", 0),
    "1 of 201 tests fails": (f"{PROGRESS}{TRACEBACK}======= 1 failed, 200 passed in 0.52s =======\n", 1),
}


def measure_milliseconds(function: Callable[[], object]) -> tuple[float, float]:
    """Return the wall time and this process's CPU time per run."""
    wall_start, cpu_start = perf_counter(), process_time()
    function()
    return (perf_counter() - wall_start) * 1000 / RUN_COUNT, (process_time() - cpu_start) * 1000 / RUN_COUNT


def run_plain_loop(command: list[str]) -> None:
    for _ in range(RUN_COUNT):
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)


def main() -> None:
    for name, (output, exit_status) in CASES.items():
        with TemporaryDirectory() as directory:
            (output_path := Path(directory, "output.txt")).write_text(output)
            command = ["sh", "-c", f'cat "$0"; exit {exit_status}', str(output_path)]
            repeater = CommandRepeater(command, Path(directory), Cancellation(), lambda *_: None)
            repeater.run_series("run", SeriesLimits(3))
            functions = partial(run_plain_loop, command), partial(repeater.run_series, "run", SeriesLimits(RUN_COUNT))
            samples = [[measure_milliseconds(function) for function in functions] for _ in range(REPETITION_COUNT)]
        baseline, stress = (min(side) for side in zip(*samples, strict=True))
        wall_overhead, cpu_overhead = stress[0] - baseline[0], stress[1] - baseline[1]
        print(f"{name}: {wall_overhead:.1f} ms of wall time and {cpu_overhead:.1f} ms of CPU time a run")


if __name__ == "__main__":
    main()
