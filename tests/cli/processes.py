"""Commands as real processes, for what the in-process runner cannot show."""

import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from os import killpg

from tests.workers import DIRECT, START_SECONDS, eventually, without_settings


def run(command, folder, **variables):
    """What a command prints, given that it succeeds."""
    environment = without_settings() | variables
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@contextmanager
def running(command, folder, ready, **variables):
    """Yields the process, and the match once its output matches `ready`. Ends it and its children."""
    log = folder / f"{len(list(folder.iterdir()))}.log"
    with log.open("wb") as output:
        environment = without_settings() | variables
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, process_group=0
        )

    def said():
        assert process.poll() is None, log.read_text()
        return re.search(ready, log.read_text())

    try:
        yield process, eventually(said, START_SECONDS, log.read_text)
    finally:
        with suppress(ProcessLookupError):
            killpg(process.pid, signal.SIGKILL)
        process.wait()


def fetch(url):
    with DIRECT.open(url, timeout=300) as reply:
        return reply.read().decode()
