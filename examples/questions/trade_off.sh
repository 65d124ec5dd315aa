#!/bin/sh
# A trade-off, for docs/goals.md. It needs pypower and jq. Run this from an empty folder.
set -eu
cp "$(dirname "$0")"/grid.py "$(dirname "$0")"/generators.csv .

job=$(ridgeprobe learn generators.csv --budget 32 --output losses --output slack \
    --minimize losses --minimize slack --python grid:dispatch -j 4 --report trade.html --seed 1 \
    --json | jq -r .id)
ridgeprobe answer "$job" -o front.csv
