import base64
import io
import json
import re

import numpy as np
import pytest
import soundfile

from sonax.audio.wave import Audio
from sonax.corpus import AudioRef, Clip, Rejected, Row
from sonax.corpus.report import measure, write_report

SCRIPT = "<script>alert(1)</script>"


def statistics(id, text, **others):
    usual = {"origin": "m:1", "speaker": "ann", "seconds": 900, "clipping": 0, "silence": None, "tokens": 10}
    return {"id": id, "text": text} | usual | others


def test_measure():
    samples = np.zeros(8000, np.float32)
    samples[:2000] = np.resize([0.3, -0.3], 2000)  # twelve and a half frames of fifty
    samples[:80] = np.resize([1, -1], 80)
    row = Row("a", "x", "m:1", AudioRef("a"))
    found = measure(Clip(row, Audio(samples, 8000)))
    assert (found["seconds"], found["clipping"], found["silence"]) == (1, 0.01, 0.74)
    assert measure(Clip(row, Audio(samples[-3:], 8000)))["silence"] == 1
    assert measure(Clip(row, features=np.zeros((5, 80))))["clipping"] is None


def test_report(tmp_path):
    rows = [
        statistics("a", "Good day.", split="train", clipping=0.01),
        statistics("b", "good day", split="dev", silence=0.9, speaker=SCRIPT),
        statistics("c", SCRIPT, split="train", unknown_tokens=2),
        statistics("d", SCRIPT, split="train", too_long_for_ctc=True),
    ]
    rejected = [Rejected("a", "m:5", "duplicate id, first used at m:1"), Rejected("../x", "m:6", SCRIPT)]
    plan = {"padding_share": 0.05, "shapes": [(8, 100), (4, 200)]}
    report = write_report(tmp_path, iter(rows), iter(rejected), [(SCRIPT, np.eye(9), None)], plan)
    assert report == json.loads((tmp_path / "report.json").read_text())
    assert (report["hours"], report["unknown_token_rate"], report["shapes"]) == (1, 0.05, 2)
    assert report["speakers"][0] == {"name": "ann", "clips": 3, "hours": 0.75}
    assert report["shared_texts"] == [{"text": "good day", "splits": ["dev", "train"]}]
    assert report["duplicate_ids"] == ["a"]
    lists = "clipped", "silent", "with_unknown_tokens", "too_long_for_ctc"
    assert [[row["id"] for row in report[name]] for name in lists] == [["a"], ["b"], ["c"], ["d"]]
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert page.count("&lt;script&gt;alert") == 5
    assert page.count(' src="') == page.count(' src="data:image/') == 1
    assert page.count('<div style="height: ') == 40 and '<div style="height: 100.0%"' in page


def test_a_wrong_duration_is_named_but_a_rounded_one_is_not(tmp_path):
    audio, stated = Audio(np.ones(26_880, np.float32), 8000), {"rounded": 3.4, "wrong": 25, "zero": 0, "none": None}
    clips = [Clip(Row(name, "x", f"m:{name}", audio, seconds), audio) for name, seconds in stated.items()]
    found = write_report(tmp_path, map(measure, clips), [], [], {})["wrong_duration"]
    assert [(row["id"], row["stated_seconds"], row["seconds"]) for row in found] == [
        ("wrong", 25, 3.36),
        ("zero", 0, 3.36),
    ]
    section = (tmp_path / "report.html").read_text().split("<h2>Wrong durations")[1].split("</table>")[0]
    assert "m:wrong" in section and "m:rounded" not in section


def test_each_listed_row_plays_its_own_audio(tmp_path):
    tones = {name: Audio(np.resize(np.float32([1, -1]), 800 * size), 8000) for size, name in enumerate("abc", 1)}
    clips = [Clip(Row(name, "x", f"m:{name}", tone, 0.2 if name == "b" else 9), tone) for name, tone in tones.items()]
    write_report(tmp_path, map(measure, clips), [], [], {}, lambda wanted: [c for c in clips if wanted(c.row)])
    section = (tmp_path / "report.html").read_text().split("<h2>Wrong durations")[1].split("</table>")[0]
    played = re.findall(r'm:(\w).*?base64,([^"]+)', section, re.DOTALL)
    seconds = {name: len(soundfile.read(io.BytesIO(base64.b64decode(mp3)))[0]) / 24_000 for name, mp3 in played}
    assert seconds == pytest.approx({"a": 0.1, "c": 0.3}, abs=0.06)


def test_a_corpus_with_no_good_row_still_gets_its_report(tmp_path):
    assert write_report(tmp_path, [], [Rejected("a", "m:1", "no such file")], [], {})["clips"] == 0
    assert "no such file" in (tmp_path / "report.html").read_text()
