//! Sorts the samples by the values of some fields.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::element::{Values, reserve};
use crate::error::{At, Result, error};
use crate::field::DType;
use crate::load::scan_field;
use crate::view::Plan;

/// The sort is stable. Missing values and NaNs come last.
pub(crate) fn sort_by(plan: &Plan, names: &[impl AsRef<str>]) -> Result<Plan> {
    let mut order = Vec::new();
    reserve(&mut order, plan.len())?;
    order.extend(0..plan.len());
    for field in plan.positions(names)?.into_iter().rev() {
        let keys = sort_keys(plan, field)?;
        // The key and then the place in one number, which sorts several times as fast as a pair.
        let mut keyed = Vec::new();
        reserve(&mut keyed, order.len())?;
        keyed.extend(
            order
                .iter()
                .zip(0_u128..)
                .map(|(&index, place)| keys[index].map_or(1 << 64, u128::from) << 63 | place),
        );
        keyed.sort_unstable();
        order = keyed.into_iter().map(|it| order[(it as u64 & !SIGN) as usize]).collect();
    }
    plan.subset(order)
}

/// The samples of each class of a field, in the order of the classes. This reads the field once.
pub(crate) fn class_members(plan: &Plan, name: &str) -> Result<Vec<Vec<usize>>> {
    let at = plan.class_field(name)?;
    // Numbers that are not whole are no classes.
    let is_float = plan.fields()[at].dtype.is_float();
    let whole = if is_float { plan.cast(name, DType::I64)? } else { plan.clone() };
    let mut members = BTreeMap::<u64, Vec<usize>>::new();
    for (sample, key) in sort_keys(&whole, at)?.into_iter().enumerate() {
        let missing = || {
            error!(Missing, "field {name:?}, sample {sample}: a value is missing")
                .hint("give it one with `fill`, or leave such samples out with `drop_missing`")
                .at(plan.origin(at))
        };
        members.entry(key.ok_or_else(missing)?).or_default().push(sample);
    }
    if members.is_empty() {
        return Err(error!(Missing, "field {name:?} has no values, so no classes"))
            .at(plan.origin(at));
    }
    Ok(members.into_values().collect())
}

/// A number for each sample that sorts as its value does.
fn sort_keys(plan: &Plan, at: usize) -> Result<Vec<Option<u64>>> {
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
    let mut keys = Vec::new();
    reserve(&mut keys, plan.len())?;
    crate::load::scan_field(&plan.cast(field.name(), dtype)?, at, |samples, _| {
        let first = keys.len();
        match &samples.values {
            Values::U64(values) => keys.extend(values.iter().copied().map(Some)),
            Values::I64(values) => keys.extend(values.iter().map(|&it| Some(it as u64 ^ SIGN))),
            Values::F64(values) => keys.extend(values.iter().copied().map(float_key)),
            _ => unreachable!("cast to one of these"),
        }
        let marked = keys[first..].iter_mut().zip(samples.missing_values());
        marked.filter(|(_, is_missing)| **is_missing).for_each(|(key, _)| *key = None);
        Ok(())
    })?;
    Ok(keys)
}

/// Each text's place among the distinct ones, in the order of their bytes.
fn text_ranks(plan: &Plan, field: usize) -> Result<Vec<Option<u64>>> {
    let mut numbers = HashMap::<Vec<u8>, u64>::default();
    let mut keys = Vec::new();
    reserve(&mut keys, plan.len())?;
    scan_field(plan, field, |samples, _| {
        for (sample, text) in samples.byte_runs().enumerate() {
            let next = numbers.len() as u64;
            let known = numbers.get(text).copied();
            let number = known.unwrap_or_else(|| *numbers.entry(text.to_vec()).or_insert(next));
            keys.push((!samples.is_absent(sample)).then_some(number));
        }
        Ok(())
    })?;
    let mut sorted = Vec::from_iter(numbers);
    sorted.sort_unstable();
    let mut ranks = vec![0; sorted.len()];
    sorted.iter().zip(0..).for_each(|((_, number), rank)| ranks[*number as usize] = rank);
    keys.iter_mut().flatten().for_each(|key| *key = ranks[*key as usize]);
    Ok(keys)
}

const SIGN: u64 = 1 << 63;

fn float_key(value: f64) -> Option<u64> {
    // Adding zero makes -0.0 equal to 0.0.
    let bits = (value + 0.0).to_bits();
    (!value.is_nan()).then_some(if bits & SIGN == 0 { bits ^ SIGN } else { !bits })
}
