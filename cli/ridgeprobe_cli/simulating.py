"""The simulator that a command's flags describe."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ridgeprobe.base.system import words_of
from ridgeprobe.client.command import Command
from ridgeprobe.client.dakota import Format
from ridgeprobe.client.isolated import Isolated
from ridgeprobe.client.simulators import Simulator
from ridgeprobe.client.umbridge import UMBridge
from ridgeprobe.errors import InvalidInput
from ridgeprobe.tables.files import read_json
from ridgeprobe_cli.connecting import data_directory


@dataclass(frozen=True)
class SimulatorFlags:
    python: str | None
    program: str | None
    words: Sequence[str] | None
    templates: Sequence[Path] | None
    copies: Sequence[Path] | None
    result: str | None
    dakota: bool
    keep: bool
    umbridge: str | None
    umbridge_model: str | None
    umbridge_config: str | None
    timeout: float | None
    dakota_format: Format | None


@contextmanager
def started(flags: SimulatorFlags, data: Path | None) -> Iterator[Simulator]:
    simulator = _build(flags, data)
    try:
        yield simulator
    finally:
        simulator.stop()


def _build(flags: SimulatorFlags, data: Path | None) -> Simulator:
    if sum(map(bool, (flags.python, flags.program, flags.umbridge))) != 1:
        raise InvalidInput(
            "give one of --python, --command and --umbridge; to make the runs yourself, "
            "use `ridgeprobe create`, `ask` and `tell`"
        )
    if (flags.umbridge_model or flags.umbridge_config) and not flags.umbridge:
        raise InvalidInput("--umbridge-model and --umbridge-config need --umbridge")
    if flags.program:
        return Command(
            [*_split(flags.program), *(flags.words or ())],
            data_directory(data) / "runs",
            flags.templates or (),
            flags.copies or (),
            flags.result,
            flags.dakota or bool(flags.dakota_format),
            flags.timeout,
            flags.keep,
            flags.dakota_format or "standard",
        )
    files = flags.templates, flags.copies, flags.result, flags.dakota, flags.dakota_format
    if flags.words or flags.keep or any(files):
        raise InvalidInput(
            "arguments, --template, --copy, --result, --keep and --dakota need --command"
        )
    if flags.python:
        return Isolated(flags.python, flags.timeout)
    try:
        config = dict(read_json(flags.umbridge_config or "{}"))
    except (TypeError, ValueError):
        raise InvalidInput('--umbridge-config: give a JSON object, such as {"level": 2}') from None
    return UMBridge(flags.umbridge or "", flags.umbridge_model, config, flags.timeout)


def _split(program: str) -> list[str]:
    """Take ``--command "python run.py"`` as two words. No shell sees them."""
    try:
        return [program] if shutil.which(program) else words_of(program) or [program]
    except ValueError as error:
        raise InvalidInput(f"--command: {error}") from None
