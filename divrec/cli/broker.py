"""`divrec broker`: Kafka on this machine, without Docker."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from divrec_core.errors import Unavailable


def broker(
    port: Annotated[int, Option(min=0, max=65535, help="Port on loopback; 0 picks a free one.")] = 9092,
    folder: Annotated[Path, Option("--dir", metavar="DIR", help="Keep the topics here.")] = Path(
        "kafka-data"
    ),
) -> None:
    """Run a real single-node Apache Kafka on loopback. Needs Java 17, and Maven to fetch it once."""
    from divrec_core import logs
    from streams.broker import LocalBroker

    logs.configure("broker")
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    with LocalBroker(folder, port) as kafka:
        print(f"Kafka is ready at {kafka.address}, with its data in {folder}.", flush=True)
        kafka.process.wait()
        raise Unavailable(f"Kafka stopped by itself; see {kafka.log_file}")
