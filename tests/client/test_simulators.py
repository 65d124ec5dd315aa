"""Programs, isolated functions and UM-Bridge servers as simulators."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

from ridgeprobe import InvalidInput
from ridgeprobe.client import exchange, umbridge
from ridgeprobe.client.command import Command
from ridgeprobe.client.isolated import Isolated
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, SimulatorUnavailable, Task, outcome
from tests.support.servers import spare_port, until

POINT, ONE = np.array([0.1 + 0.2, -1e-7]), Signature(["span", "a b; rm x"], ["drag"], False)
TWO = Signature(ONE.inputs, ["lift", "drag"], False)


def test_a_copied_result_never_passes_for_a_new_one(run, tmp_path):
    (stale := tmp_path / "result.txt").write_text("1.5")
    assert "wrote no result.txt" in run("pass", copies=[stale], result="result.txt")["error"]


def test_an_edited_script_is_another_simulator(tmp_path):
    def identities(code):
        (tmp_path / "sim.py").write_text(code)
        return Command([sys.executable, "sim.py"], tmp_path).identity, Isolated("sim:f").identity

    first, edited, again = map(identities, ("a = 1", "a = 2", "a = 1"))
    assert first == again
    assert first[0] != edited[0] and first[1] != edited[1]


def test_an_edited_mesh_or_helper_is_another_simulator(tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "sim.py").write_text("import helper\ndef f(x): return helper.MACH")

    def identities(text):
        for name in ("case/mesh", "table.dat", "helper.py"):
            (tmp_path / name).write_text(text)
        (function := Isolated("sim:f")).check(ONE)
        function.stop()
        copying = Command(["true"], tmp_path, copies=[tmp_path / "case"])
        return [s.identity for s in (copying, Command(["cat", "table.dat"], tmp_path), function)]

    first, edited, again = map(identities, ("MACH = 1", "MACH = 22", "MACH = 1"))
    assert first == again
    assert all(old != new for old, new in zip(first, edited, strict=True))


MODEL = """
import math, sys, time, umbridge
class Model(umbridge.Model):
    def get_input_sizes(self, config): return [1, 1]
    def get_output_sizes(self, config): return [1]
    def supports_evaluate(self): return self.name == "forward"
    def supports_gradient(self): return True
    def __call__(self, x, config):
        time.sleep(config.get("seconds", 0) * x[1][0])
        return [[math.nan if x[0][0] > 1 else config["gain"] * x[0][0] * x[1][0]]]
    def gradient(self, out_wrt, in_wrt, x, sens, config):
        assert x[1][0] > 0
        return [sens[0] * config["gain"] * x[1 - in_wrt][0]]
# serve_models binds every interface; the test stays on loopback.
import aiohttp.web, functools
aiohttp.web.run_app = functools.partial(aiohttp.web.run_app, host="127.0.0.1")
umbridge.serve_models([Model("forward"), Model("adjoint")], *map(int, sys.argv[1:]))
"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    def run(code, *words, signature=ONE, **options):
        (tmp_path / "sim.py").write_text(f"import sys\n{code}")
        command = Command([sys.executable, "sim.py", *words], tmp_path / "runs", **options)
        command.check(signature)
        return outcome(command, Task(4, POINT, 77), signature)

    return run


def test_inputs_arrive_exactly_by_stdin_file_and_argument(run, tmp_path):
    for code, words in (
        ("print(input())", []),
        ("print(open(sys.argv[1]).readline())", ["{inputs}"]),
        ("open(sys.argv[2], 'w').write(sys.argv[1])", ["{span}", "{outputs}"]),
    ):
        assert run(code, *words)["value"].tolist() == [POINT[0]]
    assert list((tmp_path / "runs").iterdir()) == []


def test_a_template_is_filled_and_its_other_bytes_kept(run, tmp_path):
    (deck := tmp_path / "deck.inp.tmpl").write_bytes(b"\xb5 {keep}\r\n{span} {a b; rm x:9.2e}")
    code = (
        r"assert open('deck.inp', 'rb').read() == b'\xb5 {keep}\r\n0.30000000000000004 -1.00e-07'"
    )
    assert run(f"{code}; print(1)", templates=[deck])["error"] is None
    deck.write_text("{span} {typo}")
    with pytest.raises(InvalidInput, match="a b; rm x"):
        run("", templates=[deck])


def test_braces_that_will_not_be_filled_are_named_before_any_run(tmp_path, caplog):
    (deck := tmp_path / "deck").write_text('{span} {2*span} {sapn} {"n": 1} ${HOME} {id:>5}')
    command = Command(["echo", "{Span}"], tmp_path, templates=[deck])
    command.check(Signature(["span"], ["y"], False))
    assert "deck has {2*span}, {sapn}, {id:>5}, which" in caplog.text
    assert "the command has {Span}" in caplog.text
    with pytest.raises(InvalidInput, match="no integer"):
        Command(["echo", "{id:05d}", "{span:3d}"], tmp_path).check(
            Signature(["span"], ["y"], False)
        )


@pytest.mark.parametrize("name", ["id", "inputs", "outputs"])
def test_an_input_is_never_taken_for_the_runs_own_placeholder(run, name):
    signature = Signature([name, "b"], ["y"], False)
    with pytest.raises(InvalidInput, match="rename the input"):
        run("print(1)", f"{{{name}}}", signature=signature)
    assert run("print(input())", signature=signature)["value"] == POINT[0]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("sys.exit(3)", "code 3"),
        ("import os; os.abort()", "signal 6"),
        ("print('converged')", "'converged'"),
        ("print('1,5')", "1 number"),
    ],
)
def test_a_bad_run_keeps_its_cause_its_stderr_and_its_files(run, tmp_path, code, cause):
    error = run(f"print('x' * 9999, 'no mesh', file=sys.stderr, flush=True); {code}")["error"]
    assert cause in error
    assert error.endswith("no mesh")
    assert len(list((tmp_path / "runs").iterdir())) == 1


def test_a_time_out_ends_the_programs_children_too(run, tmp_path):
    code = "import subprocess; p = subprocess.Popen(['sleep', '99']); "
    code += "print(p.pid, file=sys.stderr, flush=True); p.wait()"
    error = run(code, timeout=3)["error"]
    assert "timed out" in error
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(error.split()[-1]))
        until(lambda: child.status() == "zombie")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("iteration 7\n1.5 -2\n\n", [1.5, -2]),
        ("9\n1.0D+03\r\n2.5-100\r\n", [1e3, 2.5e-100]),
        ("[1, 2]", [1, 2]),
        ("drag = 9\nDrag: 2\nlift=1 N\ntook 3 s", [1, 2]),
        ('{"drag": 2, "lift": 1e0}', [1, 2]),
        ("lift = 1\ndrag = 2\nlift/drag = 0.5\nlift / drag = 0.5\nwave-drag: 7", [1, 2]),
        ("* lift = 1\n- drag = 2\nΔdrag = 0.01", [1, 2]),
    ],
)
def test_outputs_as_programs_print_them(text, numbers):
    assert exchange.plain_results(text, TWO) == numbers


@pytest.mark.parametrize(
    "text",
    [
        "",
        "1 2 3",
        "lift = 1",
        "lift = 1,5\ndrag = 2,5",
        "lift = 12,5\ndrag = 2",
        "lift = 1\ndrag = 2\nlift = ******",
        "lift = 0\ndrag = 0\n1 2",
    ],
)
def test_doubtful_outputs_are_failures(text):
    with pytest.raises(RunFailed):
        exchange.plain_results(text, TWO)


def test_case_counts_in_a_symbol_and_between_outputs():
    assert exchange.named_results("T = 350\nt = 6.0", ["T"]) == [350]
    assert exchange.named_results("t = 6.0", ["T"]) is None
    assert exchange.named_results("Cp = 1\ncp = 2", ["Cp", "cp"]) == [1, 2]


def test_a_file_is_not_mistaken_for_a_module_of_its_name(tmp_path):
    (tmp_path / "radio").mkdir()
    (tmp_path / "radio/signal.py").write_text("def alarm(x):\n    return 1")
    with pytest.raises(SimulatorUnavailable, match="rename"):
        Isolated(f"{tmp_path}/radio/signal.py:alarm").check(TWO)


def test_an_isolated_function_may_crash_or_hang(tmp_path):
    (tmp_path / "rough.py").write_text(
        "import os, time\ndef f(x):\n    print('solving', flush=True)\n"
        "    return [lambda: 7, os.abort, lambda: time.sleep(99), lambda: 1 / 0][int(x[0])]()"
    )
    simulator = Isolated("rough:f", timeout=3)
    try:
        found = [outcome(simulator, Task(0, np.array([kind, 0]), 77), ONE) for kind in (1, 2, 3, 0)]
    finally:
        simulator.stop()
    for run, cause in zip(found, ("signal 6", "timed out", "ZeroDivisionError"), strict=False):
        assert cause in run["error"]
        assert "solving" in run["error"]
    assert found[-1]["value"] == 7
    with pytest.raises(SimulatorUnavailable, match="no attribute 'g'"):
        Isolated("rough.py:g").check(ONE)


@contextmanager
def umbridge_server(monkeypatch, workers=1):
    monkeypatch.setattr(umbridge, "FIRST_PATIENCE", 60)
    command = [sys.executable, "-c", MODEL, str(port := spare_port()), str(workers)]
    with subprocess.Popen(command) as server:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_a_umbridge_server_gives_values_gradients_and_failures(monkeypatch):
    graded = Signature(ONE.inputs, ["y"], True)
    with umbridge_server(monkeypatch) as url:
        simulator = umbridge.UMBridge(url, config={"gain": 2})
        found = outcome(simulator, Task(0, np.array([0.5, 3]), 77), graded)
        assert (found["value"].tolist(), found["gradient"].tolist()) == ([3], [[6, 1]])
        found = outcome(simulator, Task(0, np.array([0.5, -0.0]), 77), graded)
        assert (found["value"].tolist(), found["gradient"]) == ([0], None)
        assert "gradient failed" in found["error"]
        assert "nan" in outcome(simulator, Task(0, np.array([2, 3]), 77), ONE)["error"]
        with pytest.raises(InvalidInput, match="1 outputs and the job 2"):
            simulator.check(TWO)
        with pytest.raises(InvalidInput, match="no Evaluate"):
            umbridge.UMBridge(url, "adjoint").check(ONE)
    monkeypatch.setattr(umbridge, "PATIENCE", 0)
    with pytest.raises(SimulatorUnavailable):
        outcome(simulator, Task(0, POINT, 77), ONE)


@pytest.mark.parametrize("workers", [1, 13])
def test_waiting_in_a_umbridge_servers_queue_is_no_failure(monkeypatch, workers):
    with umbridge_server(monkeypatch, workers) as url, ThreadPoolExecutor(12) as pool:
        simulator = umbridge.UMBridge(url, config={"gain": 1, "seconds": 0.15}, timeout=1)

        def error(length):
            return outcome(simulator, Task(0, np.array([0.5, length]), 77), ONE)["error"]

        # The server is still busy with the first run when the others are sent.
        assert error(18) == "timed out after 1 s"
        assert list(pool.map(error, [1] * 12)) == [None] * 12


def test_an_error_on_standard_output_is_the_cause(run):
    found = run("print('step 1\\nnegative Jacobian'); print('a warning', file=sys.stderr); exit(1)")
    assert "stdout ends: step 1\nnegative Jacobian; stderr ends: a warning" in found["error"]
