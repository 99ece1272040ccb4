"""Audio in and out. Uncompressed WAV is handled here, and other formats through libsndfile."""

from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.reader import open_audio
from bayesden.files.audio.writer import AudioWriter, open_audio_writer

__all__ = ["AudioInput", "AudioWriter", "open_audio", "open_audio_writer"]
