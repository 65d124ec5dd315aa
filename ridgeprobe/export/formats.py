"""The formats that a model is exported in."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ridgeprobe.base import limits
from ridgeprobe.errors import InvalidInput
from ridgeprobe.export import c, fmu, onnx, python
from ridgeprobe.export.card import Card
from ridgeprobe.export.lowering import program_of
from ridgeprobe.posterior.fitted import Fitted

WRITERS: dict[str, Callable[[Card], bytes]] = {
    "c": c.source,
    "h": c.header,
    "py": python.module,
    "onnx": onnx.graph,
    "fmu": fmu.package,
}
# The points at which rounding is measured. Fortran's names end at 63 characters.
PROBES, NAME_LENGTH = 32, 50
MARK = b", made by ridgeprobe "


def identifier(name: str) -> str:
    """Return the nearest name that C and FMI both take."""
    plain = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:NAME_LENGTH]
    return plain if plain[:1].isalpha() else f"model_{plain}".rstrip("_")


def _rounding(model: Fitted) -> float:
    """Measure how far predictions move when the inputs change in their last digits."""
    domain, rng = model.domain, np.random.default_rng(0)
    unit = domain.draw(rng, PROBES)
    nudged = unit + 1e-14 * rng.standard_normal(unit.shape)
    values, again = (model._coded().predict(domain.from_unit(each)) for each in (unit, nudged))
    spread = np.sqrt(np.mean(values.var(axis=0))) or 1
    return max(float(np.abs(values - again).max() / spread), 1e-15)


def card_of(model: Fitted, name: str) -> Card:
    program = program_of(model._posterior.predictor, model.domain)
    return Card(identifier(name), model.summary, program, _rounding(model))


def written(card: Card, format: str) -> bytes:
    if format != "onnx" and card.program.numbers > limits.EXPORTED_NUMBERS:
        raise InvalidInput(
            f"this model has {card.program.numbers:,} numbers, and source code can hold "
            f"{limits.EXPORTED_NUMBERS:,}: export it as onnx"
        )
    return WRITERS[format](card)


def write(card: Card, path: Path) -> list[Path]:
    """Write the format that the suffix names. C's source and header come together."""
    if (format := path.suffix.lower()[1:]) not in WRITERS:
        raise InvalidInput(f"{path}: name a .c, .py, .onnx, .fmu or .npz file")
    paths = {f: path.with_suffix(f".{f}") for f in "ch"} if format in ("c", "h") else {format: path}
    for format, place in paths.items():
        # A model is often named like the simulator whose source lies beside it.
        if format in ("c", "h", "py") and place.is_file() and MARK not in place.read_bytes():
            raise InvalidInput(f"{place} exists, and is no export: name another file")
    for format, place in paths.items():
        place.write_bytes(written(card, format))
    return list(paths.values())
