"""A simulator that is a program. It runs in a directory of its own, and never through a shell."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ridgeprobe.arrays import Vector
from ridgeprobe.client import exchange
from ridgeprobe.client.children import Children, failure, kill, tail
from ridgeprobe.client.fingerprint import file_fingerprint
from ridgeprobe.client.simulators import RunFailed, Signature, Simulator, SimulatorUnavailable
from ridgeprobe.errors import InvalidInput

INPUTS, OUTPUTS, STDOUT, STDERR = "inputs.txt", "outputs.txt", "stdout.log", "stderr.log"
PARAMETERS, RESULTS = "params.in", "results.out"
OUTPUT_BYTES = 1 << 25
SCRIPT_SUFFIXES = (".py", ".sh", ".m", ".jl", ".r", ".pl")
TEMPLATE_SUFFIXES = (".template", ".tmpl", ".tpl")


@dataclass
class Command(Simulator):
    arguments: Sequence[str]
    directory: Path
    templates: Sequence[Path] = ()
    copies: Sequence[Path] = ()
    result: str | None = None
    dakota: bool = False
    timeout: float | None = None
    keep: bool = False
    _children: Children = field(default_factory=Children, init=False)

    def __post_init__(self) -> None:
        if not (
            program := shutil.which(self.arguments[0]) or shutil.which(self.arguments[0], path=".")
        ):
            raise InvalidInput(
                f"--command: cannot run {self.arguments[0]!r}: check its path and `chmod +x` it, "
                "and give its arguments as separate words"
            )
        # Bytes that are not UTF-8 pass through unchanged.
        self._texts = {
            path.stem if path.suffix in TEMPLATE_SUFFIXES else path.name: path.read_bytes().decode(
                errors="surrogateescape"
            )
            for path in self.templates
        }
        if self.dakota:
            self.result = RESULTS
        elif self.result is None and any("{outputs}" in word for word in self.arguments):
            self.result = OUTPUTS
        if self.result and (Path(self.result).is_absolute() or ".." in Path(self.result).parts):
            raise InvalidInput("--result: name a file inside the run's own directory")
        local = {*self._texts, *(path.name for path in self.copies), self.result, INPUTS}
        words = [word if word in local else _anchored(word) for word in self.arguments[1:]]
        self._words = [str(Path(program).absolute()), *words, *[PARAMETERS, RESULTS] * self.dakota]
        scripts = [program, *(w for w in self.arguments if w.lower().endswith(SCRIPT_SUFFIXES))]
        self._code = [file_fingerprint(Path(script)) for script in scripts]

    @property
    def identity(self) -> object:
        return [ascii(self._words), ascii(self._texts), self.result, self._code]

    def check(self, signature: Signature) -> None:
        text = "\n".join([*self._texts.values(), *self._words])
        used = {match[1].strip() for match in exchange.PLACEHOLDER.finditer(text)}
        missing = [name for name in signature.inputs if name not in used]
        if self._texts and missing and not self.dakota and "inputs" not in used:
            raise InvalidInput(
                f"--template: nothing has {{{missing[0]}}}: add it, or drop the input"
            )

    def run(self, id_: int, point: Vector, signature: Signature) -> Any:
        try:
            home = self._prepare(id_, point, signature)
        except OSError as error:
            raise SimulatorUnavailable(f"cannot set a run up: {error}") from None
        try:
            self._execute(home, self._values(id_, point, signature))
            numbers = self._read(home, signature)
        except RunFailed as error:
            raise failure(f"{error} (files are in {home})", home / STDERR) from None
        if not self.keep:
            shutil.rmtree(home, ignore_errors=True)
        count = len(signature.outputs)
        return (numbers[:count], numbers[count:]) if signature.gradients else numbers

    def _values(self, id_: int, point: Vector, signature: Signature) -> dict[str, object]:
        named = dict(zip(signature.inputs, point.tolist(), strict=True))
        return {"id": id_, "inputs": INPUTS, "outputs": self.result or OUTPUTS, **named}

    def _prepare(self, id_: int, point: Vector, signature: Signature) -> Path:
        self.directory.mkdir(parents=True, exist_ok=True)
        home = Path(tempfile.mkdtemp(prefix=f"run-{id_}-", dir=self.directory))
        for path in self.copies:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, home / path.resolve().name)
        if self.result:
            # A copied case often holds its last result, which would pass for this run's.
            (home / self.result).unlink(missing_ok=True)
        (home / INPUTS).write_text("".join(f"{value!r}\n" for value in point.tolist()))
        if self.dakota:
            parameters = exchange.dakota_parameters(id_, point, signature)
            (home / PARAMETERS).write_text(parameters, encoding="utf-8")
        for name, text in self._texts.items():
            filled = exchange.fill(text, self._values(id_, point, signature))
            (home / name).write_bytes(filled.encode(errors="surrogateescape"))
        return home

    def _execute(self, home: Path, values: dict[str, object]) -> None:
        words = [exchange.fill(word, values) for word in self._words]
        with (
            (home / INPUTS).open("rb") as stdin,
            (home / STDOUT).open("wb") as stdout,
            (home / STDERR).open("wb") as stderr,
        ):
            try:
                process = subprocess.Popen(
                    words,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    cwd=home,
                    start_new_session=True,
                )
            except OSError as error:
                raise SimulatorUnavailable(
                    f"cannot start {words[0]}: {error.strerror}. A script needs a first line "
                    "such as #!/bin/sh, with Unix line ends"
                ) from None
        with process, self._children.tracking(process.pid):
            try:
                code = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                raise RunFailed(f"timed out after {self.timeout:g} s") from None
            kill(process.pid)
        if code:
            raise RunFailed(self._children.explain(code))

    def _read(self, home: Path, signature: Signature) -> list[float]:
        path = home / (self.result or STDOUT)
        if not path.is_file():
            raise RunFailed(f"the program wrote no {path.name}")
        read = exchange.dakota_results if self.dakota else exchange.plain_results
        return read(tail(path, OUTPUT_BYTES), signature)

    def stop(self) -> None:
        self._children.stop()


def _anchored(word: str) -> str:
    """Make a path from where the user stands still hold in the run's directory."""
    try:
        return str(Path(word).absolute()) if word not in ("", ".") and Path(word).exists() else word
    except OSError:
        return word
