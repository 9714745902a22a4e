"""Epochs of log-mels at 16 kHz in PyTorch's DataLoader, and the long files that they are timed on."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
import torchaudio

RATE = 16_000
job, folder = sys.argv[1], Path(sys.argv[2])


def write():
    """Joins the short recordings to a minute of stereo each. Without them, noise stands in for speech."""
    rng = np.random.default_rng(7)
    source = os.environ.get("RECORDINGS")
    noise = lambda: np.convolve(rng.normal(0, 0.01, rng.integers(2000, 5000)), np.hanning(9), "same")
    clips = [soundfile.read(it)[0] for it in sorted(Path(source).glob("*.wav"))] if source else [noise() for _ in range(3000)]
    for name in ["short", "long"]:
        (folder / name).mkdir()
    for number, clip in enumerate(clips):
        soundfile.write(folder / f"short/{number}.wav", clip, 8000)
    for number in range(32):
        channel = lambda: np.concatenate([clips[it] for it in rng.integers(0, len(clips), 400)])[:480_000]
        stereo = soxr.resample(np.stack([channel(), channel()], 1), 8000, 44_100)
        soundfile.write(folder / f"long/{number}.flac", stereo * 0.9, 44_100)
    print(0)


class Recordings(torch.utils.data.Dataset):
    def __init__(self, resampler, crop):
        self.paths = sorted(folder.iterdir())
        self.rate = soundfile.info(self.paths[0]).samplerate
        self.crop = crop * self.rate
        self.resample = {
            "soxr": lambda it: torch.from_numpy(soxr.resample(it, self.rate, RATE)),
            "torchaudio": lambda it, module=torchaudio.transforms.Resample(self.rate, RATE): module(torch.from_numpy(it)),
        }[resampler]
        self.mel = torchaudio.transforms.MelSpectrogram(RATE, 400, hop_length=160, n_mels=80, norm="slaney", mel_scale="slaney")

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        with soundfile.SoundFile(self.paths[index]) as file:
            if self.crop:
                file.seek(np.random.randint(file.frames - self.crop))
            samples = file.read(self.crop or -1, "float32")
        mono = samples if samples.ndim == 1 else (samples[:, 0] + samples[:, 1]) / 2
        return self.mel(self.resample(mono)).clamp(min=1e-10).log().T


def epoch(resampler, crop, size):
    pad = lambda items: torch.nn.utils.rnn.pad_sequence(items, batch_first=True)
    loader = torch.utils.data.DataLoader(Recordings(resampler, crop), size, shuffle=True, num_workers=2, collate_fn=pad, persistent_workers=True)
    # The first epoch starts the workers.
    for _ in range(2):
        start = time.perf_counter()
        for _ in loader:
            pass
    return time.perf_counter() - start


if job == "write":
    write()
else:
    crop, size = map(int, job.split(","))
    print(min(epoch(resampler, crop, size) for resampler in ["soxr", "torchaudio"]))
