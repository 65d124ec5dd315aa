"""The writer of an FMI 2.0 co-simulation FMU, which wraps the C."""

import hashlib
import io
import logging
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import uuid
import zipfile
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ridgeprobe import __version__
from ridgeprobe.base.layout import Layout
from ridgeprobe.base.levels import level_text
from ridgeprobe.export import c
from ridgeprobe.export.card import Card, filled

log = logging.getLogger("ridgeprobe")
# Each system's name in FMI 2.0's own folders and in platform tuples, and its libraries' suffix.
SYSTEMS = {
    "darwin": ("darwin", "darwin", "dylib"),
    "win32": ("win", "windows", "dll"),
    "linux": ("linux", "linux", "so"),
}
LARGEST_INTEGER = 2**31 - 1
COMPILING_SECONDS = 300
CAPABILITIES = (
    "canHandleVariableCommunicationStepSize",
    "canNotUseMemoryManagementFunctions",
    "canGetAndSetFMUstate",
)


def _kinds(card: Card) -> list[str]:
    """Return each input's type. What no 32-bit integer can hold is a discrete ``Real``."""
    coding, kinds = card.summary.domain.coding, []
    for place, ends in enumerate(card.bounds.T):
        values = np.array([*ends, *coding.numeric.levels.get(place, ())], float).tolist()
        fits = all(abs(value) <= LARGEST_INTEGER and not value % 1 for value in values)
        if fits and place in coding.levels:
            kinds.append("Enumeration")
        else:
            kinds.append("Integer" if fits and place in coding.whole else "Real")
    return kinds


def _type_name(card: Card, place: int) -> str:
    """A type may not have a variable's name."""
    name = f"Levels{place}"
    while name in (*card.summary.domain.labels, card.summary.output):
        name += "_"
    return name


def _description(card: Card, guid: str) -> bytes:
    summary, domain = card.summary, card.summary.domain
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=summary.output,
        guid=guid,
        description=" ".join(card.about + card.limits),
        generationTool=f"ridgeprobe {__version__}",
        variableNamingConvention="flat",
    )
    able = dict.fromkeys(CAPABILITIES, "true")
    files = SubElement(
        SubElement(root, "CoSimulation", able, modelIdentifier=card.name), "SourceFiles"
    )
    SubElement(files, "File", name=f"{card.name}.c")
    kinds = _kinds(card)
    if enumerated := [place for place, kind in enumerate(kinds) if kind == "Enumeration"]:
        types = SubElement(root, "TypeDefinitions")
        for place in enumerated:
            named = SubElement(types, "SimpleType", name=_type_name(card, place))
            items = SubElement(named, "Enumeration")
            levels = domain.coding.levels[place]
            for index, level in enumerate(levels):
                value = int(level) if place in domain.coding.numeric.levels else index
                SubElement(items, "Item", name=level_text(level), value=str(value))
    categories = SubElement(root, "LogCategories")
    for name in ("logStatusWarning", "logStatusError"):
        SubElement(categories, "Category", name=name)
    SubElement(root, "DefaultExperiment", startTime="0", stopTime="1")
    variables, taken = SubElement(root, "ModelVariables"), set[str]()

    def declare(name: str, reference: int, kind: str, **stated: str) -> Element:
        while name in taken:
            name += "_"
        taken.add(name)
        stated |= {"name": name, "valueReference": str(reference)}
        return SubElement(SubElement(variables, "ScalarVariable", stated), kind)

    for place, (label, start) in enumerate(zip(domain.labels, _start(card), strict=True)):
        stepwise = place in domain.coding.whole or place in domain.coding.levels
        variability = "discrete" if stepwise else "continuous"
        kind = kinds[place]
        typed = declare(
            label,
            place,
            kind,
            causality="input",
            variability=variability,
            description=card.inputs[place],
        )
        numbers = zip(("start", "min", "max"), (start, *card.bounds[:, place]), strict=True)
        spelt = float if kind == "Real" else int
        typed.attrib |= {key: repr(spelt(x)) for key, x in numbers if np.isfinite(x)}
        if kind == "Enumeration":
            typed.attrib["declaredType"] = _type_name(card, place)
    layout = Layout([summary.output], [(summary.curve.size,) if summary.curve else ()])
    for reference, name in enumerate(layout.columns(), domain.dim):
        declare(name, reference, "Real", causality="output")
    untested = "Whether the inputs are outside the domain, where the model is untested"
    declare(
        "outside", 0, "Boolean", causality="output", variability="discrete", description=untested
    )
    structure = SubElement(root, "ModelStructure")
    for group in (SubElement(structure, tag) for tag in ("Outputs", "InitialUnknowns")):
        for index in range(domain.dim, len(variables)):
            SubElement(group, "Unknown", index=str(index + 1))
    indent(root)
    return bytes(tostring(root, "UTF-8", xml_declaration=True))


def _start(card: Card) -> list[float]:
    domain = card.summary.domain
    middle = domain.confine(np.zeros((1, len(domain.free))))
    return list(map(float, domain.coding.numeric.decode(domain.from_unit(middle))[0]))


def _binary_paths(name: str) -> list[str]:
    """On ARM, FMI 2.0 §2.3 has a folder of its own, but some importers look only in x86's."""
    short, system, suffix = SYSTEMS[sys.platform]
    folders = [f"{short}{64 if sys.maxsize > 2**32 else 32}"]
    if platform.machine().lower() in ("aarch64", "arm64"):
        folders.append(f"aarch64-{system}")
    return [f"binaries/{folder}/{name}.{suffix}" for folder in folders]


def _compiled(name: str, source: bytes) -> dict[str, bytes]:
    """Return this platform's binary under its path, or nothing if none can be built."""
    compiler = shutil.which(os.environ.get("CC") or "cc") or shutil.which("gcc")
    if not compiler or sys.platform not in SYSTEMS:
        log.warning("warning: there is no C compiler, so the FMU holds its source and no binary.")
        return {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_bytes(source)
        flags = ["-std=c99", "-O3", "-shared", "-fPIC", "-DFMI2_OVERRIDE_FUNCTION_PREFIX"]
        command = [
            compiler,
            *flags,
            "-DRIDGEPROBE_NO_FMI_HEADERS",
            "model.c",
            "-o",
            "model.bin",
            "-lm",
        ]
        try:
            subprocess.run(command, cwd=folder, check=True, timeout=COMPILING_SECONDS)
        except subprocess.SubprocessError as error:
            log.warning("warning: the FMU holds its source and no binary: %s", error)
            return {}
        return dict.fromkeys(_binary_paths(name), Path(folder, "model.bin").read_bytes())


def package(card: Card) -> bytes:
    model = c.source(card, private=True)
    guid = f"{{{uuid.UUID(bytes=hashlib.sha256(model).digest()[:16])}}}"
    wrapper = filled(
        "fmu.c",
        name=card.name,
        guid=guid,
        start=_start(card),
        kinds=_kinds(card),
        outputs=card.program.values.size,
    )
    files = {
        "modelDescription.xml": _description(card, guid),
        f"sources/{card.name}.c": (source := model + wrapper.encode()),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in (files | _compiled(card.name, source)).items():
            archive.writestr(path, data)
    return packed.getvalue()
