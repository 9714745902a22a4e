//! Writes flat arrays that grow side by side into one file, whose headers come last.
//!
//! Where every length is known, each array is written straight to its place. Otherwise only the
//! largest is, and the others wait in a spool to be copied behind it. Whatever turns out to be in
//! the wrong place is put right by one more copy.

use std::mem::take;

use flate2::Crc;

use super::WriteOptions;
use super::spool::{Spool, copy};
use crate::element::{Encoding, Values};
use crate::error::Result;
use crate::field::Field;
use crate::format::Format;
use crate::format::descriptor::WriteMethod;
use crate::format::sink::{ArrayFile, FileLayout};
use crate::storage::Staged;

/// The most bytes that wait in memory. A file no larger is laid out as if its lengths were known.
const HELD: usize = 4 << 20;

/// A piece of this size is worth a write of its own.
const LARGE: usize = 64 << 10;

pub(super) struct Arrays {
    pub(super) format: Format,
    pub(super) options: WriteOptions,
    file: Staged,
    /// The arrays, with the shapes that they have so far.
    fields: Vec<Field>,
    streams: Vec<ArrayStream>,
    sums: Vec<Crc>,
    spool: Option<Spool>,
    lead: Option<usize>,
    /// Whether it is decided which arrays have a home.
    settled: bool,
    held: usize,
}

#[derive(Default)]
struct ArrayStream {
    /// Where it starts in the file, unless it goes to the spool.
    home: Option<u64>,
    written: u64,
    waiting: Vec<u8>,
}

impl Arrays {
    pub(super) fn new(format: Format, options: &WriteOptions, file: Staged) -> Self {
        let fields = Default::default();
        let streams = Default::default();
        let sums = Default::default();
        let spool = Default::default();
        let lead = Default::default();
        let settled = Default::default();
        let held = Default::default();
        Self {
            format,
            options: options.clone(),
            file,
            fields,
            streams,
            sums,
            spool,
            lead,
            settled,
            held,
        }
    }

    fn file_layout(&self, arrays: &[Field], lead: Option<usize>) -> Result<FileLayout> {
        let WriteMethod::Arrays(lay_out) = self.format.descriptor().write else {
            unreachable!("only a format of arrays is written so")
        };
        lay_out(&ArrayFile { arrays, lead, sums: &self.sums, options: &self.options })
    }

    /// Adds an array, and gives its number.
    pub(super) fn add(&mut self, array: Field) -> usize {
        self.fields.push(array);
        self.streams.push(ArrayStream::default());
        self.sums.push(Crc::new());
        self.fields.len() - 1
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Checks that the format can hold the arrays, and places them if their shapes are `final`.
    pub(super) fn start(&mut self, is_final: bool) -> Result<()> {
        let file_layout = self.file_layout(&self.fields, None)?;
        if is_final {
            self.streams.iter_mut().zip(file_layout.starts).for_each(|(it, at)| it.home = Some(at));
            self.settled = true;
        }
        Ok(())
    }

    /// Adds `values` to an array, whose first axis grows by `rows`.
    pub(super) fn append(&mut self, number: usize, rows: usize, values: &Values) -> Result<()> {
        if rows > 0 {
            self.fields[number].shape[0] += rows;
            if !self.format.has_named_arrays() {
                // These count in 32 bits, which is better known before the end.
                self.file_layout(&self.fields, None)?;
            }
        }
        let encoding = Encoding::new(values.dtype(), self.format == Format::Idx);
        let mut bytes = values.bytes();
        let mut swapped = Vec::new();
        if encoding.is_swapped() {
            encoding.encode(values, &mut swapped).expect("a whole type");
            bytes = &swapped;
        }
        if self.format == Format::Npz {
            self.sums[number].update(bytes);
        }
        if self.settled && bytes.len() >= LARGE {
            self.flush(number)?;
            return self.emit(number, bytes);
        }
        self.streams[number].waiting.extend_from_slice(bytes);
        self.held += bytes.len();
        if self.held > HELD {
            self.settle()?;
            (0..self.streams.len()).try_for_each(|number| self.flush(number))?;
        }
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        if self.settled {
            return Ok(());
        }
        let lead = (0..self.streams.len()).max_by_key(|&at| self.streams[at].waiting.len());
        let lead = lead.expect("an array has been written to");
        let mut fields = self.fields.clone();
        fields[lead].shape.iter_mut().take(1).for_each(|rows| *rows = 0);
        let file_layout = self.file_layout(&fields, Some(lead))?;
        self.streams[lead].home = Some(file_layout.starts[lead]);
        (self.lead, self.settled) = (Some(lead), true);
        Ok(())
    }

    fn flush(&mut self, number: usize) -> Result<()> {
        let waiting = take(&mut self.streams[number].waiting);
        self.held -= waiting.len();
        if waiting.is_empty() { Ok(()) } else { self.emit(number, &waiting) }
    }

    fn emit(&mut self, number: usize, bytes: &[u8]) -> Result<()> {
        let stream = &mut self.streams[number];
        match (stream.home, &mut self.spool) {
            (Some(home), _) => self.file.write_at(home + stream.written, bytes)?,
            (None, Some(spool)) => spool.append(number, bytes)?,
            (None, spool) => spool
                .insert(Spool::new(Staged::spare(self.file.target())?))
                .append(number, bytes)?,
        }
        stream.written += bytes.len() as u64;
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Staged> {
        let file_layout = self.file_layout(&self.fields, self.lead)?;
        let streams = || self.streams.iter().zip(file_layout.starts.iter().copied());
        let strays = streams().any(|(stream, start)| stream.home.is_some_and(|home| home != start));
        let fresh = strays.then(|| Staged::new(self.file.target())).transpose()?;
        let file = fresh.as_ref().unwrap_or(&self.file);
        for (number, (stream, start)) in streams().enumerate() {
            match (stream.home, &self.spool) {
                (Some(home), _) if strays => {
                    copy(&self.file, home..home + stream.written, file, start)?
                }
                (None, Some(spool)) => spool.copy_to(number, file, start)?,
                _ => {}
            }
            file.write_at(start + stream.written, &stream.waiting)?;
        }
        file.write_at(0, &file_layout.header)?;
        file_layout.records.iter().try_for_each(|(offset, bytes)| file.write_at(*offset, bytes))?;
        Ok(fresh.unwrap_or(self.file))
    }
}
