import numpy as np
import pytest
import soundfile

torch = pytest.importorskip("torch")

from bayesden.priors.trained import WEIGHTS_FILE, network  # noqa: E402
from bayesden.priors.trained.features import Features  # noqa: E402
from tests.material import SAMPLES  # noqa: E402
from training import corpus, loop, losses, mixing  # noqa: E402
from training.model import Network  # noqa: E402


@pytest.fixture
def recordings(tmp_path, rng, monkeypatch):
    """The training and validation sets of a tiny corpus, with pools and rounds to match."""
    pools = {name: dict.fromkeys(makers, 1) for name, makers in mixing.POOLS.items()}
    monkeypatch.setattr(mixing, "POOLS", pools)
    monkeypatch.setattr(mixing, "CLIPS", 6)
    monkeypatch.setattr(loop, "ROUND_STEPS", 2)
    monkeypatch.setattr(corpus, "HELD_OUT_EVERY", 6)
    voice, rate = soundfile.read(SAMPLES / "voice-clean.wav")
    voice += rng.normal(0, 1e-4, len(voice))
    voices = [f"speech/train/{index}" for index in range(6)] + ["corpus/good", "corpus/bad"]
    voices += [f"corpus/keep/{kind}/a" for kind in ("music", "animals", "singing", "laughter")]
    sounds = dict.fromkeys([*voices, "rendered/music/a", "rendered/singing/a"], voice)
    noises = ["noise/train/cars/a", "noise/train/birds", "corpus/noise/fan", "corpus/noise/creek"]
    sounds |= dict.fromkeys([*noises, "corpus/rooms/a"], rng.normal(0, 0.1, rate // 2))
    for name, samples in sounds.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", samples, rate)
    scores = "path\tsig\tbak\ngood.wav\t3.5\t4\nbad.wav\t3.5\t3\n"
    (tmp_path / "corpus/speech-dnsmos.tsv").write_text(scores)
    return corpus.load(tmp_path, tmp_path / "rendered")


@pytest.mark.parametrize("output", [network.WANTED, network.VOICE])
@pytest.mark.parametrize("own", [slice(0, 192), slice(0, 1), slice(37, 90), slice(189, 191)])
def test_the_numpy_forward_pass_equals_torchs(recordings, output, own):
    weights = dict(np.load(WEIGHTS_FILE))
    twin = Network()
    twin.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
    features, _ = mixing.Mixer(recordings[0], (1,)).batch()
    expected = twin(*map(torch.from_numpy, features))[output, 0, own].detach().numpy()
    clip = Features(*(part[0] for part in features))
    got = network.Network(weights).log_odds(clip, slice(0, 192), own, output)
    np.testing.assert_allclose(got, expected, atol=1e-5 * np.abs(expected).max())


def test_what_is_held_out_or_unfit_is_not_trained_on(recordings):
    training, validation = recordings
    assert (len(training.readers), len(validation.readers), len(training.talkers)) == (5, 1, 1)
    assert (list(training.noises), list(validation.noises)) == (["cars", "fan"], ["creek"])


def test_every_loss_prefers_the_true_ratio_to_no_change(recordings):
    targets = list(map(torch.from_numpy, mixing.Mixer(recordings[0], (1,)).batch()[1]))
    noisy, clean, cross, *_ = targets
    noise = (noisy - 2 * cross + clean).clamp(min=0)
    true = (torch.log(clean + 1e-12) - torch.log(noise + 1e-12)).expand(2, -1, -1, -1)
    best, idle = (losses.losses(log_odds, *targets) for log_odds in (true, true * 0 + 20))
    assert all(best[name] < idle[name] for name in losses.WEIGHTS)


def test_a_resumed_run_ends_with_the_same_weights(recordings, tmp_path):
    trainers = [loop.Trainer(recordings[0], 5, {0: 1, 4: 0.5}, half=False) for _ in range(3)]
    straight, resumed, _ = trainers
    straight.run_round()
    straight.save(tmp_path / "checkpoint.pt")
    straight.run_round()
    resumed.resume(tmp_path / "checkpoint.pt")
    resumed.run_round()
    assert resumed.finished
    for weights in zip(*(trainer.average.parameters() for trainer in trainers), strict=True):
        assert torch.equal(weights[0], weights[1])
        assert not torch.equal(weights[0], weights[2])
