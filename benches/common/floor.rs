//! The floor: the best fused loop that we can write by hand, sharing no code with the crate.
//!
//! It knows its types, reuses one aligned buffer, has its data on huge pages, prefetches across
//! batches at whichever distance proves best, and uses AVX2 where there is any.
#![allow(unsafe_code, reason = "the floor gives up every check")]

use super::{Consumer, Random, seconds};

/// Turns the bytes of 8 stored elements into `f32`s.
pub trait Stored {
    const SIZE: usize;

    /// # Safety
    /// `from` has 8 elements, and the processor has what [`Floor::epoch`] asks for.
    unsafe fn load(from: *const u8) -> [f32; 8];
}

macro_rules! stored {
    ($name:ident, $size:literal, |$from:ident| $vector:expr, $scalar:expr) => {
        pub struct $name;

        impl Stored for $name {
            const SIZE: usize = $size;

            #[inline(always)]
            unsafe fn load($from: *const u8) -> [f32; 8] {
                // SAFETY: the caller vouches for the bytes and for the instructions.
                unsafe {
                    #[cfg(target_arch = "x86_64")]
                    {
                        use std::arch::x86_64::*;
                        std::mem::transmute::<__m256, [f32; 8]>($vector)
                    }
                    #[cfg(not(target_arch = "x86_64"))]
                    $from.cast::<[[u8; $size]; 8]>().read().map($scalar)
                }
            }
        }
    };
}

stored!(
    U8,
    1,
    |from| _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(from.cast()))),
    |it| f32::from(it[0])
);
stored!(F32, 4, |from| _mm256_loadu_ps(from.cast()), f32::from_le_bytes);
stored!(F16, 2, |from| _mm256_cvtph_ps(_mm_loadu_si128(from.cast())), |it| {
    ndbatch::half::f16::from_le_bytes(it).to_f32()
});
stored!(
    Bf16,
    2,
    |from| _mm256_castsi256_ps(_mm256_slli_epi32(
        _mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast())),
        16
    )),
    |it| f32::from_le_bytes([0, 0, it[0], it[1]])
);
stored!(
    F32Be,
    4,
    |from| {
        let swap = _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
        _mm256_castsi256_ps(_mm256_shuffle_epi8(
            _mm256_loadu_si256(from.cast()),
            _mm256_broadcastsi128_si256(swap),
        ))
    },
    f32::from_be_bytes
);

/// Zeroed memory that starts on a huge page.
struct Aligned<T> {
    vec: Vec<T>,
    part: std::ops::Range<usize>,
}

impl<T: Copy + Default> Aligned<T> {
    fn new(len: usize) -> Self {
        const HUGE: usize = 2 << 20;
        let vec = vec![T::default(); len + 2 * HUGE / size_of::<T>()];
        let start = vec.as_ptr().align_offset(HUGE);
        #[cfg(target_os = "linux")]
        // SAFETY: the range is inside `vec`, and the advice changes no contents.
        unsafe {
            let bytes = (len * size_of::<T>()).next_multiple_of(HUGE);
            libc::madvise(vec[start..].as_ptr().cast_mut().cast(), bytes, libc::MADV_HUGEPAGE);
        }
        Self { vec, part: start..start + len }
    }

    fn get(&mut self) -> &mut [T] {
        &mut self.vec[self.part.clone()]
    }
}

pub struct Floor {
    data: Aligned<u8>,
    labels: Vec<u8>,
    /// A multiple of 8, as is each channel's part of it.
    width: usize,
    /// The mean and scale of each channel; none for values as they are.
    pub channels: Vec<(f32, f32)>,
    /// The samples of an epoch.
    pub samples: Vec<u32>,
    pub one_hot: bool,
    order: Aligned<u32>,
    out: Aligned<f32>,
    distance: usize,
    /// How many rows earlier still a row's first line is prefetched, to have its page looked up.
    lead: usize,
}

impl Floor {
    pub fn new(bytes: &[u8], labels: &[u8], width: usize) -> Self {
        let mut data = Aligned::new(bytes.len());
        data.get().copy_from_slice(bytes);
        let (samples, order, out) = (
            (0..labels.len() as u32).collect(),
            Aligned::new(labels.len()),
            Aligned::new(1024 * width),
        );
        Self {
            data,
            labels: labels.to_vec(),
            width,
            channels: Vec::new(),
            samples,
            one_hot: false,
            order,
            out,
            distance: 2,
            lead: 0,
        }
    }

    /// Settles on the prefetch distances that are quickest for this work.
    pub fn tune<S: Stored>(&mut self, size: usize) {
        let choices = [1, 2, 3, 4, 8, 16, 32].map(|distance| [(distance, 0), (distance, 3)]);
        let mut best = (f64::INFINITY, (0, 0));
        for choice in choices.concat().repeat(if self.labels.len() > 1 << 20 { 2 } else { 5 }) {
            (self.distance, self.lead) = choice;
            let time = seconds(|| self.epoch::<S>(&mut Consumer::default(), size, 0));
            best = if time < best.0 { (time, choice) } else { best };
        }
        (self.distance, self.lead) = best.1;
    }

    pub fn epoch<S: Stored>(&mut self, consumer: &mut Consumer, size: usize, epoch: u64) {
        #[cfg(target_arch = "x86_64")]
        assert!(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c"));
        assert!(self.width.is_multiple_of(8 * self.channels.len().max(1)) && size <= 1024);
        assert_eq!(self.data.get().len(), self.labels.len() * self.width * S::SIZE);
        assert!(
            self.samples
                .iter()
                .take(1)
                .chain(self.samples.last())
                .all(|&it| (it as usize) < self.labels.len())
        );
        // SAFETY: the sizes and the instructions were checked above, and `samples` ascend.
        unsafe {
            match self.channels.is_empty() {
                true => self.run::<S, false>(consumer, size, epoch),
                false => self.run::<S, true>(consumer, size, epoch),
            }
        }
    }

    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,f16c"))]
    unsafe fn run<S: Stored, const SCALE: bool>(
        &mut self,
        consumer: &mut Consumer,
        size: usize,
        epoch: u64,
    ) {
        let order = &mut self.order.get()[..self.samples.len()];
        order.copy_from_slice(&self.samples);
        Random(epoch).shuffle(order);
        let (data, out, width) = (self.data.get().as_ptr(), self.out.get(), self.width);
        let channels = if SCALE { &self.channels[..] } else { &[(0.0, 1.0)] };
        let (per_line, vectors) = (8 / S::SIZE, width / channels.len() / 8);
        let (mut labels, mut hot) = (vec![0; size], vec![0.0; size * 10]);
        for (number, batch) in order.chunks(size).enumerate() {
            let mut to = out.as_mut_ptr().cast::<[f32; 8]>();
            for (at, &sample) in batch.iter().enumerate() {
                let sample_in =
                    |rows: usize| order[(number * size + at + rows).min(order.len() - 1)] as usize;
                let later = sample_in(self.distance);
                if self.lead > 0 {
                    prefetch(
                        data.wrapping_add(sample_in(self.distance + self.lead) * width * S::SIZE),
                    );
                }
                // SAFETY: every row is inside `data`, and `out` has room for a batch of them.
                unsafe {
                    let (mut from, mut ahead) = (
                        data.add(sample as usize * width * S::SIZE),
                        data.add(later * width * S::SIZE),
                    );
                    prefetch(self.labels.as_ptr().add(later));
                    labels[at] = usize::from(*self.labels.get_unchecked(sample as usize));
                    for &(mean, scale) in channels {
                        let mut convert = |count: usize| {
                            prefetch(ahead);
                            for _ in 0..count {
                                to.write(
                                    S::load(from)
                                        .map(|x| if SCALE { (x - mean) * scale } else { x }),
                                );
                                (from, to, ahead) =
                                    (from.add(8 * S::SIZE), to.add(1), ahead.add(8 * S::SIZE));
                            }
                        };
                        (0..vectors / per_line).for_each(|_| convert(per_line));
                        if vectors % per_line > 0 {
                            convert(vectors % per_line);
                        }
                    }
                    if width * S::SIZE % 64 != 0 {
                        prefetch(ahead.sub(1));
                    }
                }
            }
            consumer.eat(&out[..batch.len() * width], &labels[..batch.len()]);
            if self.one_hot {
                hot.fill(0.0);
                labels.iter().enumerate().for_each(|(at, label)| hot[at * 10 + label] = 1.0);
                consumer.eat(&hot[..batch.len() * 10], &labels[..batch.len()]);
            }
        }
    }
}

#[inline(always)]
fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
