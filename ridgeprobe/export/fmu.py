"""The writer of an FMI 2.0 co-simulation FMU, which wraps the C."""

import hashlib
import io
import logging
import os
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
from ridgeprobe.export import c
from ridgeprobe.export.card import Card, filled

log = logging.getLogger("ridgeprobe")
PLATFORMS = {"darwin": "darwin64/{}.dylib", "win32": "win64/{}.dll", "linux": "linux64/{}.so"}
COMPILING_SECONDS = 300
CAPABILITIES = (
    "canHandleVariableCommunicationStepSize",
    "canNotUseMemoryManagementFunctions",
    "canGetAndSetFMUstate",
)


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
    SubElement(root, "DefaultExperiment", startTime="0", stopTime="1")
    variables, taken = SubElement(root, "ModelVariables"), set[str]()

    def declare(name: str, reference: int, kind: str, **stated: str) -> Element:
        while name in taken:
            name += "_"
        taken.add(name)
        stated |= {"name": name, "valueReference": str(reference)}
        return SubElement(SubElement(variables, "ScalarVariable", stated), kind)

    for place, (label, start) in enumerate(zip(domain.labels, _start(card), strict=True)):
        real = declare(label, place, "Real", causality="input", description=card.inputs[place])
        numbers = zip(("start", "min", "max"), (start, *card.bounds[:, place]), strict=True)
        real.attrib |= {key: repr(float(x)) for key, x in numbers if np.isfinite(x)}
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
    return list(map(float, domain.from_unit(middle)[0]))


def _compiled(name: str, source: bytes) -> dict[str, bytes]:
    """Return this platform's binary under its path, or nothing if none can be built."""
    compiler = shutil.which(os.environ.get("CC") or "cc") or shutil.which("gcc")
    if not compiler or sys.platform not in PLATFORMS:
        log.warning("warning: there is no C compiler, so the FMU holds its source and no binary.")
        return {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_bytes(source)
        command = [
            compiler,
            "-std=c99",
            "-O3",
            "-shared",
            "-fPIC",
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
        path = f"binaries/{PLATFORMS[sys.platform].format(name)}"
        return {path: Path(folder, "model.bin").read_bytes()}


def package(card: Card) -> bytes:
    model = c.source(card)
    guid = f"{{{uuid.UUID(bytes=hashlib.sha256(model).digest()[:16])}}}"
    wrapper = filled(
        "fmu.c", name=card.name, guid=guid, start=_start(card), outputs=card.program.values.size
    )
    files = {
        "modelDescription.xml": _description(card, guid),
        f"sources/{card.name}.c": (source := model + wrapper.encode()),
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in (files | _compiled(card.name, source)).items():
            archive.writestr(path, data)
    return packed.getvalue()
