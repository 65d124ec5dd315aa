#!/bin/sh
# The study of docs/tutorial.md. It needs pypower. Run it from an empty folder.
set -eu
cp "$(dirname "$0")/losses.py" .
python losses.py --inputs > inputs.csv

job=$(ridgeprobe create inputs.csv --budget 100 --output losses --above 4.5 --seed 1)
ridgeprobe evaluate "$job" --python losses:losses
ridgeprobe answer "$job"
ridgeprobe report "$job" -o losses.html

ridgeprobe extend "$job" --budget 130 --accuracy
ridgeprobe evaluate "$job" --python losses:losses
ridgeprobe analyze "$job"

ridgeprobe export "$job" -o surrogate.py
python - <<'PYTHON'
import losses, surrogate

loads = 1.1 * losses.CASE["bus"][losses.LOADED, losses.PD]
print(f"predicted {surrogate.predict(loads):.4f} MW, simulated {losses.losses(loads):.4f} MW")
PYTHON
