"""The sound of any file that FFmpeg plays, at the container's own times."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from sonax.audio.parts import Part, Pipe, damaged
from sonax.audio.wave import checked_rate
from sonax.errors import InputError

_SLACK_SECONDS = 0.1  # clocks jitter, and codecs start a little late
_LONGEST_GAP_SECONDS = 3600  # a longer jump is a clock that was reset
_MISSING_SECONDS = 0.25
_LOOSE_LENGTHS = {"avi", "matroska", "mov", "mp3", "ogg"}  # whole files of these may state a wrong length


def blocks(part: Part | Pipe) -> Iterator[tuple[np.ndarray, int]]:
    """The default track as (samples, channels) and their rate, either of which may change. Gaps are silence."""
    with _open(part) as container:
        tracks = [stream for stream in container.streams.audio if stream.codec_context is not None]
        if not tracks:
            raise InputError("the file holds no audio track that can be decoded")
        track = max(tracks, key=lambda stream: av.stream.Disposition.default in stream.disposition)
        faults: list[str] = []
        runs = itertools.groupby(_timed(container, _frames(container, track, faults)), operator.itemgetter(0))
        try:
            for (_, gap, rate, layout, _), run in runs:
                channels, silence = layout.nb_channels, round(gap * rate)
                for start in range(0, silence, rate):
                    yield np.zeros((min(rate, silence - start), channels), np.float32), rate
                floats = av.AudioResampler("flt", frame_size=rate)
                for _, frame in itertools.chain(run, [(None, None)]):
                    for block in floats.resample(frame):
                        yield block.to_ndarray().reshape(-1, channels), rate
        except av.FFmpegError as error:
            faults.append(str(error.strerror))
        if faults:
            raise damaged(faults[0])


def is_unbroken(part: Part, seconds: float) -> bool:
    """Whether the file is one stream whose packets add up to `seconds`. They are not decoded."""
    try:
        with _open(part) as container:
            if len(container.streams) != 1:
                return False
            ticks = sum(packet.duration or 0 for packet in container.demux())
            return abs(float(ticks * container.streams[0].time_base) - seconds) <= _SLACK_SECONDS
    except (InputError, av.FFmpegError):
        return False


def _open(part: Part | Pipe) -> Any:
    try:
        return av.open(part.copy(), "r", options={"protocol_whitelist": "none"})  # so a playlist can open nothing
    except av.FFmpegError as error:
        raise InputError("not a known audio format, or its header is truncated or damaged") from error


def _timed(container: Any, frames: Iterator[Any]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each frame after a key that changes with every gap or new format, and holds the last gap's seconds."""
    has_clock = container.format.name != "aac"  # FFmpeg counts its frames, and miscounts when their rate changes
    due, gaps, gap = (container.start_time or 0) / av.time_base, 0, 0.0
    form = None
    for frame in frames:
        if form != (form := (checked_rate(frame.rate), frame.layout, frame.format.name)):
            gap = 0.0
        if has_clock and frame.time is not None and abs(jump := frame.time - due) > _SLACK_SECONDS:
            due, gaps, gap = frame.time, gaps + 1, jump if 0 < jump <= _LONGEST_GAP_SECONDS else 0.0
        due += frame.samples / frame.rate
        yield (gaps, gap, *form), frame


def _frames(container: Any, track: Any, faults: list[str]) -> Iterator[Any]:
    """Passes over packets that do not decode, as a player does. Signs of a cut are added to `faults`."""
    name, reached, last, failure = container.format.name.partition(",")[0], 0.0, None, None
    is_stated = container.duration_estimation_method == "stream" and name not in _LOOSE_LENGTHS
    is_stated &= container.size is not None  # what writes to a pipe cannot know the length
    try:
        for packet in container.demux() if is_stated else container.demux(track):
            if is_stated and packet.pts is not None:
                reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is track and packet.size:
                last, failure = packet, None
                try:
                    yield from track.decode(packet)
                except av.FFmpegError as error:
                    failure = error
        yield from track.decode()
    except av.FFmpegError as error:
        faults.append(str(error.strerror))

    stated = float(track.duration * track.time_base) if track.duration else (container.duration or 0) / av.time_base
    if is_stated and reached < stated - _MISSING_SECONDS:
        faults.append(f"the header promises {stated:.1f} s but {reached:.1f} s follow")
    if name == "mov" and any(entry.pos + entry.size > container.size for entry in track.index_entries[-1:]):
        faults.append("its index reaches past the end of the file")
    if last is not None and (_is_half_an_mp3_frame(bytes(last)) if name == "mp3" else failure):
        faults.append("its last frame is cut short")


def _is_half_an_mp3_frame(content: bytes) -> bool:
    """The decoder takes one without complaint, but the parser waits for the rest. Tags begin otherwise."""
    return content[0] == 0xFF and not av.CodecContext.create("mp3", "r").parse(content)
