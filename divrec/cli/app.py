"""Which commands there are, in the order that help lists them."""

from typing import Annotated

import typer

from divrec.cli import requests
from divrec.cli.binding import bind
from divrec.cli.broker import broker
from divrec.cli.dead_letters import dead_letters
from divrec.cli.demo import demo
from divrec.cli.evaluate import evaluate
from divrec.cli.export import export
from divrec.cli.replay import replay
from divrec.cli.reproduce import reproduce
from divrec.cli.serve import serve
from divrec.cli.worker import worker

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help starts in half the time, and error messages that quote the user's text stay text.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"divrec {version('divrec')}")
        raise typer.Exit


@app.callback()
def divrec(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Relevant and diverse recommendations from a stream of events. Start with `divrec demo`.

    Every option is also a variable: --broker is DIVREC_BROKER, --user-field is DIVREC_USER_FIELD.
    """


COMMANDS: list = [
    # One function a line. `dead_letters` becomes `divrec dead-letters`.
    demo,
    replay,
    serve,
    requests.recommend,
    requests.similar,
    requests.predict,
    requests.history,
    requests.item,
    requests.search,
    requests.forget,
    requests.status,
    export,
    evaluate,
    reproduce,
    broker,
    worker,
    dead_letters,
]

for command in COMMANDS:
    app.command()(bind(command))
