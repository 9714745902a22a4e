"""Writes recordings, and what soundfile, soxr, librosa and Whisper make of them.

    reference.py write FOLDER [large]
"""

import sys
from pathlib import Path

import librosa
import numpy as np
import soundfile
import soxr


def signal(rate, seconds, channels):
    time = np.arange(int(rate * seconds) + 1) / rate
    chirp = lambda at: np.sin(2 * np.pi * (200 + 90 * at + 1100 / seconds * time) * time) * np.hanning(len(time))
    return np.stack([0.4 * chirp(at) for at in range(channels)], 1)


folder, large = Path(sys.argv[2]), len(sys.argv) > 3
kinds = [("wav", "PCM_24", 11025, 2, 0.1), ("flac", "PCM_16", 8000, 2, 1.5)]
kinds += [("mp3", "MPEG_LAYER_III", 8000, 1, 1.5), ("ogg", "VORBIS", 8000, 2, 1.5)]
if large:
    kinds = [("wav", it, 22050, 3, 2) for it in "PCM_U8 PCM_16 PCM_24 PCM_32 FLOAT DOUBLE ULAW ALAW".split()]
    for rate in [8000, 16000, 44100, 48000]:
        kinds += [("flac", "PCM_24", rate, 2, 20), ("mp3", "MPEG_LAYER_III", rate, 2, 20), ("ogg", "VORBIS", rate, 1, 9)]
    kinds += [("wav", "PCM_16", 44101, 1, 2)]
for extension, subtype, rate, channels, seconds in kinds:
    path = folder / f"{subtype.lower()}_{rate}.{extension}"
    soundfile.write(path, signal(rate, seconds, channels), rate, subtype)
    mono = soundfile.read(path, dtype="float32", always_2d=True)[0].mean(1)
    expected = {"rate": rate, "mono": mono}
    if large or extension == "wav":
        expected["resampled"] = soxr.resample(mono, rate, 16000)
        for fft, hop, mels in [(400, 160, 40), (255, 100, 20)]:
            power = librosa.feature.melspectrogram(y=mono, sr=rate, n_fft=fft, hop_length=hop, n_mels=mels, pad_mode="reflect")
            expected[f"mel_{fft}"] = np.log(np.maximum(power, 1e-10)).T.copy()
    if large and rate == 16000:
        from transformers import WhisperFeatureExtractor

        expected["whisper"] = WhisperFeatureExtractor()(mono, sampling_rate=rate)["input_features"][0]
    np.savez_compressed(f"{path}.npz", **expected)
