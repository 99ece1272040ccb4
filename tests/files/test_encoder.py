import numpy as np
import pytest

from bayesden.errors import BayesdenError
from bayesden.files.audio import AudioWriter
from bayesden.files.audio.audio_output import AudioOutput, Destination
from bayesden.files.audio.encoding import ENCODINGS, Encoding, levels
from bayesden.files.formats import SAMPLE_FORMATS


def encoded(block, encoding):
    """Its bytes, and how many samples were clipped."""
    data, output = bytearray(), AudioOutput("raw", None, None, None, [], [])
    writer = AudioWriter(Destination(encoding, data.extend), "out.raw", output)
    writer.write(block)
    return data, writer.clipped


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
    clipped = sum(a != b for a, b in zip(rounded, inside, strict=True))
    assert encoded(block, encoding) == (expected, clipped)
    assert (encoding.decode(expected, channels).T.ravel() * scale).tolist() == inside


@pytest.mark.parametrize("law", ["ulaw", "alaw"])
def test_companding_takes_the_nearest_level_and_never_wraps(law):
    block = np.arange(-40000, 40000, 7)[None] / 32768
    data, clipped = encoded(block, ENCODINGS[law])
    stored = ENCODINGS[law].decode(data, 1)
    assert np.array_equal(abs(stored - block)[0], abs(block.T - levels(law)).min(axis=1))
    assert clipped == np.count_nonzero((block < -1) | (block >= 1))


@pytest.mark.parametrize("order", ["<", ">"])
def test_floats_are_not_clipped(order):
    block = np.array([[3.5, -2e30], [0.1, 0.0]], np.float32)
    encoding = ENCODINGS["float32"]._replace(order=order)
    assert encoded(block, encoding) == (block.T.astype(f"{order}f4").tobytes(), 0)


@pytest.mark.parametrize("name", ["pcm16", "float32", "ulaw"])
def test_nan_is_never_written(name):
    with pytest.raises(BayesdenError, match="not finite"):
        encoded(np.array([[0, np.nan]]), ENCODINGS[name])
