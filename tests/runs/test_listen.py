import zipfile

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


def test_archives_are_searched_where_a_folder_has_no_recordings(tmp_path):
    with zipfile.ZipFile(tmp_path / "talks.zip", "w") as archive:
        for name in "day/b.wav", "day/b.txt", "__MACOSX/day/._b.wav", "a.mp3":
            archive.writestr(name, "")
    inside = [tmp_path / "talks.zip" / name for name in ("day/b.wav", "a.mp3")]
    assert recordings([tmp_path]) == recordings([tmp_path / "talks.zip"]) == inside
    assert recordings([tmp_path / "talks.zip/day"]) == inside[:1]
    (tmp_path / "c.wav").touch()
    assert recordings([tmp_path]) == [tmp_path / "c.wav"]
