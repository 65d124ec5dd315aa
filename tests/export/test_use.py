"""Each export in the hands of its user."""

import json
import re
import runpy
import shutil
import subprocess
import zipfile
from collections import namedtuple
from pathlib import Path

import fmpy
import numpy as np
import onnx
import pandas as pd
import pytest
from fmpy.fmi2 import FMU2Slave
from fmpy.validation import validate_fmu

from ridgeprobe import Input, InvalidInput, Learner, Space, load
from ridgeprobe.base import limits
from ridgeprobe.export.card import HOLDS_RUNS
from tests.export.test_agreement import RELEASED, assert_agrees, fitted
from tests.support import exports, jobs
from tests.support.installs import python_with

NAMES = ["*/ int x; /*", '"""; import os #', "double", "翼 ??/", "<a & b>\\", "outside"]
POINT = np.linspace(-0.5, 0.5, jobs.DIM)


def test_names_stay_text(tmp_path):
    space = Space(dict.fromkeys(NAMES, (0, 1)) | {"kind": ["*/", "'\\"]})
    model = fitted(space, lambda x: x.sum(axis=1), outputs=['*/ "揚力"']).model
    assert_agrees(model, tmp_path, exports.RUNNERS)
    assert validate_fmu(tmp_path / "model.fmu") == []
    variables = fmpy.read_model_description(tmp_path / "model.fmu").modelVariables
    assert [each.name for each in variables] == [*NAMES, "kind", '*/ "揚力"', "outside_"]
    stated = {p.key: json.loads(p.value) for p in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert (stated["inputs"][:6], stated["upper"]) == (NAMES, [1] * 7)
    assert stated["error"]["nrmse"] == model.error.nrmse


def test_the_c_states_its_error_and_is_called_from_fortran(model, tmp_path, require):
    require(shutil.which("gcc") and shutil.which("gfortran"), "gcc or gfortran")
    source, header = model.export(tmp_path / "drag.c")
    assert source.read_text().count("#include") == 1
    text = header.read_text()
    assert f"{model.error.rmse:.3g}" in text and "from -1.0 to 1.0" in text
    interface = text[text.index("interface") : text.index("end interface")].replace(" *   ", "")
    (tmp_path / "main.f90").write_text(
        f"program main\n{interface}end interface\nreal(8) :: x(12), y(1)\ninteger :: outside\n"
        "read *, x\noutside = predict(x, y)\nprint *, outside, y\nend program\n"
    )
    subprocess.run(["gfortran", "main.f90", "drag.c"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out", input=" ".join(map(str, POINT)).encode())
    assert list(map(float, printed.split())) == pytest.approx([0, model.predict(POINT)], abs=1e-9)


def test_the_module_needs_only_numpy(model, tmp_path):
    model.export(tmp_path / "drag.py")
    named = dict(zip(model.domain.labels[::-1], POINT[::-1].tolist(), strict=True))
    code = f"import drag; print(drag.predict({named}), drag.outside([[2] * 12])[0])"
    command = [python_with(tmp_path / "bare", ["numpy"]), "-c", code]
    value, outside = subprocess.check_output(command, cwd=tmp_path, env={}).split()
    assert (float(value), outside) == (pytest.approx(model.predict(POINT), abs=1e-9), b"True")


def test_the_module_reads_named_tuples_by_name_and_refuses_what_is_masked(model, tmp_path):
    predict = runpy.run_path(str(model.export(tmp_path / "drag.py")[0]))["predict"]
    row = namedtuple("Row", model.domain.labels[::-1])(*POINT[::-1])
    assert [predict(row), *predict([row])] == pytest.approx([model.predict(POINT)] * 2, abs=1e-9)
    with pytest.raises(ValueError, match="not finite"):
        predict(np.ma.masked_less(POINT, 0))


def test_the_module_matches_labels_as_the_model_does(model, tmp_path):
    predict = runpy.run_path(str(model.export(tmp_path / "drag.py")[0]))["predict"]
    frame = pd.DataFrame(
        [POINT[::-1]], columns=[f" {x.upper()}" for x in model.domain.labels[::-1]]
    )
    assert predict(frame) == pytest.approx(model.predict(frame), abs=1e-9)


def test_an_fmus_integers_and_choices_are_discrete(tmp_path):
    space = Space({"ribs": range(2, 6), "finish": ["bare", "oiled"], "t": [0.5, 1.5, 2]})
    model = fitted(space, lambda x: x.sum(axis=1), 20).model
    (path,) = model.export(tmp_path / "drag.fmu")
    assert validate_fmu(path) == []
    inputs = fmpy.read_model_description(path).modelVariables[:3]
    assert [each.type for each in inputs] == ["Integer", "Enumeration", "Real"]
    assert [item.name for item in inputs[1].declaredType.items] == ["bare", "oiled"]
    columns = [("time", float), ("ribs", int), ("finish", int), ("t", float)]
    steps = np.array([(0, 2, 0, 0.5), (1, 5, 1, 2), (2, 5, 1, 2)], columns)
    found = fmpy.simulate_fmu(path, input=steps, stop_time=2, output_interval=0.25)
    ends = model.predict([[2, "bare", 0.5], [5, "oiled", 2]])
    assert np.unique(found["y"]) == pytest.approx(ends, abs=1e-9)


@pytest.mark.parametrize("headers", [[], ["-I", Path(fmpy.__file__).parent / "c-code"]])
def test_an_fmus_source_shows_only_fmis_functions(model, tmp_path, headers):
    """Without FMPy's headers, which are for a shared library, they carry the model's name."""
    folder = Path(fmpy.extract(model.export(tmp_path / "drag.fmu")[0], tmp_path / "drag"))
    command = ["cc", *exports.STRICT, *headers, "-c", "sources/drag.c", "-o", "drag.o"]
    subprocess.run(command, cwd=folder, check=True)

    def symbols(path, *flags):
        listed = subprocess.check_output(["nm", *flags, "--defined-only", path], text=True)
        return {line.split()[-1] for line in listed.splitlines()}

    shared = symbols(next(folder.glob("binaries/*/*")), "-D")
    assert len(shared) == 34 and all(name.startswith("fmi2") for name in shared)
    prefix = "" if headers else "drag_"
    assert symbols(folder / "drag.o", "-g") == {prefix + name for name in shared}


def test_an_fmus_errors_reach_the_logger(model, tmp_path, capfd):
    (path,) = model.export(tmp_path / "drag.fmu")
    options = {"unzipDirectory": fmpy.extract(path, tmp_path / "drag"), "modelIdentifier": "drag"}
    with pytest.raises(Exception, match="instantiate"):
        FMU2Slave(guid="{another}", **options).instantiate()
    (slave := FMU2Slave(guid=fmpy.read_model_description(path).guid, **options)).instantiate()
    with pytest.raises(Exception, match="fmi2SetReal"):
        slave.setReal([99], [0.0])
    assert re.search("GUID is another(.|\n)*no input of that type", capfd.readouterr().out)


def test_an_fmu_built_on_arm_says_so(model, tmp_path, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    names = zipfile.ZipFile(model.export(tmp_path / "drag.fmu")[0]).namelist()
    assert any(name.startswith("binaries/aarch64-") for name in names)


def test_the_fmu_is_valid_and_follows_its_inputs_in_a_simulation(model, tmp_path):
    (path,) = model.export(tmp_path / "drag.fmu")
    assert validate_fmu(path) == []
    ramp = np.array([(0, -1), (1, 1)], [("time", float), (model.domain.labels[0], float)])
    found = fmpy.simulate_fmu(
        path, input=ramp, output_interval=0.25, output=["y", ramp.dtype.names[1]]
    )
    points = np.outer(found[ramp.dtype.names[1]], np.eye(jobs.DIM)[0])
    assert np.ptp(points) > 1 and found["y"] == pytest.approx(model.predict(points), abs=1e-9)


def test_without_a_compiler_the_fmu_holds_its_source(model, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", str(tmp_path))
    names = zipfile.ZipFile(model.export(tmp_path / "drag.fmu")[0]).namelist()
    assert names == ["modelDescription.xml", "sources/drag.c"] and "no C compiler" in caplog.text


@pytest.mark.parametrize(("name", "holds"), [("ridge", True), ("ridge-networks", False)])
def test_it_says_whether_it_holds_the_runs(name, holds, tmp_path):
    (path,) = load(RELEASED[0].with_stem(name)).export(tmp_path / "model.py")
    assert HOLDS_RUNS[holds] in path.read_text()


def test_what_cannot_be_written_is_refused(model, tmp_path, monkeypatch):
    with pytest.raises(InvalidInput, match=r"name a \.c, "):
        model.export(tmp_path / "model.pkl")
    monkeypatch.setattr(limits, "EXPORTED_NUMBERS", 5)
    with pytest.raises(InvalidInput, match="export it as onnx"):
        model.export(tmp_path / "model.c")
    assert list(tmp_path.iterdir()) == []


def test_only_an_earlier_export_is_overwritten(model, tmp_path):
    model.export(model.export(tmp_path / "drag.c")[0])
    (tmp_path / "drag.h").write_text("double drag(double *x);")
    with pytest.raises(InvalidInput, match=r"drag\.h exists"):
        model.export(tmp_path / "drag.c")


def test_the_service_gives_every_format(service, client, stored_model, tmp_path):
    def get(**query):
        return service.http.get(f"/v1/models/{stored_model}/export", params=query)

    for format in ("h", *exports.RUNNERS):
        (tmp_path / f"drag.{format}").write_bytes(get(format=format, name="drag").content)
    model = client.model(stored_model)
    for format, runner in exports.RUNNERS.items():
        values, _ = runner(model, POINT[None], tmp_path / f"drag.{format}")
        assert values == pytest.approx(model.predict(POINT[None]), abs=1e-9), format
    assert get(format="c").headers["Content-Disposition"] == 'attachment; filename="y.c"'
    assert get(format="pkl").status_code == get(format="c", name='a"b').status_code == 422


def test_a_file_says_how_far_an_unbounded_input_was_tested_and_how_a_choice_is_given(tmp_path):
    space = Space({"load": Input("normal", mean=100, std=10), "metal": ["steel", "brass"]})
    points = space.coding.decode(space.from_unit(space.draw(np.random.default_rng(0), 20)))
    given = {"points": points, "values": [load for load, _ in points]}
    model = Learner(space, 0, observations=given, seed=0).model
    python, c = (model.export(tmp_path / name)[0].read_text() for name in ("f.py", "f.c"))
    assert "tested only from about 69.1 to 131" in python and "flags no value" in c
    assert '"metal": "steel" or "brass"' in python and '0 for "steel"' in c
