#!/bin/sh
# The example of docs/curves.md. It needs pypower. Run it from an empty folder.
set -eu
cp "$(dirname "$0")/flows.py" .
python flows.py > loads.csv
ridgeprobe learn loads.csv --budget 70 --curve flow=41 --python flows:flows --seed 1 \
    --save flows.npz --report flows.html
python - <<'PYTHON'
import numpy as np

import ridgeprobe
from flows import flows

model = ridgeprobe.load("flows.npz")
means = [given.mean for given in model.domain.inputs]
loads = means * np.random.default_rng(0).lognormal(-0.04, 0.29, (40, 20))
true = np.array([flows(row) for row in loads])
error = np.sqrt(np.mean((model.predict(loads) - true) ** 2) / true.var(axis=0).mean())
print(f"error {error:.2g}, claimed {model.error.nrmse:.2g}")
PYTHON
