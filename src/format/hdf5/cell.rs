//! What one element of an array holds, as fields can have it.

use hdf5_reader::{ByteOrder, Datatype, EnumMember, StringPadding, StringSize, VarLenKind};

use crate::element::Encoding;
use crate::field::{DType, Field};

/// A whole element, or one member of a compound one.
#[derive(Clone)]
pub(super) struct CellPart {
    /// What the member adds to the array's name: nothing, or such as `.x`.
    pub(super) suffix: String,
    /// Where it lies in the element.
    pub(super) offset: usize,
    /// The axes that an array type adds.
    pub(super) axes: Vec<u64>,
    pub(super) content: CellContent,
}

#[derive(Clone)]
pub(super) enum CellContent {
    /// With the names of an enumeration that counts from 0.
    Number(Encoding, Option<Vec<String>>),
    PaddedText {
        len: usize,
        padding: StringPadding,
    },
    /// These two are references to the file's heap.
    Text,
    Sequence(Encoding),
}

/// Each part of an element, or its suffix and what it holds that cannot be read.
pub(super) fn parts(datatype: &Datatype) -> Vec<Result<CellPart, (String, &'static str)>> {
    let Datatype::Compound { fields, .. } = datatype else {
        return vec![part(datatype).map_err(|what| (String::new(), what))];
    };
    let of_member = |member: &hdf5_reader::CompoundField| {
        let named = |suffix: &str| format!(".{}{suffix}", member.name);
        let placed = |it: CellPart| CellPart {
            suffix: named(&it.suffix),
            offset: it.offset + member.byte_offset as usize,
            ..it
        };
        Vec::from_iter(
            parts(&member.datatype)
                .into_iter()
                .map(|it| it.map(placed).map_err(|(suffix, what)| (named(&suffix), what))),
        )
    };
    fields.iter().flat_map(of_member).collect()
}

fn part(datatype: &Datatype) -> Result<CellPart, &'static str> {
    let content = match datatype {
        Datatype::Array { base, dims } => {
            let item = part(base)?;
            return Ok(CellPart { axes: [&dims[..], &item.axes].concat(), ..item });
        }
        Datatype::Enum { base, members } => enumeration(number(base)?, members),
        Datatype::String { size: StringSize::Fixed(len), padding, .. } => {
            CellContent::PaddedText { len: *len as usize, padding: *padding }
        }
        Datatype::VarLen { kind: VarLenKind::String, .. } => CellContent::Text,
        Datatype::VarLen { kind: VarLenKind::Sequence, base, .. } => {
            CellContent::Sequence(number(base).map_err(|_| "lists of other things than numbers")?)
        }
        _ => CellContent::Number(number(datatype)?, None),
    };
    Ok(CellPart { suffix: String::new(), offset: 0, axes: Vec::new(), content })
}

pub(super) fn number(datatype: &Datatype) -> Result<Encoding, &'static str> {
    let (letter, size, order) = match *datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if signed { 'i' } else { 'u' }, size, byte_order)
        }
        Datatype::Bitfield { size, byte_order } => ('u', size, byte_order),
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Reference { .. } => return Err("references to other objects"),
        Datatype::Compound { .. } => return Err("arrays of records in each element"),
        _ => return Err("opaque values"),
    };
    let dtype: DType = format!("{letter}{}", 8 * u32::from(size))
        .parse()
        .map_err(|_| "numbers of a size that Rust lacks")?;
    Ok(Encoding::new(dtype, order == ByteOrder::BigEndian))
}

fn enumeration(encoding: Encoding, members: &[EnumMember]) -> CellContent {
    let value = |member: &EnumMember| {
        let add = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
        if encoding.big_endian {
            member.value.iter().fold(0, add)
        } else {
            member.value.iter().rfold(0, add)
        }
    };
    let mut members = Vec::from_iter(members.iter().map(|it| (value(it), it.name.clone())));
    members.sort();
    let (values, names): (Vec<u64>, Vec<String>) = members.into_iter().unzip();
    let counts_from_zero =
        !encoding.dtype().is_float() && values.into_iter().eq(0..names.len() as u64);
    // That is how h5py stores booleans.
    if counts_from_zero && encoding.size() == 1 && names == ["FALSE", "TRUE"] {
        return CellContent::Number(Encoding::little(DType::Bool), None);
    }
    CellContent::Number(encoding, counts_from_zero.then_some(names))
}

/// Whether the `message` that declares a type gives each number in it the bits that Rust's type of
/// its size has. The library goes by the size alone, and would take a bfloat16 for an `f16`.
pub(super) fn has_usual_bits(datatype: &Datatype, message: &[u8]) -> bool {
    after_usual_numbers(datatype, message).is_some()
}

/// Finds the usual declaration of each number in turn, and gives the rest of the `message`.
fn after_usual_numbers<'a>(datatype: &Datatype, message: &'a [u8]) -> Option<&'a [u8]> {
    // Of a float: the place and the bits of the exponent, those of the mantissa, and the bias.
    let (class, size, layout): (u8, u8, &[u8]) = match *datatype {
        Datatype::FixedPoint { size, .. } => (0, size, &[]),
        Datatype::FloatingPoint { size: 2, .. } => (1, 2, &[10, 5, 0, 10, 15, 0]),
        Datatype::FloatingPoint { size: 4, .. } => (1, 4, &[23, 8, 0, 23, 127, 0]),
        Datatype::FloatingPoint { size: 8, .. } => (1, 8, &[52, 11, 0, 52, 255, 3]),
        Datatype::Array { ref base, .. }
        | Datatype::Enum { ref base, .. }
        | Datatype::VarLen { kind: VarLenKind::Sequence, ref base, .. } => {
            return after_usual_numbers(base, message);
        }
        Datatype::Compound { ref fields, .. } => {
            return fields
                .iter()
                .try_fold(message, |rest, it| after_usual_numbers(&it.datatype, rest));
        }
        _ => return Some(message),
    };
    let usual = [&[size, 0, 0, 0, 0, 0, size.wrapping_mul(8), 0], layout].concat();
    let is_vax = |flags: u8| class == 1 && flags & 0x40 != 0;
    let declares = |it: &[u8]| it[0] & 0xf == class && !is_vax(it[1]) && it[4..] == usual;
    let len = 4 + usual.len();
    Some(&message[message.windows(len).position(declares)? + len..])
}

impl CellPart {
    /// The field of this part of the array `name`, whose samples have this `shape`. Only numbers may have several in a sample.
    pub(super) fn field(&self, name: &str, shape: &[u64]) -> Result<Field, &'static str> {
        let name = format!("{name}{}", self.suffix);
        let shape = Vec::from_iter(
            shape.iter().chain(&self.axes).map(|&it| usize::try_from(it).unwrap_or(usize::MAX)),
        );
        match &self.content {
            CellContent::Number(encoding, classes) => Ok(classes
                .iter()
                .cloned()
                .fold(Field::new(name, encoding.dtype(), shape), Field::with_classes)),
            _ if shape.iter().any(|&axis| axis != 1) => {
                Err("several texts or lists for each sample")
            }
            CellContent::Sequence(encoding) => Ok(Field::sequence(name, encoding.dtype(), [])),
            _ => Ok(Field::text(name)),
        }
    }

    /// Its bytes in an element, where a reference to the heap takes `reference` bytes.
    pub(super) fn size(&self, reference: usize) -> usize {
        let item = match self.content {
            CellContent::Number(encoding, _) => encoding.size(),
            CellContent::PaddedText { len, .. } => len,
            CellContent::Text | CellContent::Sequence(_) => reference,
        };
        self.axes.iter().fold(item, |size, &axis| size.saturating_mul(axis as usize))
    }
}
