//! What attributes say of an array, as MATLAB and NetCDF write them.

use std::collections::BTreeMap;

use hdf5_reader::{Attribute, Datatype};

use super::cell;
use super::file::call;
use crate::element::{Encoding, Values, gather};

/// Longer attributes are data, and not remarks on it.
const LONGEST: usize = 4096;

/// The attributes that are texts or numbers, as text.
pub(super) struct Attributes(pub(super) BTreeMap<String, String>);

/// What becomes of an array.
pub(super) enum ArrayUse {
    Field,
    /// It labels an axis of the others, and is a field only if that is their first.
    Coordinates,
    /// It is given only to whoever asks by name, since it holds this.
    OnRequest(String),
    Unreadable(&'static str),
    /// It is a part of the file's own bookkeeping.
    Hidden,
}

impl Attributes {
    pub(super) fn new(all: &[Attribute]) -> Self {
        let text = |it: &Attribute| match it.datatype {
            Datatype::FixedPoint { size: 8, signed: true, .. } if it.raw_data.len() == 8 => {
                call(|| it.read_scalar::<i64>()).ok().map(|number| number.to_string())
            }
            Datatype::FixedPoint { size: 8, .. } if it.raw_data.len() == 8 => {
                call(|| it.read_scalar::<u64>()).ok().map(|number| number.to_string())
            }
            Datatype::FixedPoint { .. } | Datatype::FloatingPoint { .. }
                if it.shape.iter().all(|&axis| axis == 1) =>
            {
                call(|| it.read_as_f64()).ok().map(|number| number.to_string())
            }
            _ => call(|| it.read_string()).ok(),
        };
        let short = all
            .iter()
            .filter(|it| it.raw_data.len() <= LONGEST && !it.name.starts_with("_Netcdf4"));
        Self(short.filter_map(|it| Some((it.name.clone(), text(it)?))).collect())
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// What a group stands for, if its arrays are not to be taken as they are.
    pub(super) fn group_stands_for(&self) -> Option<&'static str> {
        self.get("MATLAB_sparse").map(|_| "a sparse matrix of MATLAB's")
    }

    pub(super) fn array_use(&self) -> ArrayUse {
        let scale = self.get("scale_factor").unwrap_or("1");
        let offset = self.get("add_offset").unwrap_or("0");
        if self.get("NAME").is_some_and(|it| it.starts_with("This is a netCDF dimension but not")) {
            ArrayUse::Hidden
        } else if self.get("MATLAB_empty").is_some() {
            ArrayUse::Unreadable("an empty array of MATLAB's")
        } else if self.get("MATLAB_object_decode").is_some() {
            ArrayUse::Unreadable("an object of MATLAB's, such as a table or a string")
        } else if self.get("MATLAB_class") == Some("char") {
            ArrayUse::OnRequest("characters of MATLAB's, as UTF-16".to_owned())
        } else if (scale, offset) != ("1", "0") {
            ArrayUse::OnRequest(format!(
                "packed numbers, each of which stands for itself times {scale} plus {offset}"
            ))
        } else if self.get("CLASS") == Some("DIMENSION_SCALE") {
            ArrayUse::Coordinates
        } else {
            ArrayUse::Field
        }
    }
}

/// The values that NetCDF's attributes declare to be missing, as `encoding` stores them.
/// A NaN needs no mark.
pub(super) fn missing_markers(all: &[Attribute], encoding: Encoding) -> Vec<Vec<u8>> {
    let stored = |attribute: &Attribute| {
        let own = cell::number(&attribute.datatype).ok()?;
        let is_nan = call(|| attribute.read_as_f64()).is_ok_and(f64::is_nan);
        if is_nan || !attribute.raw_data.len().is_multiple_of(own.size()) {
            return None;
        }
        let mut values = Values::new(encoding.dtype());
        gather(own, &[&attribute.raw_data], None, &mut values).ok()?;
        let mut bytes = Vec::new();
        encoding.encode(&values, &mut bytes).ok()?;
        Some(Vec::from_iter(bytes.chunks(encoding.size()).take(8).map(<[u8]>::to_vec)))
    };
    let marking = all.iter().filter(|it| ["_FillValue", "missing_value"].contains(&&*it.name));
    marking.filter_map(stored).flatten().collect()
}
