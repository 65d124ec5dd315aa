"""A simulator that is a program. It runs in a directory of its own, and never through a shell."""

import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ridgeprobe.base.system import OWN_GROUP, kill
from ridgeprobe.client import curve_files, dakota, exchange
from ridgeprobe.client.children import Children, failure, tail
from ridgeprobe.client.dakota import Format as DakotaFormat
from ridgeprobe.client.fingerprint import Identity, file_fingerprint, folder_fingerprint
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, Simulator, SimulatorUnavailable, Task
from ridgeprobe.errors import InvalidInput

log = logging.getLogger("ridgeprobe")
INPUTS, OUTPUTS, STDOUT, STDERR = "inputs.txt", "outputs.txt", "stdout.log", "stderr.log"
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
    dakota_format: DakotaFormat = "standard"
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
            self.result = dakota.RESULTS
        elif self.result is None and any("{outputs}" in word for word in self.arguments):
            self.result = OUTPUTS
        if self.result and (Path(self.result).anchor or ".." in Path(self.result).parts):
            raise InvalidInput("--result: name a file inside the run's own directory")
        local = {*self._texts, *(path.name for path in self.copies), self.result, INPUTS}
        words = [word if word in local else _anchored(word) for word in self.arguments[1:]]
        files = [dakota.PARAMETERS, dakota.RESULTS] * self.dakota
        self._words = [str(Path(program).absolute()), *words, *files]
        self._copied = [folder_fingerprint(path) for path in self.copies]
        self._warned = False
        scripts = [program, *(w for w in self.arguments if w.lower().endswith(SCRIPT_SUFFIXES))]
        self._code = [file_fingerprint(Path(script)) for script in scripts]

    @property
    def identity(self) -> Identity:
        outline = [ascii(self._words), ascii(self._texts), self.result, self._code]
        # The program may write to these, so they are read anew each time.
        named = [file_fingerprint(path) for path in map(Path, self._words) if path.is_absolute()]
        unchecked = ["the environment, and the files and programs that the command does not name"]
        return Identity(outline, [self._copied, named, self.dakota_format], unchecked)

    def check(self, signature: Signature) -> None:
        text = "\n".join([*self._texts.values(), *self._words])
        used = {match[1].strip() for match in exchange.PLACEHOLDER.finditer(text)}
        if both := used & set(signature.inputs) & set(self._own(0)):
            raise InvalidInput(
                f"{{{min(both)}}} could be your input or the run's own: rename the input"
            )
        if self.dakota:
            dakota.check(signature, self.dakota_format)
        exchange.check_formats(text, signature)
        if not self._warned:
            self._warned, names = True, {*signature.inputs, *self._own(0), "seed"}
            for place, part in (*self._texts.items(), ("the command", "\n".join(self._words[1:]))):
                if left := list(dict.fromkeys(exchange.unfilled(part, names))):
                    log.warning(
                        "warning: %s has %s, which will stay as written: only an input's own name "
                        "in braces is filled in, with at most a number's format",
                        place,
                        ", ".join(left[:12]),
                    )
        missing = [name for name in signature.inputs if name not in used]
        if self._texts and missing and not self.dakota and "inputs" not in used:
            raise InvalidInput(
                f"--template: nothing has {{{missing[0]}}}: add it, or drop the input"
            )

    def run(self, task: Task, signature: Signature) -> Any:
        try:
            home = self._prepare(task, signature)
        except OSError as error:
            raise SimulatorUnavailable(f"cannot set a run up: {error}") from None
        try:
            code = self._execute(home, self._values(task, signature), task.seed)
            returned = self._read(home, signature, code)
            if signature.curves and (cause := _fault(returned, signature)):
                raise RunFailed(cause)
        except RunFailed as error:
            told = failure(f"{error} (files are in {home})", home / STDERR, home / STDOUT)
            raise type(error)(*told.args) from None
        if not self.keep:
            shutil.rmtree(home, ignore_errors=True)
        return returned

    def _values(self, task: Task, signature: Signature) -> dict[str, object]:
        """An input that is named `seed` keeps its name, since the environment has the run's."""
        inputs = zip(signature.inputs, signature.coding.decode(task.point).tolist(), strict=True)
        return {"seed": task.seed, **self._own(task.id), **dict(inputs)}

    def _own(self, id_: int) -> dict[str, object]:
        files = dakota.TOKENS if self.dakota else {}
        return {"id": id_, "inputs": INPUTS, "outputs": self.result or OUTPUTS, **files}

    def _prepare(self, task: Task, signature: Signature) -> Path:
        self.directory.mkdir(parents=True, exist_ok=True)
        home = Path(tempfile.mkdtemp(prefix=f"run-{task.id}-", dir=self.directory))
        for path in self.copies:
            (shutil.copytree if path.is_dir() else shutil.copy)(path, home / path.resolve().name)
        if self.result:
            # A copied case often holds its last result, which would pass for this run's.
            (home / self.result).unlink(missing_ok=True)
        lines = (f"{value}\n" for value in signature.coding.decode(task.point).tolist())
        (home / INPUTS).write_text("".join(lines), encoding="utf-8")
        if self.dakota:
            parameters = dakota.parameters(task.id, task.point, signature, self.dakota_format)
            (home / dakota.PARAMETERS).write_text(parameters, encoding="utf-8")
        for name, text in self._texts.items():
            filled = exchange.fill(text, self._values(task, signature))
            (home / name).write_bytes(filled.encode(errors="surrogateescape"))
        return home

    def _execute(self, home: Path, values: dict[str, object], seed: int) -> int:
        words = [exchange.fill(word, values) for word in self._words]
        environment = {**os.environ, "RIDGEPROBE_SEED": str(seed)}
        if self.dakota:
            path = os.pathsep.join([str(home), str(Path.cwd()), os.environ.get("PATH", "")])
            environment |= {**dakota.ENVIRONMENT, "PATH": path}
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
                    env=environment,
                    **OWN_GROUP,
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
        return code

    def _read(self, home: Path, signature: Signature, code: int) -> Any:
        path = home / (self.result or STDOUT)
        written = path.is_file() and path.stat().st_size > 0
        if code and not (self.dakota and written and 0 < code < dakota.ABORT):
            aside = f", so its {path.name} was not read" if written and self.result else ""
            raise RunFailed(self._children.explain(code) + aside)
        if not path.is_file():
            raise RunFailed(f"the program wrote no {path.name}")
        if self.dakota:
            return dakota.results(tail(path, OUTPUT_BYTES), signature)
        if path.suffix.lower() in curve_files.ARRAY_SUFFIXES:
            return curve_files.array_results(path)
        if signature.curves:
            return curve_files.table_results(tail(path, OUTPUT_BYTES), signature)
        numbers = exchange.plain_results(tail(path, OUTPUT_BYTES), signature)
        count = len(signature.outputs)
        return (numbers[:count], numbers[count:]) if signature.gradients else numbers

    def stop(self) -> None:
        self._children.stop()


def _fault(returned: Any, signature: Signature) -> str | None:
    """Find a curve's fault while the run's files are still there to keep."""
    try:
        row, cause = signature.layout.read_run(returned, "the program's results")
    except InvalidInput as error:
        return str(error)
    return cause if np.isnan(row).all() else None


def _anchored(word: str) -> str:
    """Make a path from where the user stands still hold in the run's directory."""
    try:
        return str(Path(word).absolute()) if word not in ("", ".") and Path(word).exists() else word
    except OSError:
        return word
