"""`flakebot gate` forwards all output and signals, and exits as its command did. All processes are real."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

GATE = [str(Path(sys.executable).with_name("flakebot")), "gate", "--"]
DRAIN_TIMEOUT_SECONDS = 0.5
SHORT_DRAIN_SCRIPT = f"""
import bot.cli.passthrough, flakebot
assert bot.cli.passthrough.DRAIN_TIMEOUT_SECONDS
bot.cli.passthrough.DRAIN_TIMEOUT_SECONDS = {DRAIN_TIMEOUT_SECONDS}
flakebot.main()
"""
SHORT_DRAIN_GATE = [sys.executable, "-c", SHORT_DRAIN_SCRIPT, "gate", "--"]
ENVIRONMENT = {"PATH": os.defpath, "PYTHONDONTWRITEBYTECODE": "1"}


def start_gate(script, variables=None, command=GATE, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([*command, "sh", "-c", script], env=ENVIRONMENT | (variables or {}), **options)


def build_sequence(line_count):
    return "".join(f"{number}\n" for number in range(1, line_count + 1)).encode()


@pytest.mark.parametrize("exit_status", [0, 3])
@pytest.mark.parametrize("max_file_size", [0, 100_000], ids=["unusable", "fills up"])
def test_a_temporary_directory_without_space_loses_no_output_and_waives_nothing(max_file_size, exit_status):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))

    gate = start_gate(f"seq 500000; exit {exit_status}", preexec_fn=limit_file_size)
    stdout, stderr = gate.communicate(timeout=60)
    assert (gate.returncode, stdout) == (exit_status, build_sequence(500_000))
    assert (b"the output could not be captured" in stderr) == bool(exit_status)


@pytest.mark.parametrize("variables", [{}, {"PYTHONUNBUFFERED": "1"}])
def test_a_non_blocking_stdout_receives_all_output(variables):
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    gate = start_gate("echo started >&2; seq 700000", variables, stdout=write_descriptor)
    os.close(write_descriptor)
    gate.stderr.readline()
    time.sleep(0.3)  # The pipe fills.
    with os.fdopen(read_descriptor, "rb") as stdout:
        assert stdout.read() == build_sequence(700_000)
    assert gate.wait(60) == 0


def test_a_reader_slower_than_the_drain_timeout_receives_all_output():
    gate = start_gate("seq 20000; echo exiting >&2", command=SHORT_DRAIN_GATE)  # Between one and two pipes' capacity.
    gate.stderr.readline()
    time.sleep(2 * DRAIN_TIMEOUT_SECONDS + 0.5)
    assert (gate.stdout.read(), gate.wait(60)) == (build_sequence(20_000), 0)


def test_a_background_process_that_keeps_writing_does_not_hang_the_gate():
    gate = start_gate(
        "(while echo tick; do sleep 0.01; done) & yes >&2 & echo done",
        command=SHORT_DRAIN_GATE,
        stderr=subprocess.DEVNULL,
    )
    stdout, _ = gate.communicate(timeout=60)
    assert (gate.returncode, b"done\n" in stdout) == (0, True)


def test_a_closed_stdout_ends_the_command_with_sigpipe():
    gate = start_gate("exec yes")
    gate.stdout.readline()
    gate.stdout.close()
    assert gate.wait(60) == 128 + signal.SIGPIPE


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM])
def test_signal_is_forwarded_and_the_commands_output_and_exit_status_are_kept(number):
    script = f"trap 'echo cleanup; exit 7' {number.value}; echo ready; while :; do sleep 0.05; done"
    gate = start_gate(script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    gate.stdout.readline()
    gate.send_signal(number)
    assert gate.communicate(timeout=60) == (b"cleanup\n", b"")  # No waiver is considered.
    assert gate.returncode == 7


def test_a_command_killed_by_a_signal_gives_the_exit_status_of_a_shell():
    gate = start_gate("echo ready; exec sleep 60", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    gate.stdout.readline()
    gate.send_signal(signal.SIGHUP)
    assert gate.wait(60) == 128 + signal.SIGHUP


def test_an_ignored_signal_stays_ignored_in_the_command():
    gate = start_gate("kill -HUP $$; echo alive", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert (gate.communicate(timeout=60)[0], gate.returncode) == (b"alive\n", 0)
