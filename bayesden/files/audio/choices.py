"""What an output is stored as, and what the user is told when that differs from the input."""

from bayesden.dsp.stream import SAME_RATE
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.audio.audio_input import AudioInput, check_shape
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.formats import FORMATS, LOSSY_FORMATS, SAMPLE_FORMATS

_FLAC_SAMPLE_FORMATS = ("pcm8", "pcm16", "pcm24")
# Chunks that say nothing of the recording, so that nobody misses them.
_PLAIN_CHUNKS = frozenset({b"fmt ", b"fact", b"ds64", b"JUNK", b"junk", b"PAD ", b"FLLR", b"PEAK"})


def whole_rate(rate: float, channels: int, name: str) -> int:
    if rate < 1 or abs(rate - round(rate)) > SAME_RATE * rate:
        problem = f"audio needs a whole number of samples a second, not {rate:.9g}"
        raise BayesdenError(problem, "give one with --rate, or write a .csv", name)
    check_shape(name, rate, channels)
    return round(rate)


def choose_format(format: str | None, like: AudioInput | None) -> str:
    if format is None:
        return like.format if like and not like.lossy else "wav"
    audio_formats = [known for known in FORMATS if known != "csv"]
    if format not in audio_formats:
        raise UsageError(f"{format!r} is no audio format", f"use {', '.join(audio_formats)}")
    return format


def choose_encoding(
    format: str, sample_format: str | None, like: AudioInput | None, name: str
) -> tuple[Encoding, list[str], list[str]]:
    """The encoding, with notes and warnings."""
    if format in LOSSY_FORMATS:
        if sample_format:
            problem = f"{format} has no sample format to choose"
            raise UsageError(problem, "leave out --sample-format", name)
        return ENCODINGS["float32"], [], []
    allowed = _FLAC_SAMPLE_FORMATS if format == "flac" else SAMPLE_FORMATS
    if sample_format:
        if sample_format not in allowed:
            problem = f"{format} cannot hold {sample_format} samples"
            raise UsageError(problem, f"use {', '.join(allowed)}", name)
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
    if format in LOSSY_FORMATS:
        return output
    candidates = [output]
    if like and like.encoding and (format != "flac" or like.encoding.name in _FLAC_SAMPLE_FORMATS):
        candidates.append(like.encoding)
    linear = [each if each.kind in ("pcm", "float") else ENCODINGS["pcm16"] for each in candidates]
    return max(linear, key=lambda encoding: encoding.bits)


def metadata_notes(format: str, like: AudioInput | None) -> list[str]:
    if like and like.riff and format not in ("wav", "rf64"):
        ids = {chunk.id for chunk in like.riff.before + like.riff.after} - _PLAIN_CHUNKS
        if ids:
            names = ", ".join(sorted(name.decode().strip() for name in ids))
            return [f"only WAV output keeps all of the input's chunks ({names})"]
    if like and like.metadata and format != like.format:
        return [f"only {like.format.upper()} output keeps all of the input's metadata"]
    return []
