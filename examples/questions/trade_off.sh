#!/bin/sh
# A trade-off, for docs/goals.md. It needs pypower. Run this from an empty folder.
set -eu
cp "$(dirname "$0")"/grid.py "$(dirname "$0")"/generators.csv .

ridgeprobe learn generators.csv --name trade --budget 32 --output losses --output slack \
    --minimize losses --minimize slack --python grid:dispatch -j 4 --report trade.html
ridgeprobe answer trade -o front.csv
