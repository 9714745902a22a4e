//! Summaries of every field at once.

use super::{Dataset, Moments, Statistics, add_values, count_absent};
use crate::element::{Samples, convert};
use crate::error::Result;
use crate::field::DType;
use crate::load;

impl Dataset {
    /// The [`statistics`](Self::statistics) of each of the [`fields`](Self::fields), in one pass.
    /// Those of texts and bytes are of their lengths.
    #[doc(hidden)]
    pub fn all_statistics(&self) -> Result<Vec<Statistics>> {
        let mut all = vec![Moments::default(); self.fields().len()];
        let described = self.fields().to_vec();
        let of_some = move |fields: Vec<Samples>, _: &[usize]| {
            let mut some = vec![Moments::default(); fields.len()];
            for ((moments, field), mut samples) in some.iter_mut().zip(&described).zip(fields) {
                if field.is_text() || field.is_bytes() {
                    add_lengths(moments, &samples);
                } else {
                    samples.values = convert(&samples.values, DType::F64)
                        .unwrap_or_else(|_| unreachable!("every type rounds to f64"));
                    add_values(moments, samples, field.width());
                }
            }
            Ok(some)
        };
        load::summarize(&self.plan, load::OnBadSample::Fail, of_some, |some| {
            all.iter_mut().zip(some).for_each(|(all, some)| all.merge(some));
            Ok(())
        })?;
        Ok(all.into_iter().map(Moments::finish).collect())
    }
}

fn add_lengths(moments: &mut Moments, samples: &Samples) {
    let lengths = samples.lengths.iter().flatten().enumerate();
    let present = lengths.filter(|&(at, _)| !samples.is_absent(at)).map(|(_, &len)| len as f64);
    moments.merge(Moments::of(present).with_missing(0, count_absent(samples)));
}
