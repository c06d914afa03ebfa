import gzip
import io
import random
import tarfile
import zipfile

import pytest

from sonax import archives
from sonax.archives import streams
from sonax.errors import InputError

MEMBERS = {f"d/{number}.wav": random.Random(number).randbytes(1500) * 3 for number in range(60)}


def tar(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


@pytest.fixture
def small_blocks(monkeypatch):
    """Scales the streams down, so that these archives are many times what is held in memory."""
    for name, value in {"_BLOCK_BYTES": 2048, "_CHUNK_BYTES": 256, "_CACHED_BLOCKS": 8, "_CHECKPOINTS": 16}.items():
        monkeypatch.setattr(streams, name, value)
    monkeypatch.setattr(streams, "_CHECKPOINT_BLOCKS", 4)
    streams._blocks.clear()


def test_a_stream_is_passed_through_once_and_resumed_near_any_place(small_blocks):
    content, fetched = b"".join(MEMBERS.values()), []
    packed = gzip.compress(content[:100_001]) + gzip.compress(content[100_001:]) + bytes(9)

    def read(offset, size):
        fetched.append(offset)
        return packed[offset : offset + size]

    stream = streams.Stream.of(streams.Bytes(read, len(packed)))
    assert b"".join(stream.read(at, 3000) for at in range(0, len(content) + 5000, 3000)) == content
    assert fetched == sorted(fetched) and len(streams._blocks) == 8 and len(stream._checkpoints) <= 16
    for at in random.Random(0).sample(range(len(content)), 40):
        fetched.clear()
        assert stream.read(at, 100) == content[at : at + 100]
        assert not fetched or fetched[-1] - fetched[0] < len(packed) / 5


def test_members_of_nested_archives_are_read_in_any_order(tmp_path, small_blocks):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x/b.tar.gz", gzip.compress(tar(MEMBERS)))
    for name in random.Random(0).sample(list(MEMBERS), 15):
        assert archives.open_member(tmp_path / "a.zip/x/b.tar.gz" / name).read() == MEMBERS[name]
    assert archives.is_dir(tmp_path / "a.zip/x/b.tar.gz/d") and not archives.exists(tmp_path / "a.zip/x/c")


def test_joined_tars_links_and_folders_named_like_archives(tmp_path):
    with tarfile.open(fileobj=(links := io.BytesIO()), mode="w") as archive:
        for name, kind, target in ("e/s", tarfile.SYMTYPE, "../a"), ("h", tarfile.LNKTYPE, "a"), ("o", b"2", "/etc"):
            (entry := tarfile.TarInfo(name)).type, entry.linkname = kind, target
            archive.addfile(entry)
    (folder := tmp_path / "real.tar").mkdir()
    (folder / "a.tar").write_bytes(tar({"./a": b"1"}) + tar({"/b": b"2"}) + links.getvalue())
    read = {
        name: archives.open_member(folder / "a.tar" / name).read() for name in archives.index(folder / "a.tar").members
    }
    assert read == {"a": b"1", "b": b"2", "e/s": b"1", "h": b"1"}
    assert not archives.is_inside(folder / "a.tar")


def test_a_changed_archive_is_noticed(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar({"a": b"1"}))
    before = archives.version(tmp_path / "a.tar/a")
    assert archives.open_member(tmp_path / "a.tar/a").read() == b"1"
    (tmp_path / "a.tar").write_bytes(tar(MEMBERS | {"a": b"2"}))
    assert (
        archives.open_member(tmp_path / "a.tar/a").read() == b"2" and archives.version(tmp_path / "a.tar/a") != before
    )


WHOLE = tar(MEMBERS)
DAMAGED = {
    "in-a-member.tar": WHOLE[:7000],
    "between-members.tar": WHOLE[:5120],
    "in-a-header.tar": WHOLE[:5200],
    "bad-header.tar": WHOLE[:5120] + b"?" + WHOLE[5121:],
    "cut.tar.gz": gzip.compress(WHOLE)[:-20],
    "checksum.tar.gz": gzip.compress(WHOLE)[:-8] + bytes(8),
    "empty.tar": b"",
    "cut.zip": b"PK\3\4",
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_is_never_taken_for_the_end(tmp_path, name):
    (tmp_path / name).write_bytes(DAMAGED[name])
    with pytest.raises(InputError, match=f"{name}: the archive is truncated or damaged"):
        archives.entries(tmp_path / name)


def test_nesting_has_a_limit(tmp_path):
    (tmp_path / "a.tar").write_bytes(tar({"a.tar": tar({"a.tar": tar({"a.tar": tar({"a": b""})})})}))
    with pytest.raises(InputError, match="at most 3 deep"):
        archives.is_file(tmp_path / "a.tar/a.tar/a.tar/a.tar/a")
