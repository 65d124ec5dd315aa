"""The ``ridgeprobe`` program."""

import logging
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer, echo

from ridgeprobe import RidgeprobeError, __version__
from ridgeprobe.base.system import on_hang_up
from ridgeprobe_cli.commands import jobs, learning, models, offline, operating
from ridgeprobe_cli.printing import needs_whole, printable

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


class _AsText(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _hang_up(number: int, _: object) -> None:
    # A closing terminal and its shell each send one, and the second must not cut the parting short.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    (handler := logging.StreamHandler()).setFormatter(_AsText())
    logging.basicConfig(handlers=[handler])
    # A scheduler's request to stop is handled as Ctrl-C is: results kept, leases given back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    on_hang_up(_hang_up)
    try:
        app(prog_name="ridgeprobe")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {needs_whole(error)}")
    except (RidgeprobeError, OSError) as error:
        file = (
            isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        )
        sys.exit(printable(f"error: {file or error}"))
