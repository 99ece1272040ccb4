import numpy as np
import pytest
import soundfile

torch = pytest.importorskip("torch")

from bayesden.priors.speech import WEIGHTS_FILE, network  # noqa: E402
from bayesden.priors.speech.features import BANDS, FEATURES  # noqa: E402
from tests.material import SAMPLES  # noqa: E402
from training import corpus, loop, losses, mixing  # noqa: E402
from training.model import Network  # noqa: E402
from training.residual import Residual  # noqa: E402


@pytest.fixture
def recordings(tmp_path, rng, monkeypatch):
    """The training and validation sets of a tiny corpus, with pools and rounds to match."""
    for name in ("VOICES", "NOISES", "RUMBLES"):
        monkeypatch.setattr(mixing, name, 6)
    monkeypatch.setattr(mixing, "BATCH_FRAMES", 384)
    monkeypatch.setattr(loop, "ROUND_STEPS", 2)
    voice, rate = soundfile.read(SAMPLES / "voice-clean.wav")
    sounds = {f"speech/{index}.wav": np.roll(voice, 999 * index) for index in range(3)}
    sounds |= {f"noise/{name}.wav": rng.normal(0, 0.1, rate) for name in ("fan", "cars/a", "rain")}
    for name, samples in sounds.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, samples, rate)
    return corpus.load(tmp_path / "speech", tmp_path / "noise", ("rain",))


@pytest.mark.parametrize("frames", [1, 2, 7, 100])
def test_the_numpy_forward_pass_equals_torchs(rng, frames):
    weights = dict(np.load(WEIGHTS_FILE))
    twin = Network()
    twin.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    clips = rng.standard_normal((2, frames, FEATURES, BANDS), np.float32)
    for clip, expected in zip(clips, twin(torch.from_numpy(clips)).detach().numpy(), strict=True):
        got = network.Network(weights).log_ratios(clip)
        np.testing.assert_allclose(got, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("shift", [1, 3, 9])
def test_the_written_gradient_equals_finite_differences(rng, shift):
    shapes = [(2, 7, 3), (9, 3), (3,)]
    inputs = [torch.tensor(rng.standard_normal(shape), requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(Residual.apply, (*inputs, shift))


def test_held_out_speakers_and_noises_are_not_trained_on(recordings):
    training, validation = recordings
    assert (len(training.voices), len(validation.voices)) == (2, 1)
    assert (list(training.noises), list(validation.noises)) == (["cars", "fan"], ["rain"])


def test_every_loss_prefers_the_true_ratio_to_no_change(recordings):
    _, noisy, clean, cross = map(torch.from_numpy, mixing.Mixer(recordings[0], 1).batch())
    noise = (noisy - 2 * cross + clean).clamp(min=0)
    true = torch.log(clean + 1e-12) - torch.log(noise + 1e-12)
    best, idle = (losses.losses(ratios, noisy, clean, cross) for ratios in (true, true * 0 + 20))
    assert all(best[name] < idle[name] for name in losses.WEIGHTS)


def test_a_resumed_run_ends_with_the_same_weights(recordings, tmp_path):
    straight, resumed, untrained = (loop.Trainer(recordings[0], 5, {0: 1, 4: 0.5}) for _ in "123")
    straight.run_round()
    straight.save(tmp_path / "checkpoint.pt")
    straight.run_round()
    resumed.resume(tmp_path / "checkpoint.pt")
    resumed.run_round()
    assert resumed.finished
    for weights in zip(
        *(t.average.parameters() for t in (straight, resumed, untrained)), strict=True
    ):
        assert torch.equal(weights[0], weights[1])
        assert not torch.equal(weights[0], weights[2])
