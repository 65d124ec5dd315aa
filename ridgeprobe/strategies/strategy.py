"""The `Strategy` seam: how a job looks for the active subspace, before its goal takes over."""

from typing import Protocol

from ridgeprobe.problem.spec import Spec
from ridgeprobe.problem.view import JobView
from ridgeprobe.strategies.script import Script
from ridgeprobe.subspace.findings import Findings


class Strategy(Protocol):
    """Takes differences, and writes what they show into its :class:`Findings`.

    Its scripts read only the view and its seed, so the same runs give the same requests, in
    whatever order the results came. A label is part of the stored format: a live job finds its runs
    by it. A script may be left at any request, so it records each finding as soon as it has it.

    To add one, subclass this, add it to ``STRATEGIES``, and add its ``kind`` in ``spec.py``.
    ``tests/seams/test_strategies.py`` holds it to this contract.
    """

    def admit(self, spec: Spec) -> Spec:
        """Return the spec with this strategy's options filled in, or raise ``InvalidInput``."""
        return spec

    def search(self, view: JobView, findings: Findings) -> Script[None]:
        """Look for each output's subspace."""
        yield from ()

    def sample_links(self, view: JobView, findings: Findings) -> Script[None]:
        """Ask for any runs of its own that the links need, once the search's findings are saved."""
        yield from ()
