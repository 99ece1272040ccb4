"""What an output is stored as, and what the user is told when that differs from the input."""

import math

from bayesden.dsp.stream import SAME_RATE
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.audio.audio_input import AudioInput, Metadata, Shape, check_shape
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.speakers import OGG_SPEAKERS, surrounds_at_back
from bayesden.files.audio.tags import converted
from bayesden.files.formats import AUDIO_FORMATS, LOSSY_FORMATS, OWN_FORMATS, SAMPLE_FORMATS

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
# How the files begin whose metadata a format keeps as it is. It writes the first by default.
_MAGICS = {
    "wav": (b"RIFF", b"RIFX", b"RF64", b"BW64"),
    "rf64": (b"RF64", b"BW64", b"RIFF"),
    "aiff": (b"FORM",),
    "caf": (b"caff",),
    "w64": (b"riff",),
    "au": (b".snd",),
    "raw": (b"RIFF",),
    "flac": (b"fLaC",),
    "ogg": (b"OggS",),
    "opus": (b"OggS",),
    "mp3": (b"ID3",),
}


def whole_rate(rate: float, channels: int) -> int:
    if rate < 1 or abs(rate - round(rate)) > SAME_RATE * rate:
        problem = f"audio needs a whole number of samples a second, not {rate:.9g}"
        raise BayesdenError(problem, "give one with --rate, or write a .csv")
    check_shape(rate, channels)
    return round(rate)


def choose_format(format: str | None, like: AudioInput | None) -> str:
    if format is None:
        return like.format if like and (like.encoding or like.format not in OWN_FORMATS) else "wav"
    if format not in AUDIO_FORMATS:
        raise UsageError(f"{format!r} is no audio format", f"use {', '.join(AUDIO_FORMATS)}")
    return format


def check_fits(format: str, rate: int, channels: int) -> None:
    if channels > _MOST_CHANNELS.get(format, channels):
        problem = f"{format} holds at most {_MOST_CHANNELS[format]} channels, not {channels}"
        raise BayesdenError(problem, "write a .wav")
    if rate not in _RATES.get(format, [rate]):
        known = ", ".join(map(str, _RATES[format]))
        problem = f"{format} holds rates of {known} Hz, not {rate}"
        raise BayesdenError(problem, "write a .flac, or pipe WAV to ffmpeg to resample")
    if format == "flac" and rate > _FLAC_EXACT_RATES and rate % 10:
        problem = f"above {_FLAC_EXACT_RATES} Hz, flac holds only multiples of 10, not {rate}"
        raise BayesdenError(problem, "write a .wav")
    if rate > _HIGHEST_RATE.get(format, rate):
        problem = f"{format} holds rates up to {_HIGHEST_RATE[format]} Hz, not {rate}"
        raise BayesdenError(problem, "write a .wav")


def choose_encoding(
    format: str, sample_format: str | None, like: AudioInput | None
) -> tuple[Encoding, list[str], list[str]]:
    """The encoding, with notes and warnings."""
    if format in LOSSY_FORMATS or format not in OWN_FORMATS:
        if sample_format:
            problem = f"{format} has no sample format to choose"
            raise UsageError(problem, "leave out --sample-format")
        return ENCODINGS["float32"], [], []
    allowed = _FLAC_SAMPLE_FORMATS if format == "flac" else SAMPLE_FORMATS
    if sample_format:
        if sample_format not in allowed:
            problem = f"{format} cannot hold {sample_format} samples"
            raise UsageError(problem, f"use {', '.join(allowed)}")
        return ENCODINGS[sample_format], [], []
    if like is None:
        return ENCODINGS["pcm24" if format == "flac" else "float32"], [], []
    if like.encoding is None:
        note = f"the input is lossy ({like.description}): written as 16-bit PCM, to lose no more"
        return ENCODINGS["pcm16"], [note], []
    if like.encoding.name in allowed:
        return like.encoding, [], []
    nearest = ENCODINGS["pcm16" if like.encoding.width == 1 else "pcm24"]
    change = f"FLAC cannot hold {like.encoding}: written as {nearest}"
    return (nearest, [], [change]) if like.encoding.bits > 24 else (nearest, [change], [])


def residual_encoding(format: str, output: Encoding, like: AudioInput | None) -> Encoding:
    """Fine enough to hold the difference between the input and an output of this encoding."""
    if format in LOSSY_FORMATS or format not in OWN_FORMATS:
        return output
    candidates = [output]
    if like and like.encoding and (format != "flac" or like.encoding.name in _FLAC_SAMPLE_FORMATS):
        candidates.append(like.encoding)
    linear = [each if each.kind in ("pcm", "float") else ENCODINGS["pcm16"] for each in candidates]
    return max(linear, key=lambda encoding: encoding.bits)


def choose_bitrate(
    wanted: float | None, like: AudioInput | None, shape: Shape, is_same_codec: bool
) -> float:
    """In kb/s. Another codec may need more than the input's to do as well."""
    own = like.bitrate if like else None
    # A lower rate saves less than its share, as most bits go to the low frequencies.
    ample = _AMPLE_BITRATE * shape.channels * math.sqrt(min(shape.rate / 48000, 1))
    return wanted or (own if own and is_same_codec else max(own or 0, ample))


def choose_metadata(format: str, like: AudioInput | None) -> tuple[Metadata, list[str]]:
    """With notes on what is left behind. From its own inputs, ffmpeg copies the tags itself."""
    is_copied = like and like.track and format not in OWN_FORMATS
    own = like.metadata if like and not is_copied else Metadata()
    magics = _MAGICS.get(format, _MAGICS["raw"])
    if own.magic in magics and format in OWN_FORMATS and format not in ("w64", "raw"):
        return own, []
    seconds = (like.stream.frames or 0) / like.stream.rate if like else 0
    chunks, notes = converted(own, format, seconds)
    return Metadata(magics[0], chunks), notes


def speaker_warnings(format: str, shape: Shape) -> list[str]:
    encoding, _, channels, speakers = shape
    if channels <= 2 or speakers is None:
        return []
    if format in ("ogg", "opus") and surrounds_at_back(speakers) != OGG_SPEAKERS.get(channels, 0):
        return [f"{format} takes {channels} channels for its own layout of speakers; write a .flac"]
    is_lost = format == "au" or (format == "w64" and not (encoding and encoding.kind == "pcm"))
    return [f"this {format} has no place for the layout of speakers"] * (is_lost and speakers > 0)
