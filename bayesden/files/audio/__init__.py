"""Audio in and out.

Uncompressed samples are handled here, FLAC, Ogg and MP3 by libsndfile, and the rest by ffmpeg.
libsndfile drops most metadata and passes over damage in silence, so the containers of its formats
are walked here too.

`reader` chooses a reader, which gives an `AudioInput`. `writer` settles an `AudioOutput` and
chooses a writer, which gives a `Destination`.
"""

from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.reader import open_audio
from bayesden.files.audio.writer import AudioWriter, open_audio_writer

__all__ = ["AudioInput", "AudioWriter", "open_audio", "open_audio_writer"]
