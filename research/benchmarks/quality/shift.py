"""Makes two more speakers of each reader, by playing their recordings slower and faster.

usage: shift.py OUT SOURCE...
"""

import json
import sys
from pathlib import Path

from sonax import Audio, corpus

SPEEDS = {"low": 0.9, "high": 1.1}


def main(out, *sources):
    rows = []
    for clip in corpus.load(row for source in sources for row in corpus.read(source)):
        for name, speed in SPEEDS.items():
            path = f"audio/{clip.row.id}-{name}.flac"
            Audio(clip.audio.samples, round(speed * clip.audio.rate)).save(Path(out, path))
            rows.append({"audio_filepath": path, "text": clip.row.text, "speaker": f"{clip.row.speaker}-{name}"})
    Path(out, "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
