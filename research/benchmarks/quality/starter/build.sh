#!/usr/bin/env bash
# Rebuilds the starter voice. usage: build.sh SPEECH LIBRISPEECH WORK [KOKORO_VOICE_FILE]
# SPEECH holds kathleen/ and librispeech/train/, and readers.py says what LIBRISPEECH holds.
set -euo pipefail
speech=$1 librispeech=$2 work=$3 here=$(dirname "$0")

python "$here/../synthesise.py" heart "$work/heart" 1800 "${@:4}"
python "$here/../synthesise.py" john "$work/john" 450
python "$here/../synthesise.py" ljspeech "$work/ljspeech" 160
[ -f "$work/readers/manifest.jsonl" ] || python "$here/readers.py" "$speech" "$librispeech" "$work/readers"

prepare() { sonax prepare "$here/recipe.yaml" "${@:2}" --out "$work/prepared/$1"; }
prepare heart "$work/heart/manifest.jsonl" audio.letters=0.1
prepare kathleen "$speech/kathleen/train.jsonl"
prepare readers "$work/readers/manifest.jsonl" audio.copies=1 audio.letters=0.05
prepare piper "$work"/{john,ljspeech}/manifest.jsonl audio.copies=1 audio.letters=0.05
python "$here/mix.py" "$work/data" "$work"/prepared/*

sonax train "$here/recipe.yaml" --data "$work/data" --out "$work/run"
sonax export "$work/run" --out "$work/starter" --dtype float16
