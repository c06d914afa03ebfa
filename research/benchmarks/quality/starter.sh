#!/usr/bin/env bash
# Rebuilds the starter voice. usage: starter.sh SPEECH WORK, where SPEECH holds kathleen/ and librispeech/train/.
set -euo pipefail
speech=$1 work=$2 here=$(dirname "$0")

# Readers 6272, 6848, 7312 and 7367 stay unheard.
readers=("$speech"/librispeech/train/{19,32,118,226,460,669,1088,1737,1867,1970,2136,2416,3526,3664,4680,5789})
[ -f "$work/synthetic/manifest.jsonl" ] || python "$here/synthesise.py" wordnet "$work/synthetic"
[ -f "$work/shifted/manifest.jsonl" ] || python "$here/shift.py" "$work/shifted" "${readers[@]}"
sonax prepare "$here/starter.yaml" "$speech/kathleen/train.jsonl" "$work"/{synthetic,shifted}/manifest.jsonl "${readers[@]}" \
    --out "$work/data"
sonax train "$here/starter.yaml" --data "$work/data" --out "$work/run"
sonax export "$work/run" --out "$work/starter" --dtype float16
