import csv
import json
import re

import numpy as np
import pytest

from tests.support import exports, jobs


def test_export_writes_the_format_that_the_suffix_names(alone, model, tmp_path):
    model.save(tmp_path / "drag.npz")
    assert alone("export", "drag.npz", "-o", "drag.c") == "Wrote drag.c and drag.h.\n"
    assert "training runs" in alone.err
    points = np.zeros((1, jobs.DIM))
    assert exports.in_c(model, points, tmp_path / "drag.c")[0] == pytest.approx(3, abs=0.01)
    assert ".onnx or .fmu" in alone("export", "drag.npz", "-o", "drag.xlsx", code=1)


def test_analyze_prints_or_writes(alone, model, tmp_path):
    model.save(tmp_path / "drag.npz")
    assert "shapley" in alone("analyze", "drag.npz", "--samples", "256")
    found = json.loads(alone("analyze", "drag.npz", "-o", "drag.csv", "--json"))
    assert found["sobol"]["total"] == pytest.approx(jobs.WEIGHTS**2, abs=0.04)
    top = jobs.ridge(np.sign(jobs.WEIGHTS))
    assert found["extremes"]["maximum"]["value"] == pytest.approx(top, abs=0.03)
    rows = csv.reader((tmp_path / "drag.csv").read_text(encoding="utf-8-sig").splitlines())
    assert float({row[0]: row[2] for row in rows}["mean"]) == pytest.approx(3, abs=0.01)
    printed = alone("analyze", "drag.npz", "--samples", "256", "--quantiles", "0.999")
    assert re.search(r"99\.9%\s+[\d.]+ \([\d.]+ to [\d.]+\)", printed)
