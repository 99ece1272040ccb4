"""RNNoise as a peer, through pyrnnoise: python -m benchmarks.rnnoise INPUT OUTPUT"""

import ctypes
import sys

import numpy as np
import soundfile
from pyrnnoise.rnnoise import FRAME_SIZE, SAMPLE_RATE, create, destroy, lib

# RNNoise answers two frames late. Taking that out is what makes its scores fair.
DELAY = 2 * FRAME_SIZE
# It expects samples on the scale of 16-bit integers.
FULL_SCALE = 32768


def rnnoise(samples: np.ndarray, rate: int) -> np.ndarray:
    """Denoises (frames,) or (frames, channels) at any rate. The result lines up with the input."""
    if samples.ndim == 2:
        return np.column_stack([rnnoise(channel, rate) for channel in samples.T])
    if rate != SAMPLE_RATE:
        from scipy.signal import resample_poly

        clean = rnnoise(resample_poly(samples, SAMPLE_RATE, rate), SAMPLE_RATE)
        return resample_poly(clean, rate, SAMPLE_RATE)[: len(samples)]

    padding = DELAY + -len(samples) % FRAME_SIZE
    padded = np.pad(samples * FULL_SCALE, (0, padding)).astype(np.float32, copy=False)
    state = create()
    for frame in padded.reshape(-1, FRAME_SIZE):
        # The library's own call, in place: pyrnnoise's wrapper would round to integers.
        pointer = frame.ctypes.data_as(ctypes.POINTER(ctypes.c_float))
        lib.rnnoise_process_frame(state, pointer, pointer)
    destroy(state)
    return padded[DELAY : DELAY + len(samples)] / FULL_SCALE


if __name__ == "__main__":
    source, target = sys.argv[1:]
    noisy, rate = soundfile.read(source, dtype="float32")
    soundfile.write(target, rnnoise(noisy, rate), rate, soundfile.info(source).subtype)
