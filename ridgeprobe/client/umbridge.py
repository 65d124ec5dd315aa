"""A simulator behind a UM-Bridge server (protocol 1.0)."""

import json
import re
from functools import partial
from typing import Any

import httpx
import numpy as np
import tenacity

from ridgeprobe.client.fingerprint import Identity
from ridgeprobe.client.queueing import Queue
from ridgeprobe.client.signature import Signature
from ridgeprobe.client.simulators import RunFailed, Simulator, SimulatorUnavailable, Task
from ridgeprobe.client.transport import Json, open_http
from ridgeprobe.errors import InvalidInput

FIRST_PATIENCE, PATIENCE = 5, 120
# The reference server writes Python's own words for numbers that JSON lacks.
_BARE = re.compile(r"(?<=[\[,\s])-?(?:nan|inf)(?=[\],\s])")
# The name that UM-Bridge's own benchmarks use.
USUAL_NAME = "forward"


class UMBridge(Simulator):
    def __init__(
        self,
        url: str,
        name: str | None = None,
        config: Json | None = None,
        timeout: float | None = None,
    ) -> None:
        self._http = open_http(url, None)
        self._queue = Queue(timeout, PATIENCE) if timeout else None
        try:
            offered = self._reach(FIRST_PATIENCE)["models"]
            if name is None:
                name = offered[0] if len(offered) == 1 else USUAL_NAME
            if name not in offered:
                raise InvalidInput(f"--umbridge-model: name one of {', '.join(offered)}")
            self._about = {"name": name, "config": config or {}}
            self._input_sizes = self._post("InputSizes")["inputSizes"]
            self._output_sizes = self._post("OutputSizes")["outputSizes"]
            self._support = self._post("ModelInfo")["support"]
        except (RunFailed, KeyError, TypeError) as error:
            raise InvalidInput(f"{url} does not answer as a UM-Bridge server: {error}") from None

    @property
    def identity(self) -> Identity:
        unchecked = ["the model behind the server's address"]
        return Identity([str(self._http.base_url), self._about], None, unchecked)

    def check(self, signature: Signature) -> None:
        if not self._support.get("Evaluate"):
            raise InvalidInput("the UM-Bridge model offers no Evaluate: choose one that does")
        for kind, sizes, count in (
            ("inputs", self._input_sizes, len(signature.inputs)),
            ("outputs", self._output_sizes, signature.layout.width),
        ):
            if sum(sizes) != count:
                raise InvalidInput(
                    f"the UM-Bridge model has {sum(sizes)} {kind} and the job {count}: "
                    f"name each of its {kind}{', or a vector as a curve' * (kind == 'outputs')}"
                )
        if signature.gradients and not self._support.get("Gradient"):
            raise InvalidInput("the UM-Bridge model gives no gradients: leave --gradients out")

    def run(self, task: Task, signature: Signature) -> Any:
        point = np.asarray(signature.coding.numeric.decode(task.point))
        vectors = [part.tolist() for part in np.split(point, np.cumsum(self._input_sizes)[:-1])]
        returned = self._post("Evaluate", input=vectors)["output"]
        if signature.curves and self._output_sizes == [
            s.stop - s.start for s in signature.layout.slices
        ]:
            return returned
        values = np.concatenate(returned)
        if not signature.gradients:
            return values
        try:
            return values, self._gradients(vectors)
        except (RunFailed, SimulatorUnavailable, KeyError, TypeError) as error:
            return values, RunFailed(f"the value is kept, but its gradient failed: {error}")

    def _gradients(self, vectors: list[list[float]]) -> list[float]:
        return [
            slope
            for out, size in enumerate(self._output_sizes)
            for sens in np.eye(size).tolist()
            for wrt in range(len(vectors))
            for slope in self._post("Gradient", input=vectors, outWrt=out, inWrt=wrt, sens=sens)[
                "output"
            ]
        ]

    def _reach(self, patience: float) -> Json:
        retrying = tenacity.Retrying(
            stop=tenacity.stop_after_delay(patience), wait=tenacity.wait_fixed(0.5), reraise=True
        )
        try:
            return _parse(retrying(self._http.get, "Info", timeout=PATIENCE or None))
        except httpx.TransportError as error:
            raise SimulatorUnavailable(f"no answer from {self._http.base_url}: {error}") from None

    def _post(self, path: str, **fields: Any) -> Json:
        while True:
            try:
                send = partial(self._http.post, path, json=self._about | fields)
                return _parse(self._queue.call(send) if self._queue else send())
            except (httpx.ConnectError, httpx.ConnectTimeout):
                self._reach(PATIENCE)
            except httpx.TransportError as error:
                # The point is to blame only if the server lives to take others.
                self._reach(PATIENCE)
                raise RunFailed(f"the UM-Bridge server dropped this run: {error}") from None


def _parse(reply: httpx.Response) -> Json:
    try:
        body = dict(json.loads(_BARE.sub("NaN", reply.text)))
    except (TypeError, ValueError):
        raise RunFailed(f"it answered {reply.status_code}: {reply.text[:200]}") from None
    if "error" in body or not reply.is_success:
        raise RunFailed(f"it answered {reply.status_code}: {body.get('error', body)}")
    return body
