#!/bin/sh
# An optimum and a calibration, for docs/goals.md. They need pypower. Run this from an empty folder.
set -eu
cp "$(dirname "$0")"/*.py "$(dirname "$0")"/*.csv .

ridgeprobe learn generators.csv --budget 32 --output losses --output slack \
    --minimize losses --subject-to 'slack <= 120' --python grid:dispatch -j 4 --seed 1

# Which loads explain the meters, read at three outputs of one generator? What would flow at a fourth?
python grid.py > meters.csv
ridgeprobe learn loads.csv --budget 50 --curve flow=9 --match meters.csv \
    --predict-at generator2=190 --python grid:flows --seed 1
