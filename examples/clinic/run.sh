#!/bin/sh
# The stochastic simulator of docs/noise.md. Run it from an empty folder.
set -eu
cp "$(dirname "$0")/clinic.py" .
printf 'name,lower,upper\narrivals,3,6\nminutes,5,9\n' > inputs.csv
printf 'arrivals,minutes\n5,8\n' > monday.csv

ridgeprobe learn inputs.csv --budget 200 --output wait -j 2 --save wait.npz --seed 1 \
    --command python clinic.py '{arrivals}' '{minutes}' '{seed}'
ridgeprobe predict wait.npz monday.csv --noise --quantiles 0.95 -o forecast.csv
cat forecast.csv
ridgeprobe analyze wait.npz --quantiles 0.5,0.95
