//! Sorts the samples by the values of some fields.

use std::iter::zip;

use crate::element::{Dictionary, Term, Values, reserve, zeros};
use crate::error::{At, Result, error};
use crate::field::DType;
use crate::load::scan_field;
use crate::view::Plan;

/// The bits of a key that one pass of the sort deals the samples by.
const DIGIT: u32 = 11;

/// For each sample, a number that sorts as its value does.
struct SortKeys {
    keys: Vec<u64>,
    /// The samples that have no value, or a NaN. Their keys are equal.
    missing: Vec<usize>,
}

/// The sort is stable. Missing values and NaNs come last.
pub(crate) fn sort_by(plan: &Plan, names: &[impl AsRef<str>]) -> Result<Plan> {
    let mut order = all_samples(plan)?;
    for field in plan.positions(names)?.into_iter().rev() {
        let SortKeys { mut keys, missing } = sort_keys(plan, field)?;
        sort_by_keys(&mut order, &keys)?;
        if !missing.is_empty() {
            keys.fill(0);
            missing.into_iter().for_each(|sample| keys[sample] = 1);
            sort_by_keys(&mut order, &keys)?;
        }
    }
    plan.subset(order)
}

fn all_samples(plan: &Plan) -> Result<Vec<usize>> {
    let mut samples = Vec::new();
    reserve(&mut samples, plan.len())?;
    samples.extend(0..plan.len());
    Ok(samples)
}

/// Sorts indices of `keys` by those keys, and leaves equal ones in their order.
///
/// It is a radix sort on the bits in which the keys differ. As many of those as fit travel in one
/// word with their index.
pub(crate) fn sort_by_keys(order: &mut Vec<usize>, keys: &[u64]) -> Result<()> {
    let varying = keys.iter().fold(0, |bits, key| bits | key ^ keys[0]);
    let index_bits = usize::BITS - keys.len().leading_zeros();
    let room = usize::BITS - index_bits;
    let (lowest, end) = (varying.trailing_zeros(), u64::BITS - varying.leading_zeros());
    let mut spare = zeros(order.len())?;
    for first in (lowest..end).step_by(room as usize) {
        order
            .iter_mut()
            .for_each(|index| *index |= ((keys[*index] >> first) as usize) << index_bits);
        for shift in (index_bits..index_bits + room.min(end - first)).step_by(DIGIT as usize) {
            deal_by_digit(order, shift, &mut spare);
            std::mem::swap(order, &mut spare);
        }
        order.iter_mut().for_each(|word| *word &= (1 << index_bits) - 1);
    }
    Ok(())
}

fn deal_by_digit(words: &[usize], shift: u32, out: &mut [usize]) {
    let digit = |word: usize| (word >> shift) % (1 << DIGIT);
    let mut next = [0; 1 << DIGIT];
    words.iter().for_each(|&word| next[digit(word)] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &word in words {
        out[next[digit(word)]] = word;
        next[digit(word)] += 1;
    }
}

/// The samples of each class of a field, in the order of the classes. This reads the field once.
pub(crate) fn class_members(plan: &Plan, name: &str) -> Result<Vec<Vec<usize>>> {
    let at = plan.class_field(name)?;
    // Numbers that are not whole are no classes.
    let is_float = plan.fields()[at].dtype.is_float();
    let whole = if is_float { plan.cast(name, DType::I64)? } else { plan.clone() };
    let SortKeys { keys, missing } = sort_keys(&whole, at)?;
    if let Some(sample) = missing.first() {
        return Err(error!(Missing, "field {name:?}, sample {sample}: a value is missing")
            .hint("give it one with `fill`, or leave such samples out with `drop_missing`")
            .at(plan.origin(at)));
    }
    if keys.is_empty() {
        return Err(error!(Missing, "field {name:?} has no values, so no classes"))
            .at(plan.origin(at));
    }
    let mut order = all_samples(plan)?;
    sort_by_keys(&mut order, &keys)?;
    Ok(order.chunk_by(|&one, &next| keys[one] == keys[next]).map(<[_]>::to_vec).collect())
}

fn sort_keys(plan: &Plan, at: usize) -> Result<SortKeys> {
    let field = &plan.fields()[at];
    if field.is_text() {
        return text_ranks(plan, at);
    }
    if field.is_sequence() || field.width() != 1 {
        return Err(error!(
            Mismatch,
            "found {field}, expected a text or one number for each sample"
        ))
        .at(plan.origin(at));
    }
    let dtype = match field.dtype {
        DType::U64 => DType::U64,
        dtype if dtype.is_float() => DType::F64,
        _ => DType::I64,
    };
    let (mut keys, mut missing) = (Vec::new(), Vec::new());
    reserve(&mut keys, plan.len())?;
    scan_field(&plan.cast(field.name(), dtype)?, at, |samples, indices| {
        match &samples.values {
            Values::U64(values) => keys.extend(values),
            Values::I64(values) => keys.extend(values.iter().map(|&it| it as u64 ^ SIGN)),
            Values::F64(values) => {
                keys.extend(values.iter().copied().map(float_key));
                missing.extend(zip(indices, values).filter(|it| it.1.is_nan()).map(|it| *it.0));
            }
            _ => unreachable!("cast to one of these"),
        }
        missing.extend(zip(indices, samples.missing_values()).filter(|it| *it.1).map(|it| *it.0));
        Ok(())
    })?;
    missing.iter().for_each(|&sample| keys[sample] = keys[missing[0]]);
    Ok(SortKeys { keys, missing })
}

/// Each text's place among the distinct ones, in the order of their bytes.
fn text_ranks(plan: &Plan, field: usize) -> Result<SortKeys> {
    let mut known = Dictionary::default();
    let (mut keys, mut missing) = (Vec::new(), Vec::new());
    reserve(&mut keys, plan.len())?;
    scan_field(plan, field, |samples, indices| {
        for (text, &index) in samples.keys(indices.len()).zip(indices) {
            missing.extend(text.is_none().then_some(index));
            keys.push(known.add(text.unwrap_or(Term::of(&[]))) as u64);
        }
        Ok(())
    })?;
    let mut sorted = Vec::from_iter(known.into_terms().into_iter().zip(0..));
    sorted.sort_unstable();
    let mut ranks = vec![0; sorted.len()];
    sorted.iter().zip(0..).for_each(|(&(_, number), rank): (&(_, usize), _)| ranks[number] = rank);
    keys.iter_mut().for_each(|key| *key = ranks[*key as usize]);
    Ok(SortKeys { keys, missing })
}

const SIGN: u64 = 1 << 63;

/// The low bits that a narrower float lacks stay 0, so the sort passes over them.
fn float_key(value: f64) -> u64 {
    let magnitude = value.abs().to_bits();
    if value < 0.0 { SIGN - magnitude } else { SIGN + magnitude }
}
