"""Log parsing speed against redherring: `python benchmarks/log_parsing.py [LOG_DIRECTORY]...`.

Without a directory, the ordinary logs are the tests' fixtures, each prefixed with 250 KB of typical job output.
"""

import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from redherring.infra import classify
from redherring.logtext import clean_lines
from redherring.parsers import parse_failures

from bot.parsing.logs import parse_log

ROUND_COUNT, PROCESS_ROUND_COUNT = 3, 7
FIXTURES = Path(__file__).parents[1] / "tests/fixtures/output"
SMALL_LOG = FIXTURES / "pytest/tb_short.log"
EXPLAIN_COMMAND = (Path(sys.executable).with_name("flakebot"), "explain")
# redherring's own command reads logs only from GitHub, so this script calls its parser on a file.
REDHERRING_SCRIPT = """
import sys
from redherring.infra import classify
from redherring.logtext import clean_lines
from redherring.parsers import parse_failures
lines = clean_lines(open(sys.argv[1], "rb").read().decode(errors="replace"))
print(parse_failures(lines) or classify(lines))
"""
REDHERRING_COMMAND = (sys.executable, "-c", REDHERRING_SCRIPT)
ORDINARY_LINES = (
    "tests/test_cart_{n}.py::test_total[{n}] \x1b[32mPASSED\x1b[0m",
    "INFO shop.till: order {n} was paid by card in 0.{n}s",
    "Downloading shop_plugin_{n}-1.0-py3-none-any.whl ({n} kB)",
    "[{n}/9000] Building CXX object src/CMakeFiles/cart.dir/cart_{n}.cc.o",
)


def build_ordinary_output(size: int) -> bytes:
    lines = (f"2026-03-02T10:00:00.{n:07}Z {line.format(n=n)}\n" for n in range(4000) for line in ORDINARY_LINES)
    return "".join(lines).encode()[: size - 1] + b"\n"


def generate_log(megabytes: int) -> Iterator[bytes]:
    """Return the chunks of an Actions log in which a few tests fail at the end."""
    return chain(repeat(build_ordinary_output(1_000_000), megabytes), [SMALL_LOG.read_bytes()])


def load_ordinary_logs(directories: list[str]) -> list[bytes]:
    if directories:
        logs = [path.read_bytes() for directory in directories for path in Path(directory).rglob("*.log")]
        return logs or sys.exit("The directory has no *.log files.")
    start = build_ordinary_output(250_000)
    return [start + path.read_bytes() for path in FIXTURES.glob("*/*.log")]


def parse_with_flakebot(log: bytes) -> object:
    return parse_log([log])


def parse_with_redherring(log: bytes) -> object:
    lines = clean_lines(log.decode(errors="replace"))
    return parse_failures(lines) or classify(lines)


def measure_cpu_seconds(parse: Callable[[bytes], object], logs: list[bytes]) -> float:
    start = process_time()
    for log in logs:
        parse(log)
    return process_time() - start


def compare_parsers(name: str, logs: list[bytes], round_count: int = ROUND_COUNT) -> None:
    samples = [
        (measure_cpu_seconds(parse_with_flakebot, logs), measure_cpu_seconds(parse_with_redherring, logs))
        for _ in range(round_count)
    ]
    own_seconds, peer_seconds = map(min, zip(*samples, strict=True))
    speed, milliseconds_per_log = sum(map(len, logs)) / 1e6 / own_seconds, own_seconds / len(logs) * 1000
    print(f"{name}: flakebot {own_seconds:.2f} s ({speed:.0f} MB/s, {milliseconds_per_log:.2f} ms a log), ", end="")
    print(f"redherring {peer_seconds:.2f} s, {peer_seconds / own_seconds:.1f}x")


def measure_process(command: Sequence[str | Path], chunks: Iterable[bytes] = ()) -> tuple[float, float]:
    """Return the elapsed time and the CPU time of `command`."""
    start, cpu_start = perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.writelines(chunks)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_start


def compare_processes(name: str, path: Path) -> None:
    """Compare whole processes, start-up included, on the log at `path`."""
    samples = [
        (*measure_process([*EXPLAIN_COMMAND, path]), *measure_process([*REDHERRING_COMMAND, path]))
        for _ in range(PROCESS_ROUND_COUNT)
    ]
    own_elapsed, own_cpu, peer_elapsed, peer_cpu = map(median, zip(*samples, strict=True))
    for clock, own, peer in (("elapsed", own_elapsed, peer_elapsed), ("CPU", own_cpu, peer_cpu)):
        print(f"{name}, {clock}: flakebot {own:.2f} s, redherring {peer:.2f} s, {peer / own:.1f}x")


def measure_explain(directory: Path) -> None:
    """Measure `flakebot explain` with its bytecode cached in `directory`, as an installed package has it cached."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(directory)
    print(f"explain, small log: {median(measure_process([*EXPLAIN_COMMAND, SMALL_LOG])[0] for _ in range(11)):.2f} s")
    # Measured while this process is small, because a child's peak memory starts at its parent's.
    seconds, _ = measure_process([*EXPLAIN_COMMAND, "-"], generate_log(1000))
    peak_megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(f"explain, 1 GB log: {seconds:.1f} s, {peak_megabytes} MB of memory")
    with (path := directory / "large.log").open("wb") as file:
        file.writelines(generate_log(100))
    compare_processes("explain, 100 MB log", path)


def main() -> None:
    with TemporaryDirectory() as directory:
        measure_explain(Path(directory))
    compare_parsers("2 KB log", [SMALL_LOG.read_bytes()] * 500)
    logs = load_ordinary_logs(sys.argv[1:])
    compare_parsers(f"{len(logs)} ordinary logs", logs)
    compare_parsers("100 MB log", [b"".join(generate_log(100))], round_count=1)


if __name__ == "__main__":
    main()
