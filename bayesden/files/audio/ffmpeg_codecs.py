"""Which of ffmpeg's encoders a track gets, and how it stays in step.

An encoder delays the sound, and whether a container records that depends on both and on ffmpeg's
version. So a short sweep is encoded and decoded first, which also shows that the encoder is there.
"""

from typing import NamedTuple

import numpy as np

from bayesden.errors import BayesdenError
from bayesden.files.audio import ffmpeg
from bayesden.files.audio.audio_input import AudioInput, Metadata, Shape
from bayesden.files.audio.audio_output import AudioOutput, choose_bitrate
from bayesden.files.audio.pcm_writer import write_pcm
from bayesden.files.audio.speakers import surrounds_at_back
from bayesden.files.formats import muxing_of

MP4_MUXERS = ("mp4", "mov", "ipod", "3gp")
_MATROSKA = ("matroska", "webm")

# Where the encoder of the codec's own name is missing or experimental.
_ENCODERS = {"opus": "libopus", "vorbis": "libvorbis"}
# Longer than any encoder's delay: the sweep has this much silence on either side.
_SWEEP_FRAMES = 4096


class Coding(NamedTuple):
    """`start` is the time of the first sample in the input, and `delay` is in frames."""

    codec: str
    shape: Shape
    bitrate: float
    start: float = 0
    delay: int = 0
    note: str = ""

    @property
    def is_lossy(self) -> bool:
        return not self.codec.startswith(ffmpeg.LOSSLESS_CODECS)

    def options(self, place: int) -> list[str]:
        """For the output's stream at this place. Nothing may be mixed down or resampled unasked."""
        _, rate, channels, speakers = self.shape
        named = {"c": _ENCODERS.get(self.codec, self.codec), "ac": str(channels)}
        if self.codec != "opus":
            named["ar"] = str(rate)
        elif channels > 2 and speakers == 0:
            named["mapping_family"] = "255"
        if self.is_lossy:
            named["b"] = str(round(1000 * self.bitrate))
        # The delay takes the place of the first frames, as the old encoder's did.
        filters = [f"atrim=start_sample={max(0, self.delay)}"]
        if self.delay < 0:
            filters.append(f"adelay={-self.delay}S:all=1")
        if speakers and self.codec in ("opus", "vorbis", "aac", "alac") and channels > 2:
            filters.append(f"channelmap=channel_layout={surrounds_at_back(speakers):#x}")
        filters.append(f"asetpts=(N/SR+{self.start + self.delay / rate:.7f})/TB")
        named["filter"] = ",".join(filters)
        return [word for name, value in named.items() for word in (f"-{name}:{place}", value)]


def choose_coding(
    format: str, shape: Shape, like: AudioInput | None, wanted: float | None, folder: str
) -> Coding:
    """The input's own codec where the format can hold it, or else the format's usual one."""
    muxing, track = muxing_of(format), like.track if like else None
    own = track.stream["codec_name"] if track else ""
    start = _first_time(track.path, track.stream["index"]) if track else 0.0
    if track and track.is_broadcast:
        start -= float(track.probe["format"].get("start_time", 0))
    # ffmpeg writes only plain AAC, which sounds far worse at such bit rates.
    is_efficient = track is not None and "HE-AAC" in track.stream.get("profile", "")
    for codec in dict.fromkeys([own or muxing.codec, muxing.codec or own]):
        bitrate = choose_bitrate(wanted, like, shape, codec == own and not is_efficient)
        coding = Coding(codec, shape, bitrate, start)
        try:
            # MP4 records a delay at the very start, and this is what most phones write.
            if not (codec == "aac" and muxing.muxer in MP4_MUXERS and start == 0):
                coding = _calibrated(coding, format, folder)
        except BayesdenError as error:
            failure = BayesdenError(error.problem, "write a .wav")
            continue
        how = f" at about {coding.bitrate:.0f} kb/s" * coding.is_lossy
        why = f", as ffmpeg cannot put {own} in {format}" * (own not in ("", codec))
        return coding._replace(note=f"written as {codec}{how}{why}")
    raise failure


def writing_to(path: str, format: str, may_shift: bool = False) -> list[str]:
    """No dates or random numbers. Matroska `may_shift` all streams to start from 0."""
    muxer = muxing_of(format).muxer
    options = ["-avoid_negative_ts", "disabled"] if muxer in _MATROSKA and not may_shift else []
    options += ["-y", "-fflags", "+bitexact", "-flags:a", "+bitexact"]
    return [*options, "-f", muxer, f"file:{path}"]


def _first_time(path: str, index: int) -> float:
    """A stream's stated start may or may not count the frames that its decoder drops."""
    options = ("-select_streams", str(index), "-read_intervals", "%+#16", "-show_entries")
    frames = ffmpeg.probe(path, *options, "frame=best_effort_timestamp_time")["frames"]
    return float((frames or [{}])[0].get("best_effort_timestamp_time", 0))


def _calibrated(coding: Coding, format: str, folder: str) -> Coding:
    shape = coding.shape._replace(encoding=None)
    # From 0 to 2 kHz or less, which the poorest codec keeps.
    steps = np.arange(_SWEEP_FRAMES)
    top = min(2000 / shape.rate, 0.25)
    sweep = 0.5 * np.sin(np.pi * top * steps**2 / _SWEEP_FRAMES) * np.hanning(_SWEEP_FRAMES)
    block = np.tile(np.pad(sweep, _SWEEP_FRAMES), (shape.channels, 1))
    output = AudioOutput("wav", shape, block.shape[1], Metadata([], []), [], [])
    with open(plain := f"{folder}/sweep.wav", "wb") as file, write_pcm(file, output) as wav:
        wav.write(wav.encoding.encode(block))
    coded, problem = f"{folder}/sweep", f"ffmpeg cannot write it as {format}"
    options = [*ffmpeg.reading(plain), *coding.options(0), *writing_to(coded, format)]
    ffmpeg.output_of(["ffmpeg", *options], problem)
    first_channel = ["-af", "pan=mono|c0=c0", "-ar", str(shape.rate), "-f", "f32le", "pipe:1"]
    decoded = ffmpeg.output_of(["ffmpeg", *ffmpeg.reading(coded), *first_channel], problem)
    match = np.correlate(np.frombuffer(decoded, "<f4"), sweep)
    delay, start = int(match.argmax()) - _SWEEP_FRAMES, coding.start
    # Before version 6, ffmpeg takes Opus's delay off twice here. Elsewhere all streams move alike.
    if muxing_of(format).muxer in _MATROSKA:
        start -= _first_time(coded, 0) + delay / shape.rate - start
    return coding._replace(delay=delay, start=start)
