//! Reads whole arrays, of a dataset or of [`Tensors`].

use ndarray::{Array, Dimension, IxDyn};

use super::options::DEFAULT_BUDGET;
use crate::element::{Element, Samples, Values, convert, into_array, shape_for};
use crate::error::{At, Result, ensure, error};
use crate::field::DType;
use crate::format::{Arrangement, Entry, Place, Strided};
use crate::load;
use crate::tensors::Tensors;
use crate::view::Plan;

/// The only field of `plan` for every sample, and its shape at `rank`.
pub(super) fn read_all(plan: &Plan, dtype: DType, rank: Option<usize>) -> Result<(Values, IxDyn)> {
    let field = &plan.fields()[0];
    let origin = plan.origin(0);
    field.check_numbers(dtype).at(origin)?;
    if !field.is_sequence() {
        shape_for(field, plan.len(), None, rank).at(origin)?;
    }
    // A cast fills in a sparse field's zeros piece by piece, and so escapes the limit on them.
    let read_as = if field.is_sparse() { field.dtype } else { dtype };
    let samples = read_samples(&plan.cast(&field.name, read_as)?)?;
    let shape = shape_for(field, plan.len(), samples.lengths.as_deref(), rank).at(origin)?;
    let mut values = samples.pad(field.width(), plan.padding(0), plan.zero_limit()).at(origin)?;
    if read_as != dtype {
        let sample = |position, len| position / (len / plan.len());
        values =
            convert(&values, dtype).map_err(|it| it.explain(&field.name, sample)).at(origin)?;
    }
    Ok((values, shape))
}

fn read_samples(plan: &Plan) -> Result<Samples> {
    if let Some(values) = load::gather_held(plan) {
        return Ok(values.into());
    }
    let field = &plan.fields()[0];
    let mut all =
        Samples { lengths: field.is_sequence().then(Vec::new), ..Values::new(field.dtype).into() };
    let mut expected = if field.is_sequence() { 0 } else { plan.len() * field.width() };
    let name = field.name.clone();
    let checked = move |mut fields: Vec<Samples>, indices: &[usize]| {
        fields[0].check_present(&name, |at| indices[at], indices.len())?;
        Ok(fields.remove(0))
    };
    let repays_threads = plan.len() >= 1 << 17 || expected >= 4 << 20;
    let mut append = |samples: Samples| {
        if expected > 0 && samples.values.len() == expected {
            all = samples;
            return Ok(());
        }
        // Not before the first read, which is where a compressed file's claim is checked.
        all.values.reserve(std::mem::take(&mut expected))?;
        all.append(&samples)
    };
    let outcome = if repays_threads {
        load::summarize(plan, load::OnBadSample::Fail, checked, append)
    } else {
        load::scan(plan, 0..plan.len(), |fields, indices| append(checked(fields, indices)?))
    };
    outcome.at(plan.origin(0)).map(|()| all)
}

/// A plan whose samples, end to end, are the values of an array. They are as small as its order
/// allows, so that reading it takes little memory whatever its shape.
pub(super) fn in_pieces(mut entry: Entry) -> Result<Plan> {
    let is_row_major =
        matches!(entry.place, Place::Strided(Strided { arrangement: Arrangement::RowMajor, .. }));
    if is_row_major {
        entry.field.shape = vec![entry.field.width()];
    }
    Plan::from_entries(&[entry], DEFAULT_BUDGET).map(Plan::shared)
}

impl Tensors {
    /// Reads one array and no other, in any type and rank that [`Batch::take`](crate::Batch::take)
    /// allows. A scalar is of rank 0, or one sample of one value.
    pub fn array<T: Element, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        let (values, shape) = self.values(name, T::DTYPE, D::NDIM)?;
        into_array(values, &shape)
    }

    /// Reads a one-dimensional array of `u8` as UTF-8.
    pub fn text(&self, name: &str) -> Result<String> {
        let read = || {
            let field = self.entry(name)?.field;
            let is_text =
                field.dtype == DType::U8 && field.shape.len() == 1 && !field.is_sequence();
            ensure!(is_text, Mismatch, "found {field}, expected text, which is u8 of rank 1");
            let (Values::U8(bytes), _) = self.values(name, DType::U8, None)? else {
                unreachable!("asked for u8")
            };
            String::from_utf8(bytes)
                .map_err(|cause| error!(Conversion, "field {name:?} is no UTF-8 text: {cause}"))
        };
        read().at(self.path())
    }

    /// Reads every array and checks every checksum, in bounded memory, stopping at the first
    /// fault. `progress` gets the number of arrays done so far.
    pub fn verify(&self, mut progress: impl FnMut(usize)) -> Result<()> {
        self.check()?;
        // Where a format interleaves its arrays, one pass serves for all.
        let interleaves = self.format().is_some_and(|format| !format.holds_arrays());
        let entries = Vec::from_iter(self.entries());
        let mut done = 0;
        for together in entries.chunk_by(|_, _| interleaves) {
            let plan = match together {
                [entry] => in_pieces(entry.clone())?,
                all => Plan::from_entries(all, DEFAULT_BUDGET)?.shared().checked()?,
            };
            load::scan(&plan, 0..plan.len(), |_, _| Ok(()))?;
            done += together.len();
            progress(done);
        }
        self.verify_parts()
    }

    fn values(&self, name: &str, dtype: DType, rank: Option<usize>) -> Result<(Values, IxDyn)> {
        let entry = self.entry(name)?;
        let Some((len, field)) = entry.field.of_samples() else {
            let shape = match rank {
                None | Some(0) => IxDyn(&[]),
                _ => shape_for(&entry.field, 1, None, rank).at(self.path())?,
            };
            return Ok((read_all(&in_pieces(entry)?, dtype, None)?.0, shape));
        };
        if field.width() == 0 && !field.is_sequence() {
            // Any number of rows can hold nothing.
            return Ok((Values::new(dtype), shape_for(&field, len, None, rank).at(self.path())?));
        }
        read_all(&Plan::from_entries(&[entry], DEFAULT_BUDGET)?.shared(), dtype, rank)
    }
}
