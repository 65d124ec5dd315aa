"""Run each export as its user would. A runner maps points to their values, and `outside`."""

import ctypes
import runpy
import subprocess

import numpy as np

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


def c_function(path, *flags):
    library = path.with_suffix(".so")
    command = ["cc", *STRICT, *flags, "-shared", "-fPIC", "-include", path.with_suffix(".h")]
    subprocess.run([*command, path, "-o", library, "-lm"], check=True)
    return getattr(ctypes.CDLL(str(library)), f"{path.stem}_predict")


def in_c(model, points, path):
    function, values = c_function(path), np.empty((len(points), model.size or 1))
    rows = zip(np.ascontiguousarray(points), values, strict=True)
    outside = [function(*(ctypes.c_void_p(a.ctypes.data) for a in pair)) for pair in rows]
    return values if model.size else values[:, 0], np.array(outside) == 1


def in_python(model, points, path):
    module, given = runpy.run_path(str(path)), np.asarray(points, object)
    coding = model.domain.coding
    for place in coding.levels.keys() - coding.numeric.levels.keys():
        given[:, place] = [coding.levels[place][int(index)] for index in points[:, place]]
    return module["predict"](given), module["outside"](given)


def in_onnx(model, points, path):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, {"x": points})


def in_fmu(model, points, path):
    import fmpy
    from fmpy.fmi2 import FMU2Slave

    about, dim, size = fmpy.read_model_description(path), model.domain.dim, model.size or 1
    slave = FMU2Slave(
        guid=about.guid,
        unzipDirectory=fmpy.extract(path, path.with_suffix("")),
        modelIdentifier=about.coSimulation.modelIdentifier,
    )
    slave.instantiate()
    references, values, outside = [v.valueReference for v in about.modelVariables], [], []
    for point in points:
        for variable, value in zip(about.modelVariables, point, strict=False):
            real = variable.type == "Real"
            setter, value = (slave.setReal, value) if real else (slave.setInteger, int(value))
            setter([variable.valueReference], [value])
        values.append(slave.getReal(references[dim : dim + size]))
        outside += slave.getBoolean(references[-1:])
    slave.freeInstance()
    return np.array(values) if model.size else np.ravel(values), np.array(outside) == 1


RUNNERS = {"c": in_c, "py": in_python, "onnx": in_onnx, "fmu": in_fmu}


def run(model, points, path):
    """``points`` carry a numeric level's value, and any other's index."""
    model.export(path)
    return RUNNERS[path.suffix[1:]](model, points, path)
