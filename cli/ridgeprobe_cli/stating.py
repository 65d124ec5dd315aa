"""A job as the user states it: in a table of inputs or a job file, and by options."""

import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from ridgeprobe.base.fields import validated
from ridgeprobe.client.http import Client
from ridgeprobe.errors import InvalidInput, ServiceError
from ridgeprobe.problem.ball import Ball
from ridgeprobe.problem.curve import Curve
from ridgeprobe.problem.space.shorthand import correlation
from ridgeprobe.problem.space.space import Space
from ridgeprobe.problem.spec import AnyDomain, Spec, as_space
from ridgeprobe.tables.files import read_json, read_text
from ridgeprobe.tables.names import fold
from ridgeprobe.tables.numbers import NUMBER, to_float
from ridgeprobe.tables.table import Reading
from ridgeprobe_cli.asking import CHOSEN
from ridgeprobe_cli.tables.bounds import read_inputs_table

READERS: dict[str, Callable[[str], Any]] = {".toml": tomllib.loads, ".json": read_json}
SPACE_FIELDS = ("inputs", "correlation", "correlation_measure", "constraints")
QUESTION_FIELDS = ("above", "below", "minimize", "maximize", "subject_to", "crashes", "event")
SHORT_NAME, ALIKE = 5, 0.85


@dataclass(frozen=True)
class Ties:
    """The options that make a space of whatever the file holds."""

    correlations: Sequence[str] | None = None
    constraints: Sequence[str] | None = None
    groups: bool = False
    measure: str | None = None

    def applied(self, domain: AnyDomain) -> AnyDomain:
        if not (self.correlations or self.constraints):
            return domain
        if (space := as_space(domain)) is None:
            raise InvalidInput("--correlation, --constraint: a ball takes neither")
        pairs = [correlation(text, space.labels) for text in self.correlations or ()]
        return validated(
            Space,
            {
                "inputs": space.inputs,
                "correlation": [*map(asdict, space.correlation), *pairs],
                "correlation_measure": self.measure or space.correlation_measure,
                "constraints": [*map(asdict, space.constraints), *(self.constraints or ())],
            },
        )


def read_job(path: Path, reading: Reading, ties: Ties) -> dict[str, Any]:
    """Return the fields of a job that the file gives: its ``domain``, and perhaps more."""
    if (read := READERS.get(path.suffix.lower())) is None:
        inputs, chosen = read_inputs_table(path, reading, ties.groups)
        return {"domain": ties.applied(inputs)} | ({CHOSEN: chosen} if chosen else {})
    try:
        fields = read(read_text(path))
        if not isinstance(fields, dict) or ("domain" in fields) == ("inputs" in fields):
            raise InvalidInput("give a job's fields, with either `inputs` or `domain`")
        if isinstance(fields.get("inputs"), dict):
            _refuse_strays(fields["inputs"])
        stated = fields.get("domain") or {n: fields.pop(n) for n in SPACE_FIELDS if n in fields}
        if isinstance(stated, dict) and "inputs" in stated:
            measure = {"correlation_measure": ties.measure} if ties.measure else {}
            domain: AnyDomain = validated(Space, stated | measure)
        else:
            domain = validated(lambda: TypeAdapter(AnyDomain).validate_python(stated), {})
        _check_fields(fields)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    return fields | {"domain": ties.applied(domain)}


def _check_fields(fields: dict[str, Any]) -> None:
    """The service checks them all. These would do harm before they reached it."""
    for name in fields.keys() - {*Spec.model_fields, "observations"}:
        raise InvalidInput(f"{name}: unknown field: remove it, or check its spelling")
    if "outputs" in fields:
        validated(Spec, {"domain": Ball(1), "budget": 1, "outputs": fields["outputs"]})


def _refuse_strays(inputs: dict[str, Any]) -> None:
    """In TOML, every line below `[inputs]` is an input, though it was meant as the job's field."""
    fields = {fold(name) for name in (*SPACE_FIELDS, *Spec.model_fields, *QUESTION_FIELDS)}
    for name, given in inputs.items():
        if isinstance(given, dict) and "kind" in given:
            continue
        # Short names, such as `nose` and `noise`, are alike by chance.
        alike = len(name) > SHORT_NAME and get_close_matches(fold(name), fields, 1, ALIKE)
        texts = [item for item in given if isinstance(item, str)] if isinstance(given, list) else []
        relations = [re.findall(r"\w+", text) for text in texts if re.search("[<>=≤≥]", text)]
        if fold(name) in fields or alike or inputs.keys() - {name} & set(chain(*relations)):
            raise InvalidInput(
                f"`{name}` stands among the inputs: if it is a field of the job, check its name "
                "and move it above them; if it is an input, give it a `kind`"
            )


def outputs_of(
    scalars: Sequence[str] | None, curves: Sequence[str] | None, axis: str | None
) -> list[Any] | None:
    """Return the job's ``outputs``, the scalars first."""
    found: list[Any] = list(scalars or ())
    ends = axis and re.fullmatch(
        rf"(.+)=\s*({NUMBER.pattern})\s*\.\.\s*({NUMBER.pattern})\s*", axis, re.I
    )
    if axis and not (ends and curves):
        raise InvalidInput("--axis: write it as time=0..6, beside a --curve")
    for text in curves or ():
        if not (parts := re.fullmatch(r"(.+)=\s*(\d{1,9}(?:\s*[x×]\s*\d{1,9})*)\s*", text, re.I)):
            raise InvalidInput(f"--curve: write {text!r} as NAME=SIZE, such as T=300 or p=33x33")
        shape = list(map(int, re.findall(r"\d+", parts[2])))
        fields: dict[str, Any] = {"shape": shape} if len(shape) > 1 else {"size": shape[0]}
        curve = validated(Curve, fields | {"name": parts[1].strip()})
        if ends and not curve.shape:
            values = np.linspace(to_float(ends[2]), to_float(ends[3]), curve.size)
            curve = validated(
                Curve, dict(curve) | {"axis": {"name": ends[1].strip(), "values": values}}
            )
        found.append(curve)
    return found or None


def sources_of(
    client: Client,
    outputs: Sequence[Any] | None,
    jobs: Sequence[str] | None,
    bases: Sequence[str] | None,
) -> dict[str, Any]:
    """Return ``runs_from`` and ``base``, with each job in the latter as its model."""
    names = [
        getattr(y, "name", None) or (y["name"] if isinstance(y, dict) else y)
        for y in outputs or ["y"]
    ]
    base: dict[str, str] = {}
    for text in bases or ():
        name, _, source = text.rpartition("=")
        if not source.isalnum():
            raise InvalidInput(f"--base: {source!r} is no id: give the job's, or its model's")
        try:
            offered = client.job(source).status().models
        except ServiceError as error:
            if error.status != 404:
                raise
            offered = {"": source}
        if name or len(names) == 1:
            name = name or names[0]
            offered = {name: next(iter(offered.values()))} if len(offered) == 1 else offered
        if not (found := {y: offered[y] for y in ([name] if name else names) if y in offered}):
            raise InvalidInput(
                f"--base: {source} has no model of {name or names[0]!r}: write OUTPUT=MODEL"
            )
        base |= found
    return {field: given for field, given in (("runs_from", jobs), ("base", base)) if given}


def whole_job(path: Path, reading: Reading, ties: Ties, options: dict[str, Any]) -> dict[str, Any]:
    """Options override the file, unless they only repeat their defaults."""
    stated = read_job(path, reading, ties)
    defaults = {"strategy": {"kind": "auto"}, "gradients": False}
    given = {k: v for k, v in options.items() if k not in stated or v != defaults.get(k)}
    if "budget" not in (fields := stated | given):
        raise InvalidInput(f"budget: add it to {path}, or give --budget")
    return fields
