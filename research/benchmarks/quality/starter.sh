#!/usr/bin/env bash
# Rebuilds the starter voice. usage: starter.sh SPEECH WORK, where SPEECH holds kathleen/ and librispeech/train/.
set -euo pipefail
speech=$1 work=$2 here=$(dirname "$0")

[ -f "$work/synthetic/manifest.jsonl" ] || python "$here/synthesise.py" wordnet "$work/synthetic" 2400
[ -f "$work/kathleen/model.safetensors" ] || sonax train voice-small --data "$speech/kathleen/train.jsonl" --out "$work/kathleen"
# Readers 6272, 6848, 7312 and 7367 stay unheard.
readers=$(printf '%s\n' 19 32 118 226 460 669 1088 1737 1867 1970 2136 2416 3526 3664 4680 5789)
mapfile -t folders < <(sed "s|^|$speech/librispeech/train/|" <<<"$readers")
sonax prepare "$here/starter.yaml" "$speech/kathleen/train.jsonl" "$work/synthetic/manifest.jsonl" "${folders[@]}" --out "$work/data"
sonax train "$here/starter.yaml" --data "$work/data" --init "$work/kathleen" --out "$work/run" \
    model.decoder.dropout=0.15 model.text.stack.dropout=0.15
sonax export "$work/run" --out "$work/starter" --dtype float16
