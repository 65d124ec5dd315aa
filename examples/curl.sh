#!/bin/sh
# A whole job with curl and jq. The simulator is the jq expression `exp(a + b / 2)`.
# Usage: curl.sh [URL]
set -eu
api="${1:-http://127.0.0.1:8000}/v1"
post() {
    curl -sS --fail-with-body --retry 5 --noproxy 127.0.0.1 \
        -H 'Content-Type: application/json' -H "Idempotency-Key: $$-$(date +%s)-$3" -d "$2" "$api$1"
}

job=$(post /jobs '{"domain": {"kind": "box", "lower": [0, 0], "upper": [1, 1]}, "budget": 30}' job | jq -r .id)
turn=0
while true; do
    turn=$((turn + 1))
    batch=$(post "/jobs/$job/batches" '{"max_points": 64, "wait": 10}' "$turn")
    case $(echo "$batch" | jq -r .state) in sampling | learning) ;; *) break ;; esac
    results=$(echo "$batch" | jq -c '{ids, values: [.points[] | .[0] + .[1] / 2 | exp]}')
    post "/jobs/$job/results" "$results" "$turn" > /dev/null
done

model=$(curl -sS --fail-with-body --noproxy 127.0.0.1 "$api/jobs/$job" | jq -r .models.y)
post "/models/$model/predict" '{"points": [[0.5, 1]], "std": true}' predict
