"""A job as the user states it: in a table of inputs or a job file, and by options."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ridgeprobe.base.fields import validated
from ridgeprobe.errors import InvalidInput
from ridgeprobe.problem.box import Box
from ridgeprobe.problem.space.shorthand import correlation, inputs_of
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.spec import AnyDomain, Spec
from ridgeprobe_cli.tables.bounds import read_bounds
from ridgeprobe_cli.tables.files import read_text
from ridgeprobe_cli.tables.table import Reading

READERS = {".toml": tomllib.loads, ".json": json.loads}
SPACE_FIELDS = ("inputs", "correlation", "constraints")


@dataclass(frozen=True)
class Ties:
    """The options that make a space of whatever the file holds."""

    correlations: Sequence[str] | None = None
    constraints: Sequence[str] | None = None
    groups: bool = False

    def applied(self, domain: AnyDomain) -> AnyDomain:
        if not (self.correlations or self.constraints):
            return domain
        if not isinstance(domain, Box | Space):
            raise InvalidInput("--correlation, --constraint: a ball takes neither")
        space = Space(inputs_of(domain)) if isinstance(domain, Box) else domain
        pairs = [correlation(text, space.labels) for text in self.correlations or ()]
        return validated(
            Space,
            {
                "inputs": space.inputs,
                "correlation": [*map(asdict, space.correlation), *pairs],
                "constraints": [*map(asdict, space.constraints), *(self.constraints or ())],
            },
        )


def read_job(path: Path, reading: Reading, ties: Ties) -> dict[str, Any]:
    """Return the fields of a job that the file gives: its ``domain``, and perhaps more."""
    if (read := READERS.get(path.suffix.lower())) is None:
        return {"domain": ties.applied(read_bounds(path, reading, ties.groups))}
    try:
        fields = read(read_text(path))
        if not isinstance(fields, dict) or ("domain" in fields) == ("inputs" in fields):
            raise InvalidInput("give a job's fields, with either `inputs` or `domain`")
        inputs = fields["inputs"] if isinstance(fields.get("inputs"), dict) else {}
        for name in (name for name in (*SPACE_FIELDS, *Spec.model_fields) if name in inputs):
            if not (isinstance(inputs[name], dict) and "kind" in inputs[name]):
                raise InvalidInput(
                    f"`{name}` stands among the inputs: move it above them, or give it a `kind`"
                )
        stated = fields.get("domain") or {n: fields.pop(n) for n in SPACE_FIELDS if n in fields}
        if isinstance(stated, dict) and "inputs" in stated:
            domain: AnyDomain = validated(Space, stated)
        else:
            domain = validated(lambda: TypeAdapter(AnyDomain).validate_python(stated), {})
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    return fields | {"domain": ties.applied(domain)}


def whole_job(path: Path, reading: Reading, ties: Ties, options: dict[str, Any]) -> dict[str, Any]:
    """Options override the file, unless they only repeat their defaults."""
    stated = read_job(path, reading, ties)
    defaults = {"strategy": {"kind": "auto"}, "gradients": False}
    given = {k: v for k, v in options.items() if k not in stated or v != defaults.get(k)}
    if "budget" not in (fields := stated | given):
        raise InvalidInput(f"budget: add it to {path}, or give --budget")
    return fields
