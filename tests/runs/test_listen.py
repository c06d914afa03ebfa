from sonax.runs.listen import recordings, subtitle_paths


def test_a_folder_gives_every_recording_once_under_the_name_it_has_there(tmp_path):
    given, elsewhere, out = tmp_path / "given", tmp_path / "elsewhere", tmp_path / "out"
    given.mkdir()
    elsewhere.mkdir()
    for name in (
        "a.MP4",
        "a.wav",
        "b.v2.mkv",
        "c.m4b",
        "notes.txt",
        "._a.wav",
        "../elsewhere/d.mov",
        "../blob",
        "../no.wav",
    ):
        (given / name).touch()
    for name, target in {"linked": elsewhere, "e.webm": tmp_path / "blob", "loop": given, "up": tmp_path}.items():
        (given / name).symlink_to(target)
    (elsewhere / "loop").symlink_to(elsewhere)
    targets = subtitle_paths(recordings([given]), out, "srt", force=False)
    assert {str(path.relative_to(given)): str(target.relative_to(out)) for path, target in targets.items()} == {
        "a.MP4": "a.MP4.srt",
        "a.wav": "a.wav.srt",
        "b.v2.mkv": "b.v2.srt",
        "c.m4b": "c.srt",
        "e.webm": "e.srt",
        "linked/d.mov": "linked/d.srt",
    }
