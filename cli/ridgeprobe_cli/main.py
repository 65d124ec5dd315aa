"""The ``ridgeprobe`` program."""

import logging
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer, echo

from ridgeprobe import RidgeprobeError, __version__
from ridgeprobe_cli.commands import jobs, learning, models, offline, operating

app = Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (learning, offline, jobs, models, operating):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        echo(f"ridgeprobe {__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn a surrogate of an expensive, many-input simulator from as few runs as possible."""


def main() -> None:
    logging.basicConfig(format="%(message)s")
    # A scheduler's request to stop is handled as Ctrl-C is: results kept, leases given back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="ridgeprobe")
    except RidgeprobeError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )
