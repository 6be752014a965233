"""`divrec dead-letters`: what a cluster has rejected."""

import time
from typing import TYPE_CHECKING, Annotated

from typer import Option

from divrec.cli.kafka_options import KafkaOptions
from divrec.cli.options import Json
from divrec.cli.terminal import print_json, print_table, say

if TYPE_CHECKING:
    from streams.dead_letters import DeadLetter


def dead_letters(
    last: Annotated[int, Option(min=0, metavar="N", help="Show the latest N, or with 0 all.")] = 50,
    json: Json = False,
    *,
    kafka: KafkaOptions,
) -> None:
    """Show the messages that were rejected, and why. With --json, one on each line."""
    import asyncio

    from streams.dead_letters import read

    letters = asyncio.run(read(kafka.connection(), last))
    if json:
        for letter in letters:
            print_json(letter)
    elif letters:
        print_table(("time", "topic", "partition", "offset", "reason", "why", "message"), map(_row, letters))
    else:
        say("No dead letters.")


def _row(letter: "DeadLetter") -> tuple[object, ...]:
    why = f"{letter.message} (and {letter.rejected - 1} more)" if letter.members[1:] else letter.message
    content = letter.value if letter.value_base64 is None else f"base64: {letter.value_base64}"
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(letter.time))
    return moment, letter.topic, letter.partition, letter.offset, letter.reason, why, (content or "")[:120]
