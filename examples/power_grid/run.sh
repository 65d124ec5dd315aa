#!/bin/sh
# The commands of docs/tutorial.md. Run it from an empty folder.
set -eu
cp "$(dirname "$0")/losses.py" .
python losses.py --bounds > inputs.csv
ridgeprobe learn inputs.csv --budget 120 --python losses:losses --output losses \
    --seed 1 --save losses.npz --report losses.html
python - <<'PYTHON'
import numpy as np
import ridgeprobe
from losses import losses

model = ridgeprobe.load("losses.npz")
worst = model.extremes().maximum
print(f"worst case: {worst.value:.2f} ± {1.96 * worst.std:.2f} MW predicted (95% band)")
print(f"simulated there: {losses(np.array(worst.point)):.2f} MW")
print(f"95% of cases lose under {model.distribution().quantiles['0.95']:.2f} MW")
PYTHON
