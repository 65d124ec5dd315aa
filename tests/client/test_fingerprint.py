import pytest

from ridgeprobe.client.fingerprint import fingerprint

# Each is a module with a simulator `f`, in which one setting is left to fill in.
SIMULATORS = {
    "keyword default": "def f(x, *, mach=%s): return mach * x",
    "global in a generator": "MACH = %s\ndef f(x): return sum(MACH * v for v in x)",
    "global of a helper": "MACH = %s\ndef g(x): return MACH * x\ndef f(x): return g(x)",
    "late entry of a list": "T = [0] * 150 + [%s]\ndef f(x): return T[150]",
    "one entry of an array": "import numpy\nT = numpy.zeros(99999)\nT[7] = %s\nf = lambda x: T",
    "global text": "MODEL = 'k-%s'\ndef f(x): return len(MODEL)",
    "set": "T = {'a', 'b', %s}\ndef f(x): return T",
    "deep dict": "T = {1: {2: {3: {4: {5: [[[[%s]]]]}}}}}\ndef f(x): return T",
    "closure": "def make(m): return lambda x: m['mach'] * x\nf = make({'mach': %s})",
    "partial": "from functools import partial\nf = partial(max, %s)",
    "attribute": "class W:\n def __call__(s, x): return s.m\nf = W()\nf.m = %s",
    "method": "class W:\n def run(s, x): return s.m\nw = W()\nw.m = %s\nf = w.run",
    "other method": "class W:\n def m(s): return %s\n def __call__(s, x): return s.m()\nf = W()",
    "class attribute": "class C: mach = %s\ndef f(x): return C.mach",
    "slots": "class C: __slots__ = ['m']\nc = C()\nc.m = %s\ndef f(x): return c.m",
    "namespace": "import argparse\na = argparse.Namespace(m=%s)\ndef f(x): return a.m",
    "frame": "import pandas\nT = pandas.DataFrame({'m': [%s]})\ndef f(x): return T",
    "decorated": "import functools\n@functools.cache\ndef g(): return %s\ndef f(x): return g()",
    "default": "from collections import defaultdict as d\nT = d(lambda: %s)\nf = lambda x: T[x]",
    "builtin method": "get = {'m': %s}.get\ndef f(x): return get('m')",
    "dict's method": "class T(dict):\n def m(s): return %s\nt = T()\nf = lambda x: t.m()",
    "recursive": "def f(x): return f(x) + %s",
}


def digest(source):
    exec(source, module := {"__name__": "__main__"})
    return fingerprint(module["f"])[0]


@pytest.mark.parametrize("source", SIMULATORS.values(), ids=SIMULATORS)
def test_a_setting_tells_simulators_apart_wherever_it_is_kept(source):
    assert digest(source % 0.3) == digest(source % 0.3) != digest(source % 0.8)


def test_a_new_scratch_folder_is_no_new_simulator():
    source = "import tempfile\nh = tempfile.TemporaryDirectory()\nD = h.name\nf = lambda x: D"
    assert digest(source) == digest(source)
