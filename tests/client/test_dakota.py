"""Dakota's drivers work unchanged."""

import json
import sys

import numpy as np
import pytest

from ridgeprobe.client import dakota
from ridgeprobe.client.command import Command
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, Task, WrongShape, outcome

POINT, TWO = np.array([0.1 + 0.2, -1e-7]), Signature(["span", "a b"], ["drag", "lift"], False)
GRADED = Signature(TWO.inputs, TWO.outputs, True)


@pytest.fixture
def drive(tmp_path):
    def drive(code, *words, signature=TWO, **options):
        (script := tmp_path / "driver.py").write_text(f"import json, os, re, sys\n{code}")
        command = Command([sys.executable, str(script), *words], tmp_path, dakota=True, **options)
        command.check(signature)
        return outcome(command, Task(4, POINT, 77), signature)

    return drive


def test_the_standard_files(drive):
    code = """
lines = [line.split() for line in open(sys.argv[1])]
assert lines[0] == ['2', 'variables'] and lines[3] == ['2', 'functions'] and lines[1][1] == 'span'
open(sys.argv[2], 'w').write(f'1.5D+03 lift\\n{lines[1][0]} drag\\n[ 1 2 ]\\n[ 3 4 ]\\n')
"""
    found = drive(code, signature=GRADED)
    assert found["value"].tolist() == [POINT[0], 1500]
    assert found["gradient"].tolist() == [[3, 4], [1, 2]]
    assert "FAIL" in drive("open(sys.argv[2], 'w').write('FAIL')")["error"]


def test_aprepro_files_named_by_token_and_by_environment(drive):
    code = r"""
assert sys.argv[1] == '--in=' + os.environ['DAKOTA_PARAMETERS_FILE'] == '--in=' + sys.argv[3]
tags = dict(re.findall(r'\{ (\S+) += +(\S+) \}', open(sys.argv[3]).read()))
assert (tags['DAKOTA_VARS'], tags['ASV_2:lift'], tags['DAKOTA_EVAL_ID']) == ('2', '1', '5')
assert sys.argv[2] == os.environ['DAKOTA_RESULTS_FILE']
open(sys.argv[2], 'w').write(tags['span'] + ' ' + tags['a_b'])
"""
    found = drive(code, "--in={PARAMETERS}", "{RESULTS}", dakota_format="aprepro")
    assert found["value"].tolist() == POINT.tolist()


def test_json_files(drive):
    code = """
given = json.load(open(sys.argv[1]))
assert given['responses'][1] == {'label': 'lift', 'active_set': 3}
assert (given['derivative_variables'], given['eval_id']) == ([1, 2], '5')
functions = {'lift': given['variables'][0]['value'], 'drag': '2.5'}
slopes = {'drag': [1, 2], 'lift': [3, 4]}
json.dump({'functions': functions, 'gradients': slopes}, open(sys.argv[2], 'w'))
"""
    found = drive(code, signature=GRADED, dakota_format="json")
    assert found["value"].tolist() == [2.5, POINT[0]]
    assert found["gradient"].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(RunFailed, match="reported a failure"):
        dakota.results('{"fail": true}', TWO)


def test_an_exit_code_counts_as_under_dakota(drive):
    code = "print(1, 2, file=open(sys.argv[2], 'w'), flush=True); sys.exit(%d)"
    assert drive(code % 1)["value"].tolist() == [1, 2]
    assert "255, so its results.out was not read" in drive(code % 255)["error"]
    assert "exited with code 1" in drive("sys.exit(1)")["error"]


def test_a_value_is_kept_without_its_gradient(drive):
    found = drive("open(sys.argv[2], 'w').write('1 2')", signature=GRADED)
    assert (found["value"].tolist(), found["gradient"]) == ([1, 2], None)
    assert "lacks a gradient" in found["error"]


@pytest.mark.parametrize(
    "text",
    [
        "1.2 Lift\n0.03 Drag",
        "1.2 LIFT[N]\n0.03 drag[N/m^2]\n[1 2][3 4] [[1 2 3 4]]",
        "0.03 f1\n1.2 stress[MPa]",
        "0.03 drag\n1.2",
        "9 mass 1.2 lift 0.03 drag",
    ],
)
def test_results_go_by_label_however_spelt(text):
    assert dakota.results(text, TWO) == [0.03, 1.2]


@pytest.mark.parametrize(
    "text", ["1.2 Lift\n0.03 cd", "1.2\n0.03 drag", "1 drag 2 drag", "1.2 lift_coef 0.03 drag_coef"]
)
def test_labels_that_contradict_the_order_are_an_error(text):
    with pytest.raises(WrongShape, match="contradict"):
        dakota.results(text, TWO)


FIELD = {"name": "T", "size": 2}


@pytest.mark.parametrize(
    ("text", "outputs"),
    [
        ("9 obj_fn_1\n300 T_1\n301 T_2\n5 nln_ineq_con_1", ["cost", "limit", FIELD]),
        ("300 T_1\n301 T_2\n9 price", ["cost", FIELD]),
        ("9 price\n301 T_2\n300 T_1", ["cost", FIELD]),
        ("300 temp_1\n301 temp_2\n9 price", ["cost", FIELD]),
        ("1 q_1\n2 q_2\n300 temp_1\n301 temp_2", [FIELD, {"name": "q", "size": 2}]),
    ],
)
def test_a_fields_labels_count_too(text, outputs):
    signature = Signature.of({"domain": {"dim": 1}, "outputs": outputs})
    with pytest.raises(WrongShape, match="contradict"):
        dakota.results(text, signature)


def test_labels_that_name_no_output_go_by_position():
    signature = Signature.of({"domain": {"dim": 1}, "outputs": ["cost", FIELD, "limit"]})
    for text in (
        "9 obj_fn_1 300 T_1 301 T_2 5 nln_ineq_con_1",
        "9 response_fn_1 300 response_fn_2 301 response_fn_3 5 response_fn_4",
        "9 price 300 T_0 301 T_1 5 limit",
    ):
        assert dakota.results(text, signature) == [9, 300, 301, 5]


def test_only_continuous_inputs_are_derivative_variables():
    inputs = [
        {"name": "finish", "kind": "choice", "levels": ["bare", "painted"]},
        {"name": "span", "kind": "uniform"},
        {"name": "ribs", "kind": "integer"},
        {"name": "sweep", "kind": "normal"},
    ]
    signature = Signature.of({"domain": {"inputs": inputs}, "gradients": True})
    text = " ".join(dakota.parameters(0, np.ones(4), signature, "standard").split())
    assert "2 derivative_variables 2 DVV_1:span 4 DVV_2:sweep 0 analysis" in text
    document = json.loads(dakota.parameters(0, np.ones(4), signature, "json"))
    assert document["derivative_variables"] == [2, 4]
    assert dakota.results("1.5 y [ 7 8 ]", signature)[1].tolist() == [[0, 7, 0, 8]]
