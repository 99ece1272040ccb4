"""What an output is stored as, and what the user is told when that differs from the input."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayesden.dsp.stream import SAME_RATE, Stream
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.audio.audio_input import AudioInput, Metadata, Shape, check_shape
from bayesden.files.audio.chunks import FRAMINGS
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.speakers import OGG_SPEAKERS, surrounds_at_back
from bayesden.files.audio.tags import converted
from bayesden.files.formats import LOSSY_FORMATS, OWN_FORMATS, SAMPLE_FORMATS, format_of

_FLAC_SAMPLE_FORMATS = ("pcm8", "pcm16", "pcm24")
_MOST_CHANNELS = {"flac": 8, "mp3": 2, "ogg": 255, "opus": 255}
_RATES = {
    "opus": (8000, 12000, 16000, 24000, 48000),
    "mp3": (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000),
}
# Above this, libsndfile's Vorbis encoder crashes where it should refuse.
_HIGHEST_RATE = {"ogg": 200_000, "flac": 655_350}
_FLAC_EXACT_RATES = 65_535
# In kb/s for a channel of 48 kHz. At this, few listeners tell any of the codecs from the source.
_AMPLE_BITRATE = 96
# Besides a format's own, the metadata of these pairs passes as it is.
_KIN = ({"wav", "rf64"}, {"ogg", "opus"})


class AudioOutput(NamedTuple):
    """All that is settled before writing begins. A writer may add to the notes and warnings."""

    format: str
    shape: Shape
    frames: int | None
    metadata: Metadata
    notes: list[str]
    warnings: list[str]
    like: AudioInput | None = None
    # In kb/s, if the user has asked for one.
    bitrate: float | None = None

    @property
    def needs_ffmpeg(self) -> bool:
        """In Opus, libsndfile would treat one of a few unassigned channels as a subwoofer's."""
        is_unassigned = self.shape.speakers == 0 and 2 < self.shape.channels <= 8
        return self.format not in OWN_FORMATS or (self.format == "opus" and is_unassigned)


class Destination(NamedTuple):
    """What every writer gives: `write` takes samples in this `encoding`."""

    encoding: Encoding
    write: Callable[[memoryview], None]
    is_lossy: bool = False


def plan_output(
    stream: Stream,
    like: AudioInput | None,
    format: str | None,
    sample_format: str | None,
    bitrate: float | None,
    is_residual: bool,
) -> AudioOutput:
    """With no `format` it is the input's, unless libsndfile would then code the sound with loss."""
    if format is None:
        is_kept = like and like.encoding and like.format not in LOSSY_FORMATS
        format = like.format if like and (is_kept or like.format not in OWN_FORMATS) else "wav"
    elif like and like.format == "opus" and format == format_of(like.name) == "ogg":
        format = "opus"  # Messengers name their voice notes so, and take only Opus back.
    shape = Shape(None, _rate_in(format, stream), stream.channels, like.speakers if like else None)
    # The picture and the other tracks are no part of what was taken away.
    source = like._replace(track=None) if like and is_residual else like
    output = AudioOutput(format, shape, stream.frames, Metadata([], []), [], [], source, bitrate)
    if format in OWN_FORMATS and format not in LOSSY_FORMATS:
        encoding = _encoding(output, sample_format)
        shape = shape._replace(encoding=_finer(output, encoding) if is_residual else encoding)
    elif sample_format:
        raise UsageError(f"{format} has no sample format to choose", "leave out --sample-format")
    if source and source.track and source.track.has_video and format in OWN_FORMATS:
        output.notes.append(f"{format} is written with the sound alone, without the picture")
    if shape.channels > 2 and shape.speakers is not None and not output.needs_ffmpeg:
        output.warnings.extend(_speaker_warnings(format, shape, shape.speakers))
    return output._replace(shape=shape, metadata=_metadata(output, bool(like and like.track)))


def choose_bitrate(
    wanted: float | None, like: AudioInput | None, shape: Shape, is_same_codec: bool
) -> float:
    """In kb/s. Another codec may need more than the input's to do as well."""
    own = like.bitrate if like else None
    # A lower rate saves less than its share, as most bits go to the low frequencies.
    ample = _AMPLE_BITRATE * shape.channels * math.sqrt(min(shape.rate / 48000, 1))
    return wanted or (own if own and is_same_codec else max(own or 0, ample))


def _rate_in(format: str, stream: Stream) -> int:
    """The stream's rate, if the format can hold that and its channels."""
    rate, channels = round(stream.rate), stream.channels
    if stream.rate < 1 or abs(stream.rate - rate) > SAME_RATE * stream.rate:
        problem = f"audio needs a whole number of samples a second, not {stream.rate:.9g}"
        raise BayesdenError(problem, "give one with --rate, or write a .csv")
    check_shape(rate, channels)
    if rate not in _RATES.get(format, [rate]):
        problem = f"{format} holds rates of {', '.join(map(str, _RATES[format]))} Hz, not {rate}"
        raise BayesdenError(problem, "write a .flac, or pipe WAV to ffmpeg to resample")
    if channels > _MOST_CHANNELS.get(format, channels):
        problem = f"{format} holds at most {_MOST_CHANNELS[format]} channels, not {channels}"
    elif rate > _HIGHEST_RATE.get(format, rate):
        problem = f"{format} holds rates up to {_HIGHEST_RATE[format]} Hz, not {rate}"
    elif format == "flac" and rate > _FLAC_EXACT_RATES and rate % 10:
        problem = f"above {_FLAC_EXACT_RATES} Hz, flac holds only multiples of 10, not {rate}"
    else:
        return rate
    raise BayesdenError(problem, "write a .wav")


def _encoding(output: AudioOutput, sample_format: str | None) -> Encoding:
    format, like = output.format, output.like
    allowed = _FLAC_SAMPLE_FORMATS if format == "flac" else SAMPLE_FORMATS
    if sample_format and sample_format not in allowed:
        problem = f"{format} cannot hold {sample_format} samples"
        raise UsageError(problem, f"use {', '.join(allowed)}")
    if sample_format or like is None:
        return ENCODINGS[sample_format or ("pcm24" if format == "flac" else "float32")]
    if like.encoding is None:
        note = f"the input is lossy ({like.description}): written as 16-bit PCM, to lose no more"
        output.notes.append(note)
        return ENCODINGS["pcm16"]
    if like.encoding.name in allowed:
        return like.encoding
    nearest = ENCODINGS["pcm16" if like.encoding.width == 1 else "pcm24"]
    told = output.warnings if like.encoding.bits > 24 else output.notes
    told.append(f"FLAC cannot hold {like.encoding}: written as {nearest}")
    return nearest


def _finer(output: AudioOutput, encoding: Encoding) -> Encoding:
    """Fine enough to hold the difference between the input and an output of this encoding."""
    candidates, own = [encoding], output.like.encoding if output.like else None
    if own and (output.format != "flac" or own.name in _FLAC_SAMPLE_FORMATS):
        candidates.append(own)
    linear = [each if each.kind in ("pcm", "float") else ENCODINGS["pcm16"] for each in candidates]
    return max(linear, key=lambda each: each.bits)


def _metadata(output: AudioOutput, is_from_ffmpeg: bool) -> Metadata:
    """ffmpeg copies the tags of its own inputs, and gets the others' in a WAV."""
    format, like = "ffmpeg" if output.needs_ffmpeg else output.format, output.like
    magic = next((magic for magic in FRAMINGS if FRAMINGS[magic].format == format), b"RIFF")
    if like is None or (like.track and output.needs_ffmpeg):
        return Metadata([], [], magic)
    is_kin = {like.format, format} in _KIN and like.metadata.magic != b"RIFX"
    if (like.format == format != "w64" or is_kin) and not is_from_ffmpeg:
        return like.metadata
    chunks, notes = converted(like.metadata, format, (output.frames or 0) / output.shape.rate)
    output.notes.extend(notes)
    return Metadata(chunks, [], magic)


def _speaker_warnings(format: str, shape: Shape, speakers: int) -> list[str]:
    encoding, _, channels, _ = shape
    if format in ("ogg", "opus") and surrounds_at_back(speakers) != OGG_SPEAKERS.get(channels, 0):
        return [f"{format} takes {channels} channels for its own layout of speakers; write a .flac"]
    is_lost = format == "au" or (format == "w64" and not (encoding and encoding.kind == "pcm"))
    return [f"this {format} has no place for the layout of speakers"] * (is_lost and speakers > 0)
