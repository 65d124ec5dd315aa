#!/bin/sh
# A design under uncertainty, for docs/expressions.md. It needs pypower. Run it from an empty folder.
set -eu
cp "$(dirname "$0")/grid.py" "$(dirname "$0")/planning.csv" .

ridgeprobe learn planning.csv --budget 70 --output losses --output slack --python grid:plan -j 4 \
    --minimize 'mean(losses)' --subject-to 'probability(slack > 150) <= 0.01' --report design.html \
    --seed 1
