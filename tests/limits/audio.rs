//! Recordings whose headers claim too much.

use ndbatch::{Audio, Batch, Dataset, Result, Tensors};

use crate::limits::{MIB, SLIGHT};

limits! {
    duration: Unsupported, "past the limit of 36000", SLIGHT => {
        let mut flac = include_bytes!("../audio/fixtures/pcm_16_8000.flac").to_vec();
        flac[21] |= 0xf;
        decode(flac, Audio::mono(8000))
    };
    rate: Corrupt, "expected 1 to 768000", SLIGHT => {
        let mut wav = include_bytes!("../audio/fixtures/pcm_24_11025.wav").to_vec();
        wav[24..28].copy_from_slice(&768_001_u32.to_le_bytes());
        decode(wav, Audio::mono(8000))
    };
    resampled_length: Unsupported, "past the limit of 2147483647", SLIGHT => {
        let mut flac = include_bytes!("../audio/fixtures/pcm_16_8000.flac").to_vec();
        // With 2^25 more samples, it claims to last over an hour.
        flac[22] |= 2;
        decode(flac, Audio::mono(768_000))
    };
    window: Invalid, "65536", (MIB, MIB)
        => decode(Vec::new(), Audio::mono(8000).log_mel(65_537, 160, 80));
}

fn decode(file: Vec<u8>, audio: Audio) -> impl FnOnce() -> Result<Batch> {
    let files = Dataset::from_tensors(Tensors::new().with_bytes("audio", [file])).unwrap();
    move || files.decode("audio", audio)?.get(&[0])
}
