"""Writes answers.json: what torchaudio and transformers make of the test's sound. Long results are thinned."""

import json
from pathlib import Path

import torch
from torchaudio import functional, transforms
from transformers import WhisperFeatureExtractor

KEPT = 200

time = torch.arange(8000, dtype=torch.float64)
sound = (0.5 * torch.sin(0.05 * time + 1.5e-4 * time**2) + 0.1 * torch.sin(0.9 * time)).float()
mel = {"n_fft": 256, "hop_length": 100, "n_mels": 24}
whisper = WhisperFeatureExtractor()(sound.numpy(), sampling_rate=16000, padding="longest", return_tensors="pt")

results = {
    "hamming": torch.hamming_window(20),
    "blackman": torch.blackman_window(20),
    "bartlett": torch.bartlett_window(21),
    "stft": transforms.Spectrogram(250, 200, power=None)(sound).imag,
    "unpadded": transforms.Spectrogram(1024, hop_length=300, center=False, window_fn=torch.hamming_window)(sound),
    "htk": transforms.MelSpectrogram(16000, f_min=50, f_max=7000, **mel)(sound),
    "slaney": transforms.MelSpectrogram(16000, mel_scale="slaney", norm="slaney", **mel)(sound),
    "mfcc": transforms.MFCC(16000, 13, melkwargs=mel)(sound),
    "decibels": transforms.AmplitudeToDB(top_db=30)(transforms.Spectrogram(128)(sound)),
    "pre-emphasis": functional.preemphasis(sound, 0.97),
    "down": functional.resample(sound.double(), 44100, 16000),
    "up": functional.resample(sound.double(), 8000, 22050),
    "coprime": functional.resample(sound.double(), 1009, 997),
    "whisper": whisper["input_features"][0],
}


def answer(result: torch.Tensor) -> dict[str, object]:
    step = result.numel() // KEPT | 1
    values = [float(f"{value:.7g}") for value in result.flatten()[::step].tolist()]
    return {"shape": list(result.shape), "step": step, "values": values}


Path(__file__).with_name("answers.json").write_text(json.dumps({name: answer(x) for name, x in results.items()}))
