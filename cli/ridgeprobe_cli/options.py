"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Job = Annotated[str, Argument(help="The job's id, as `ridgeprobe jobs` lists it.")]
Source = Annotated[str, Argument(metavar="MODEL", help="A job id, a model id or a model file.")]
Server = Annotated[
    str | None,
    Option(
        envvar="RIDGEPROBE_SERVER",
        metavar="URL",
        help="A running service; its key is read from RIDGEPROBE_KEY. Without it, the command "
        "starts its own on --data.",
    ),
]
Data = Annotated[
    Path | None,
    Option(file_okay=False, help="Where jobs are kept: RIDGEPROBE_DATA, or ./.ridgeprobe."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for programs.")]
Which = Annotated[str | None, Option("--output", help="Which output, of a job with several.")]
Decimal = Annotated[
    str | None,
    Option(metavar="point|comma", help="The table's decimal mark, if its numbers leave it open."),
]


def examples(*lines: str) -> str:
    """Return help text whose lines are not re-wrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  ridgeprobe {line}" for line in lines)
