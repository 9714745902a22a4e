//! Summaries of every field at once.

use std::collections::BTreeMap;

use super::{Dataset, Moments, Statistics, add_values, count_absent};
use crate::element::{Dictionary, Samples, convert};
use crate::error::Result;
use crate::field::DType;
use crate::load;

/// A field with more different texts than this, or with a longer one, holds no classes.
const MOST_TEXTS: usize = 1000;
const LONGEST_CLASS: usize = 200;

/// How often each text occurs in a field, unless it holds no classes.
type TextCounts = Option<BTreeMap<String, u64>>;

impl Dataset {
    /// The [`statistics`](Self::statistics) of each of the [`fields`](Self::fields), in one pass.
    /// Those of texts and bytes are of their lengths. Texts that are few are counted too.
    #[doc(hidden)]
    pub fn all_statistics(&self) -> Result<Vec<(Statistics, TextCounts)>> {
        let mut all = vec![(Moments::default(), Some(BTreeMap::new())); self.fields().len()];
        let described = self.fields().to_vec();
        let of_some = move |fields: Vec<Samples>, indices: &[usize]| {
            let mut some = vec![(Moments::default(), None); fields.len()];
            for (((moments, texts), field), mut samples) in
                some.iter_mut().zip(&described).zip(fields)
            {
                if field.is_text() {
                    *texts = count_texts(&samples, indices.len());
                }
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
            for ((moments, texts), (more, counts)) in all.iter_mut().zip(some) {
                moments.merge(more);
                *texts = texts.take().zip(counts).and_then(|(mut all, some)| {
                    some.into_iter()
                        .for_each(|(text, count)| *all.entry(text).or_default() += count);
                    (all.len() <= MOST_TEXTS).then_some(all)
                });
            }
            Ok(())
        })?;
        Ok(all.into_iter().map(|(moments, texts)| (moments.finish(), texts)).collect())
    }
}

/// How often each text that is not empty occurs among `count` samples, if they could be classes.
fn count_texts(samples: &Samples, count: usize) -> Option<Vec<(String, u64)>> {
    if samples.lengths.iter().flatten().any(|&len| len > LONGEST_CLASS) {
        return None;
    }
    let mut texts = Dictionary::default();
    // One more, for the empty text.
    let mut counts = [0; MOST_TEXTS + 1];
    for text in samples.keys(count).flatten() {
        *counts.get_mut(texts.add(text))? += 1;
    }
    let counted = texts.into_terms().into_iter().zip(counts).filter(|(text, _)| !text.is_empty());
    counted.map(|(text, count)| Some((String::from_utf8(text).ok()?, count))).collect()
}

fn add_lengths(moments: &mut Moments, samples: &Samples) {
    let lengths = samples.lengths.iter().flatten().enumerate();
    let present = lengths.filter(|&(at, _)| !samples.is_absent(at)).map(|(_, &len)| len as f64);
    moments.merge(Moments::of(present).with_missing(0, count_absent(samples)));
}
