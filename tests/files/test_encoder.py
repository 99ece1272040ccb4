from dataclasses import replace

import numpy as np
import pytest

from bayesden.errors import BayesdenError
from bayesden.files.audio.companding import levels
from bayesden.files.audio.encoder import Encoder
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.formats import SAMPLE_FORMATS


def test_every_named_sample_format_has_an_encoding():
    assert tuple(ENCODINGS) == SAMPLE_FORMATS


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("channels", [1, 2, 40])
@pytest.mark.parametrize(
    ("width", "bits"), [(1, 5), (1, 8), (2, 12), (2, 16), (3, 20), (3, 24), (4, 24), (4, 32)]
)
def test_pcm_is_rounded_clipped_and_counted(rng, width, bits, channels, order, dtype):
    scale = 2 ** (bits - 1)
    edges = [1, -1, 1e30, -1e30, 0.5 / scale, 1.5 / scale, 1 - 0.8 / scale, -1 - 0.4 / scale]
    block = np.r_[edges, rng.uniform(-1.2, 1.2, 1192)].astype(dtype).reshape(channels, -1)
    block.flags.writeable = False
    rounded = [round(float(value) * scale) for value in block.T.ravel()]
    inside = [min(max(value, -scale), scale - 1) for value in rounded]
    expected = b"".join(
        ((value << 8 * width - bits) + 128 * (width == 1)).to_bytes(
            width, "little" if order == "<" else "big", signed=width > 1
        )
        for value in inside
    )

    encoding = Encoding("pcm", width, bits, order, unsigned=width == 1)
    encoder = Encoder(encoding, "out.wav")
    assert bytes(encoder.encode(block)) == expected
    assert encoder.clipped == sum(a != b for a, b in zip(rounded, inside, strict=True))
    assert (encoding.decode(expected, channels).T.ravel() * scale).tolist() == inside


@pytest.mark.parametrize("law", ["ulaw", "alaw"])
def test_companding_takes_the_nearest_level_and_never_wraps(law):
    block = np.arange(-40000, 40000, 7)[None] / 32768
    encoder = Encoder(ENCODINGS[law], "out.wav")
    stored = ENCODINGS[law].decode(encoder.encode(block), 1)
    assert np.array_equal(abs(stored - block)[0], abs(block.T - levels(law)).min(axis=1))
    assert encoder.clipped == np.count_nonzero((block < -1) | (block >= 1))


@pytest.mark.parametrize("order", ["<", ">"])
def test_floats_are_not_clipped(order):
    block = np.array([[3.5, -2e30], [0.1, 0.0]], np.float32)
    encoder = Encoder(replace(ENCODINGS["float32"], order=order), "out.wav")
    assert bytes(encoder.encode(block)) == block.T.astype(f"{order}f4").tobytes()
    assert encoder.clipped == 0


@pytest.mark.parametrize("name", ["pcm16", "float32", "ulaw"])
def test_nan_is_never_written(name):
    with pytest.raises(BayesdenError, match="not finite"):
        Encoder(ENCODINGS[name], "out.wav").encode(np.array([[0, np.nan]]))
