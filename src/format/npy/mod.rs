//! NumPy's `.npy`: a magic, a version, a Python dict that describes one array, and the array.

mod literal;

use std::sync::Arc;

use byteorder::{ByteOrder, LittleEndian};

use super::{Arrangement, Blueprint, Entry, Format, Header, UNNAMED, check_fits, read_header};
use crate::element::Encoding;
use crate::error::{Result, ensure, error};
use crate::field::{DType, Field};
use crate::storage::Storage;
use literal::Literal;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// Far above what any plain array needs, and NumPy's own limit of 10,000.
const MAX_DICT: u64 = 1 << 20;

const TYPES: [(&str, DType); 12] = [
    ("b1", DType::Bool),
    ("u1", DType::U8),
    ("i1", DType::I8),
    ("u2", DType::U16),
    ("i2", DType::I16),
    ("u4", DType::U32),
    ("i4", DType::I32),
    ("u8", DType::U64),
    ("i8", DType::I64),
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
];

pub(super) fn read(storage: &Arc<dyn Storage>) -> Result<Header> {
    let mut header = Header::new(Format::Npy, Vec::new());
    read_into(&mut header, storage, UNNAMED)?;
    Ok(header)
}

/// Adds the array to `header` under `name`, as an entry or as one that is skipped.
pub(super) fn read_into(header: &mut Header, storage: &Arc<dyn Storage>, name: &str) -> Result<()> {
    let version = read_header(&**storage, 0, 8)?;
    ensure!(version.starts_with(MAGIC), Corrupt, "expected the npy magic, found {version:02x?}");
    let size = match version[6..] {
        [1, 0] => 2,
        [2 | 3, 0] => 4,
        _ => {
            return Err(error!(
                Unsupported,
                "found npy version {}.{}, expected 1.0 to 3.0", version[6], version[7]
            ));
        }
    };
    let dict_len = LittleEndian::read_uint(&read_header(&**storage, 8, size)?, size as usize);
    ensure!(
        dict_len <= MAX_DICT,
        Unsupported,
        "a header of {dict_len} bytes is past the limit of {MAX_DICT}"
    );
    let text = read_header(&**storage, 8 + size, dict_len)?;
    let (descr, fortran, shape) = Literal::parse(&text).and_then(describe).ok_or_else(|| {
        let found = String::from_utf8_lossy(text[..text.len().min(200)].trim_ascii());
        error!(
            Corrupt,
            "expected a header with just descr, fortran_order and shape, found {found:?}"
        )
    })?;
    let Some(encoding) = encoding(&descr) else {
        let pickled = descr.trim_start_matches('|').starts_with('O');
        let what = match pickled {
            true => "Python objects (a pickle, which is never evaluated)".to_owned(),
            false => descr.chars().take(64).collect(),
        };
        header.skipped.push((name.to_owned(), what));
        return Ok(());
    };
    let start = 8 + size + dict_len;
    let (entry, end) = Entry::row_major(storage, name, encoding, &shape, start)?;
    check_fits(&entry.field, start, end, storage.len_given(end)?)?;
    // With at most one long axis, or no elements, both orders are the same bytes.
    let transposed = fortran && start < end && shape.iter().filter(|&&axis| axis > 1).count() > 1;
    header.entries.push(if transposed { entry.arranged(Arrangement::Fortran) } else { entry });
    Ok(())
}

fn describe(dict: Literal) -> Option<(String, bool, Vec<u64>)> {
    let Literal::Dict(mut items) = dict else { return None };
    let descr = match items.remove("descr")? {
        Literal::Text(descr) => descr,
        Literal::List | Literal::Tuple(_) => "records".to_owned(),
        _ => return None,
    };
    let Literal::Bool(fortran) = items.remove("fortran_order")? else { return None };
    let Literal::Tuple(axes) = items.remove("shape")? else { return None };
    let number = |axis| if let Literal::Number(axis) = axis { Some(axis) } else { None };
    let shape = axes.into_iter().map(number).collect::<Option<_>>()?;
    items.is_empty().then_some((descr, fortran, shape))
}

fn encoding(descr: &str) -> Option<Encoding> {
    let big_endian =
        descr.starts_with('>') || cfg!(target_endian = "big") && !descr.starts_with('<');
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let dtype = match TYPES.iter().find(|it| it.0 == code) {
        Some(&(_, dtype)) => dtype,
        None if code == "?" || code == "bool" => DType::Bool,
        // A name such as `float32` counts bits, as Rust does; a code such as `f16` counts bytes.
        None => {
            [("uint", "u"), ("int", "i"), ("float", "f")].iter().find_map(|(long, short)| {
                format!("{short}{}", code.strip_prefix(long)?).parse().ok()
            })?
        }
    };
    Some(Encoding::new(dtype, big_endian))
}

/// Spells and pads the header as NumPy does.
pub(crate) fn blueprint(array: &Field) -> Result<Blueprint> {
    let code = Format::Npy.code_of(array, &TYPES)?;
    let order = if array.dtype.size() == 1 { '|' } else { '<' };
    let axes: Vec<String> = array.shape.iter().map(usize::to_string).collect();
    let shape = axes.join(", ") + if axes.len() == 1 { "," } else { "" };
    let mut dict =
        format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Room for the first axis to grow in place.
    dict += &" ".repeat(axes.first().map_or(0, |first| 21 - first.len()));
    dict += &" ".repeat(64 - (10 + dict.len() + 1) % 64);
    dict.push('\n');
    let header = [MAGIC, &[1, 0], &(dict.len() as u16).to_le_bytes(), dict.as_bytes()].concat();
    Ok(Blueprint { arrays: vec![(header.len() as u64, Encoding::little(array.dtype))], header })
}
