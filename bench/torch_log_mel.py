"""Times Whisper's log-mel features in PyTorch, as transformers computes them, on 32 clips of 30 seconds.

It is the peer of `go test ./audio -run '^$' -bench WhisperFeatures`. Uses the GPU if there is one.
"""

import torch
from torch import Tensor

from torch_ops import DEVICE, micros

WINDOW = torch.hann_window(400, device=DEVICE)
FILTERS = torch.rand(80, 201, device=DEVICE)


def log_mel(clips: Tensor) -> Tensor:
    power = torch.stft(clips, 400, 160, window=WINDOW, return_complex=True)[..., :-1].abs() ** 2
    levels = (FILTERS @ power).clamp(min=1e-10).log10()
    return (torch.maximum(levels, levels.amax((1, 2), keepdim=True) - 8) + 4) / 4


if __name__ == "__main__":
    with torch.inference_mode():
        print(f"{micros(log_mel, [[torch.randn(32, 30 * 16000, device=DEVICE)]])} µs")
