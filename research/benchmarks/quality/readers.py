"""Compares the rows that sonax reads with those that each format's own library reads.

usage: readers.py FOLDER            writes the corpora if FOLDER is new, and then compares
       readers.py FOLDER --write    only writes them; this needs datasets, webdataset and lhotse, but not sonax

The libraries write the bundled sample in their own formats and read it back. lhotse's recipes read VCTK, MLS and
AISHELL-1, which are laid out here. Rows must agree in text, speaker, split and every sample of their audio.
"""

import io
import json
import sys
import tarfile
from pathlib import Path

import numpy as np
import soundfile

SAMPLE = Path(__file__).parents[3] / "data" / "sample"
RATE = 16_000


def sample():
    """Each clip's number, text, speaker, split and FLAC file."""
    for number, line in enumerate((SAMPLE / "manifest.jsonl").read_text().splitlines()):
        row = json.loads(line)
        samples, _ = soundfile.read(SAMPLE / row["audio_filepath"], dtype="int16")
        soundfile.write(file := io.BytesIO(), samples, RATE, format="FLAC")
        yield number, row["text"], 225 + number % 4, ("train", "train", "dev", "test")[number % 4], file.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def decoded(content):
    return soundfile.read(io.BytesIO(content), dtype="float32")[0]


def of_datasets(splits, content, speaker):
    for split, rows in splits.items():
        for row in rows:
            yield (
                row["text"],
                speaker(row["speaker"]),
                split.replace("validation", "dev"),
                decoded(content(row["audio"])),
            )


def of_cuts(cuts, split=""):
    for cut in cuts:
        audio = cut.load_audio()[0]
        for each in cut.supervisions:
            first = round(each.start * RATE)
            text = each.text or each.custom["texts"][0]
            yield text, each.speaker, split, audio[first : first + round(each.duration * RATE)]


def of_recipe(parts):
    import lhotse

    for split, part in parts.items():
        cuts = lhotse.CutSet.from_manifests(part["recordings"], part["supervisions"])
        yield from of_cuts(cuts, "" if split == "all" else split)


def parquet(folder):
    import datasets

    label = datasets.ClassLabel(names=[f"p{speaker}" for speaker in range(225, 229)])
    features = datasets.Features(audio=datasets.Audio(decode=False), text=datasets.Value("string"), speaker=label)
    for name in "train", "dev", "test":
        rows = [row for row in sample() if row[3] == name]
        columns = {"audio": [{"bytes": row[4], "path": f"{row[0]}.flac"} for row in rows]}
        columns |= {"text": [row[1] for row in rows], "speaker": [row[2] - 225 for row in rows]}
        for shard in range(2):
            path = folder / "data" / f"{name.replace('dev', 'validation')}-{shard:05}-of-00002.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            datasets.Dataset.from_dict(columns).cast(features).shard(2, shard).to_parquet(path, batch_size=4)
    splits = datasets.load_dataset(str(folder), cache_dir=folder.parent / "cache")
    return of_datasets(splits, lambda cell: cell["bytes"], label.int2str)


def audiofolder(folder):
    import datasets

    for number, text, speaker, split, flac in sample():
        put(folder / split / f"{number}.flac", flac)
        row = {"file_name": f"{number}.flac", "text": text, "speaker": f"S{speaker}"}
        put(folder / split / "metadata.jsonl", json.dumps(row) + "\n")
    splits = datasets.load_dataset("audiofolder", data_dir=str(folder), streaming=True)
    tables = {split: rows.with_format("arrow") for split, rows in splits.items()}  # which needs no audio decoder
    rows = {split: [row for table in each for row in table.to_pylist()] for split, each in tables.items()}
    return of_datasets(rows, lambda cell: Path(cell["path"]).read_bytes(), str)


def webdataset(folder):
    import webdataset as wds

    folder.mkdir()
    with wds.ShardWriter(str(folder / "EN-B%06d.tar"), maxcount=10, verbose=0) as shards:
        for number, text, speaker, _, flac in sample():
            shards.write({"__key__": f"W{number}", "flac": flac, "json": {"text": text, "speaker": f"S{speaker}"}})
    for row in wds.WebDataset(sorted(map(str, folder.iterdir())), shardshuffle=False):
        said = json.loads(row["json"])
        yield said["text"], said["speaker"], "", decoded(row["flac"])


def chapter(path):
    """One long recording, and a cut with a margin for each of its sentences."""
    import lhotse

    clips = [decoded(row[4]) for row in sample()]
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.concatenate(clips), RATE)
    recording, start = lhotse.Recording.from_file(path), 0
    for (number, text, speaker, *_), clip in zip(sample(), clips, strict=True):
        margin, seconds = number % 2 / 4, len(clip) / RATE
        said = lhotse.SupervisionSegment(f"u{number}", recording.id, margin, seconds - margin, 0, text)
        said.speaker = str(speaker)
        yield lhotse.MonoCut(f"u{number}", start / RATE, seconds, 0, [said], recording=recording)
        start += len(clip)


def shar(folder):
    import lhotse

    folder.mkdir()
    lhotse.CutSet(list(chapter(folder.parent / "chapter.flac"))).to_shar(folder, {"recording": "flac"}, shard_size=10)
    return of_cuts(lhotse.CutSet.from_shar(in_dir=folder))


def libriheavy(folder):
    import lhotse

    cuts = list(chapter(folder / "download/librilight/small/100/book/01.flac"))
    for said in (cut.supervisions[0] for cut in cuts):
        said.text, said.custom = None, {"texts": [said.text, said.text.upper()]}
    lhotse.CutSet(cuts).to_file(path := folder / "libriheavy_cuts_small.jsonl.gz")
    return of_cuts(lhotse.CutSet.from_file(path), "train")


def vctk(folder):
    from lhotse.recipes import prepare_vctk

    put(folder / "speaker-info.txt", "ID AGE GENDER ACCENTS REGION\n")
    for number, text, speaker, _, flac in sample():
        name = f"p{speaker}/p{speaker}_{number:03}"
        put(folder / f"wav48_silence_trimmed/{name}_mic1.flac", flac)
        soundfile.write(folder / f"wav48_silence_trimmed/{name}_mic2.flac", decoded(flac) / 2, RATE)
        if speaker != 228:
            put(folder / f"txt/{name}.txt", text + "\n")
        if number < 4:
            put(folder / "speaker-info.txt", f"p{speaker} 23 F English Surrey\n")
    return of_recipe(prepare_vctk(folder, use_edinburgh_vctk_url=True, mic_id="mic1"))


def mls(folder):
    from lhotse.recipes import prepare_mls

    for number, text, speaker, split, flac in sample():
        name = f"{speaker}_10_{number:06}"
        put(folder / f"mls_english/{split}/audio/{speaker}/10/{name}.flac", flac)
        put(folder / f"mls_english/{split}/transcripts.txt", f"{name}\t{text}\n")
        put(folder / "mls_english/metainfo.txt", f"{speaker} | F | {split}\n")
    return of_recipe(prepare_mls(folder, opus=False)["english"])


def aishell(folder):
    from lhotse.recipes import prepare_aishell

    for number, _, speaker, split, flac in sample():
        name = f"BAC009S0{speaker}W{number:04}"
        put(path := folder / f"data_aishell/wav/{split}/S0{speaker}/{name}.wav", b"")
        soundfile.write(path, decoded(flac), RATE)
        if number != 5:
            said = f"{name} 而 对 ａ 股  {chr(0x4E00 + number)} \n"
            put(folder / "data_aishell/transcript/aishell_transcript_v0.8.txt", said)
    return of_recipe(prepare_aishell(folder))


CORPORA = (parquet, audiofolder, webdataset, shar, libriheavy, vctk, mls, aishell)


def write(root):
    root.mkdir(parents=True)
    for make in CORPORA:
        rows = list(make(root / make.__name__))
        np.savez(root / f"{make.__name__}.npz", *(row[3] for row in rows), labels=[row[:3] for row in rows])
        with tarfile.open(root / f"{make.__name__}.tar.gz", "w:gz", compresslevel=1) as archive:
            archive.add(root / make.__name__, make.__name__)


def compare(root):
    from sonax import corpus

    agreed = True
    for name in (make.__name__ for make in CORPORA):
        stored = np.load(root / f"{name}.npz")
        theirs = {tuple(labels): stored[f"arr_{n}"] for n, labels in enumerate(stored["labels"].tolist())}
        for source in root / name, root / f"{name}.tar.gz":
            clips = [item for item in corpus.load(corpus.read(source)) if isinstance(item, corpus.Clip)]
            ours = {(clip.row.text, clip.row.speaker, clip.row.split): clip.audio.samples for clip in clips}
            same = sum(labels in ours and np.array_equal(ours[labels], audio) for labels, audio in theirs.items())
            print(f"{source.name}\tlibrary {len(stored['labels'])}\tsonax {len(clips)}\tidentical {same}")
            agreed &= same == len(clips) == len(stored["labels"]) > 0
    return agreed


if __name__ == "__main__":
    if not (root := Path(sys.argv[1]).absolute()).exists():
        write(root)
    sys.exit("--write" not in sys.argv and not compare(root))
