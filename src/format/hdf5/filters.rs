//! Undoes the filters of a chunk. The library has all but LZF, and a slower shuffle.

use hdf5_reader::error::Error as LibraryError;
use hdf5_reader::filters::{self, FilterRegistry, apply_pipeline_with_limit};
use hdf5_reader::messages::filter_pipeline::FilterDescription;

use super::file::{call, damaged};
use crate::error::Result;

const LZF: u16 = 32000;

pub(super) struct FilterChain {
    filters: Vec<FilterDescription>,
    registry: FilterRegistry,
    element: usize,
    chunk_bytes: usize,
}

impl FilterChain {
    /// Fails with what the array holds, if one of the `filters` cannot be undone.
    pub(super) fn new(
        filters: Vec<FilterDescription>,
        element: usize,
        chunk_bytes: usize,
    ) -> Result<Self, String> {
        use filters::{
            FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SCALEOFFSET, FILTER_SHUFFLE, FILTER_SZIP,
        };
        let known = [
            FILTER_DEFLATE,
            FILTER_FLETCHER32,
            FILTER_SCALEOFFSET,
            FILTER_SHUFFLE,
            FILTER_SZIP,
            LZF,
        ];
        if let Some(filter) = filters.iter().find(|it| !known.contains(&it.id)) {
            let name = String::from_iter(
                filter
                    .name
                    .iter()
                    .flat_map(|it| it.chars().take_while(char::is_ascii_alphanumeric)),
            );
            return Err(format!(
                "chunks in filter {} ({name}), which `h5repack -f GZIP=4` replaces",
                filter.id
            ));
        }
        let mut registry = FilterRegistry::new();
        // What an earlier filter adds to a chunk is far less than this.
        let limit = chunk_bytes.saturating_add(1024);
        let invalid = || LibraryError::DecompressionError("LZF data is invalid".to_owned());
        registry.register(
            LZF,
            Box::new(move |_, packed, _| unpack_lzf(packed, limit).ok_or_else(invalid)),
        );
        registry.register(
            FILTER_SHUFFLE,
            Box::new(|filter, planes, element| {
                Ok(match filter.client_data.first().map_or(element, |&size| size as usize) {
                    2 => unshuffle::<2>(planes),
                    4 => unshuffle::<4>(planes),
                    8 => unshuffle::<8>(planes),
                    size => filters::shuffle::unshuffle(planes, size),
                })
            }),
        );
        Ok(Self { filters, registry, element, chunk_bytes })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.filters.is_empty()
    }

    /// Each bit of `skipped` stands for a filter that the writer left out of this chunk.
    pub(super) fn undo(&self, stored: Vec<u8>, skipped: u32) -> Result<Vec<u8>> {
        let limit = Some(self.chunk_bytes + 1);
        let bytes = if self.is_empty() {
            stored
        } else {
            call(|| {
                apply_pipeline_with_limit(
                    &stored,
                    &self.filters,
                    skipped,
                    self.element,
                    Some(&self.registry),
                    limit,
                )
            })?
        };
        if bytes.len() != self.chunk_bytes {
            return Err(damaged(format_args!(
                "a chunk has {} bytes, expected {}",
                bytes.len(),
                self.chunk_bytes
            )));
        }
        Ok(bytes)
    }
}

/// `planes` has the first byte of every element, then the second of every element, and so on.
fn unshuffle<const N: usize>(planes: &[u8]) -> Vec<u8> {
    let mut bytes = planes.to_vec();
    let (elements, _) = bytes.as_chunks_mut::<N>();
    let count = elements.len();
    let planes: [&[u8]; N] = std::array::from_fn(|plane| &planes[plane * count..][..count]);
    for (at, element) in elements.iter_mut().enumerate() {
        *element = planes.map(|plane| plane[at]);
    }
    bytes
}

/// Each control byte is followed by literals if it is below 32, and else describes a copy of earlier output.
fn unpack_lzf(mut packed: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut out = Vec::with_capacity(limit.min(packed.len().saturating_mul(88)));
    while let Some(&control) = packed.split_off_first() {
        let control = usize::from(control);
        if control < 32 {
            out.extend_from_slice(packed.split_off(..control + 1)?);
        } else {
            let mut left = (control >> 5) + 2;
            if left == 9 {
                left += usize::from(*packed.split_off_first()?);
            }
            let distance = ((control & 31) << 8 | usize::from(*packed.split_off_first()?)) + 1;
            let start = out.len().checked_sub(distance)?;
            // A copy may reach into its own output.
            while left > 0 {
                let len = left.min(out.len() - start);
                out.extend_from_within(start..start + len);
                left -= len;
            }
        }
        if out.len() > limit {
            return None;
        }
    }
    Some(out)
}
