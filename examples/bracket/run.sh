#!/bin/sh
# The example of docs/spaces.md. Run it from an empty folder.
set -eu
cp "$(dirname "$0")/bracket.py" "$(dirname "$0")/job.toml" .
ridgeprobe learn job.toml --python bracket:sag --save sag.npz --report sag.html
python - <<'PYTHON'
import ridgeprobe

model = ridgeprobe.load("sag.npz")
print(f"99% of brackets sag under {model.distribution().quantiles['0.99']:.2f} mm")
for name, effect in zip(model.domain.labels, model.sobol().shapley):
    print(f"{name:>10} {effect:4.0%}")
PYTHON
