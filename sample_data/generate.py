"""Makes every sample in this folder from one seed: python sample_data/generate.py"""

import sys
from pathlib import Path

import numpy as np
import soundfile

SEED = 20270101
VOICE_RATE = 16000
MELODY_RATE = 22050
# The first three formants of five vowels, in Hz.
VOWELS = [
    (730, 1090, 2440),
    (270, 2290, 3010),
    (530, 1840, 2480),
    (570, 840, 2410),
    (300, 870, 2240),
]


def voice(rng):
    """Vowels on a gliding pitch, after half a second of silence."""
    time = np.arange(4 * VOICE_RATE) / VOICE_RATE
    signal = np.zeros_like(time)
    start = 0.55
    while start < 3.5:
        seconds = rng.uniform(0.18, 0.34)
        inside = (time >= start) & (time < start + seconds)
        along = (time[inside] - start) / seconds
        pitch = rng.uniform(115, 150) * (1 + rng.uniform(-0.2, 0.15) * along**2)
        phase = 2 * np.pi * np.cumsum(pitch) / VOICE_RATE
        first, last = np.array(VOWELS)[rng.choice(len(VOWELS), 2, replace=False)]
        formants = first[:, None] + (last - first)[:, None] * along**2
        for harmonic in range(1, 30):
            resonance = (1 / (1 + ((harmonic * pitch - formants) / 90) ** 2)).sum(axis=0) + 0.05
            envelope = np.sin(np.pi * along) ** 0.6
            signal[inside] += envelope * resonance / harmonic**0.7 * np.sin(harmonic * phase)
        start += seconds + rng.choice([0.02, 0.05, 0.25])
    return 0.5 * signal / np.abs(signal).max()


def melody(rng):
    """Plucked notes, each at its own place between two channels."""
    time = np.arange(3 * MELODY_RATE) / MELODY_RATE
    signal = np.zeros((len(time), 2))
    for index, semitones in enumerate([0, 4, 7, 12, 9, 7, 4, 0]):
        age = np.maximum(time - 0.3 - 0.28 * index, 0)
        pitch = 262 * 2 ** (semitones / 12)
        note = sum(
            np.exp(-age * (2 + harmonic)) * np.sin(2 * np.pi * harmonic * pitch * age) / harmonic
            for harmonic in range(1, 9)
        )
        right = rng.uniform(0.2, 0.8)
        signal += np.outer(note, [1 - right, right])
    return 0.5 * signal / np.abs(signal).max()


def heartbeat(rng, time):
    """The P, Q, R, S and T waves, as (delay, width, height), at an uneven pulse."""
    waves = [(-0.19, 0.025, 0.14), (-0.03, 0.01, -0.13), (0, 0.011, 1.1), (0.03, 0.011, -0.24)]
    waves.append((0.26, 0.05, 0.3))
    beats = np.cumsum(rng.normal(0.82, 0.03, 13)) - 0.4
    return 0.05 * np.sin(2 * np.pi * 0.23 * time) + sum(
        height * np.exp(-0.5 * ((time - beat - delay) / width) ** 2)
        for beat in beats
        for delay, width, height in waves
    )


def band_limited(rng, length, rate, low, high, energy):
    """A draw from the band prior itself."""
    frequencies = np.fft.rfftfreq(length, 1 / rate)
    inside = (frequencies >= low) & (frequencies <= high)
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * inside * energy**0.5, length)


def with_noise(rng, signal, snr_db):
    return signal + rng.standard_normal(signal.shape) * signal.std() * 10 ** (-snr_db / 20)


def transfer(rng, clean, rate):
    """As from a worn record on a rumbling turntable, recorded too loud."""
    length = len(clean)
    rumble = band_limited(rng, length, rate, 8, 45, 1)
    hum = sum(np.sin(2 * np.pi * k * 60.02 * np.arange(length) / rate) / k for k in (1, 2, 3))
    worn = with_noise(rng, clean, 35) + (0.03 * rumble / rumble.std() + 0.015 * hum)[:, None]
    ring = np.exp(-np.arange(20) / 4) * np.cos(1.3 * np.arange(20))
    for start in rng.integers(0, length - len(ring), 45):
        worn[start : start + len(ring)] += np.outer(ring, rng.normal(0, 0.25, 2))
    return worn.clip(-0.3, 0.3)


def logger(rng):
    """Two days of temperatures, with spikes, and -999 where a reading was lost."""
    minutes = np.arange(0, 2880, 2)
    readings = with_noise(rng, 18 + 4 * np.sin(minutes / 229) + 0.7 * np.sin(minutes / 37), 25)
    readings[rng.choice(len(minutes), 15)] += rng.normal(0, 12, 15)
    readings[rng.choice(len(minutes), 20)] = -999
    return {"time_min": minutes, "temperature_c": np.round(readings, 2)}


def write_table(path, **columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, "%.6g", ",", header=",".join(columns), comments="")


def main(folder):
    rng = np.random.default_rng(SEED)
    for name, clean, rate, snr_db in (
        ("voice", voice(rng), VOICE_RATE, 8),
        ("melody", melody(rng), MELODY_RATE, 18),
    ):
        for kind, signal in (("clean", clean), ("noisy", with_noise(rng, clean, snr_db))):
            soundfile.write(
                folder / f"{name}-{kind}.wav", np.rint(signal * 32768).astype("i2"), rate
            )

    time = np.arange(2500) / 250
    ecg = heartbeat(rng, time)
    hum = 0.15 * np.sin(2 * np.pi * 50.05 * time) + 0.04 * np.sin(2 * np.pi * 100.1 * time + 1)
    write_table(folder / "ecg-clean.csv", time_s=time, ecg_mv=ecg)
    write_table(folder / "ecg-noisy.csv", time_s=time, ecg_mv=with_noise(rng, ecg, 10) + hum)

    time = np.arange(2000) / 1000
    clean = {axis: band_limited(rng, len(time), 1000, 20, 60, 2) for axis in ("x_g", "y_g")}
    noisy = {axis: values + rng.normal(0, 0.5, len(time)) for axis, values in clean.items()}
    write_table(folder / "vibration-clean.csv", time_s=time, **clean)
    write_table(folder / "vibration-noisy.csv", time_s=time, **noisy)

    load = np.repeat(np.arange(0, 50, 2.5), 3)
    temperature = np.round(rng.uniform(12, 32, len(load)), 1)
    reading = 1.5 + 2 * load - 0.004 * load**2 + 0.05 * temperature + rng.normal(0, 0.3, len(load))
    write_table(
        folder / "calibration.csv",
        load_kg=load,
        temperature_c=temperature,
        reading_mv=np.round(reading, 2),
    )

    worn = transfer(rng, soundfile.read(folder / "melody-clean.wav")[0], MELODY_RATE)
    soundfile.write(folder / "melody-worn.wav", np.rint(worn * 32768).astype("i2"), MELODY_RATE)
    write_table(folder / "logger-spiky.csv", **logger(rng))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
