"""Speech rebuilt from a coarse description of itself, as voice cloning ends by doing.

Each call draws its own settings, so that a detector learns resynthesis and not one vocoder.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, median_filter

from liptell.clips.spec import SAMPLE_RATE
from liptell.nn.mel import mel_filters

Signal = NDArray[np.float32]

FFT = 800
HOP = 160


def resynthesise(audio: Signal, rng: np.random.Generator) -> Signal:
    magnitude = np.abs(_stft(audio))
    # Synthesised speech is often cleaner than the recording that it imitates.
    magnitude = np.maximum(
        magnitude - rng.uniform(0, 2) * np.percentile(magnitude, 15, axis=1, keepdims=True),
        0.1 * magnitude,
    )
    rebuild = _from_mel if rng.random() < 0.6 else _from_pitch_and_envelope
    return rebuild(audio, magnitude, rng)


def _from_mel(audio: Signal, magnitude: Signal, rng: np.random.Generator) -> Signal:
    """A mel spectrogram, smoothed as a network predicts one, with Griffin-Lim's phases."""
    filters = mel_filters(FFT, int(rng.integers(48, 100))).numpy()
    log_mel = np.log(filters.T @ magnitude + 1e-5)
    mel = np.exp(gaussian_filter(log_mel, [rng.uniform(0, 0.9), rng.uniform(0, 1.5)]))
    target = (np.linalg.pinv(filters.T, rcond=1e-3) @ mel).clip(0).astype(np.float32)
    signal = rng.normal(size=len(audio)).astype(np.float32)
    for _ in range(rng.integers(12, 40)):
        spectrum = _stft(signal)
        signal = _istft(target * spectrum / (np.abs(spectrum) + 1e-9), len(audio))
    return signal


def _from_pitch_and_envelope(audio: Signal, magnitude: Signal, rng: np.random.Generator) -> Signal:
    """A source-filter vocoder: pulses at the voice's pitch, or noise, shaped by its envelope."""
    lags = np.arange(SAMPLE_RATE // 400, SAMPLE_RATE // 70)
    correlation = np.fft.irfft(magnitude**2, axis=0)
    strength = correlation[lags] / (correlation[0] + 1e-12)
    pitch = median_filter(SAMPLE_RATE / lags[strength.argmax(0)], 7) * rng.uniform(0.93, 1.07)
    voiced = median_filter(strength.max(0), 5) > 0.35
    pitch, voiced = (
        np.interp(np.arange(len(audio)) / HOP, np.arange(len(x)), x) for x in (pitch, voiced)
    )
    phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
    harmonics = np.floor(SAMPLE_RATE / 2 / pitch)
    # The sum of that many cosines, in closed form.
    pulses = (np.sin((harmonics + 0.5) * phase) / (2 * np.sin(phase / 2) + 1e-12) - 0.5) / np.sqrt(
        harmonics
    )
    noise = rng.normal(size=len(audio))
    source = _stft(
        (voiced * pulses + (1 - voiced * rng.uniform(0.6, 0.95)) * noise).astype(np.float32)
    )
    blur = [rng.uniform(3, 6), rng.uniform(0.3, 1.2)]
    gain = np.sqrt(
        gaussian_filter(magnitude**2, blur) / (gaussian_filter(np.abs(source) ** 2, blur) + 1e-9)
    )
    return _istft(source * gain, len(audio))


def _stft(signal: Signal) -> NDArray[np.complex64]:
    window = torch.hann_window(FFT)
    return torch.stft(
        torch.from_numpy(signal), FFT, HOP, window=window, return_complex=True
    ).numpy()


def _istft(spectrum: NDArray[np.complex64], length: int) -> Signal:
    return torch.istft(
        torch.from_numpy(spectrum), FFT, HOP, window=torch.hann_window(FFT), length=length
    ).numpy()
