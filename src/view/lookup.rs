//! Finds the class of each text or whole number.

use foldhash::HashMap;

use crate::element::{ConvertError, Dictionary, NullMask, Samples, Term, Values, convert};
use crate::error::{Result, error, list};
use crate::field::{DType, Field};

#[derive(Debug, PartialEq)]
pub(crate) struct Lookup {
    places: ClassNumbers,
    /// The classes, for a message.
    expected: String,
}

#[derive(Debug, PartialEq)]
enum ClassNumbers {
    OfTexts(Dictionary),
    /// The class of each number, and the field that has the numbers. A negative class is none.
    OfNumbers(HashMap<i128, i64>, Field),
}

impl Lookup {
    pub(super) fn of_texts(names: &[String]) -> Self {
        let mut places = Dictionary::default();
        names.iter().for_each(|name| _ = places.add(Term::of(name.as_bytes())));
        Self::new(ClassNumbers::OfTexts(places), names)
    }

    pub(super) fn of_numbers(places: HashMap<i128, i64>, field: &Field, names: &[String]) -> Self {
        Self::new(ClassNumbers::OfNumbers(places, field.clone()), names)
    }

    fn new(places: ClassNumbers, names: &[String]) -> Self {
        Self { places, expected: list(names.iter().map(|name| format!("{name:?}"))) }
    }

    /// Fails if no value at all can have a class.
    pub(super) fn checked(self) -> Result<Self> {
        match self.advice() {
            Some(advice) => {
                let expected = &self.expected;
                Err(error!(
                    Mismatch,
                    "found numbers, which are none of the classes {expected}{advice}"
                ))
            }
            None => Ok(self),
        }
    }

    /// What to write instead, where the classes are words and the values plain numbers.
    fn advice(&self) -> Option<String> {
        let ClassNumbers::OfNumbers(places, field) = &self.places else { return None };
        (places.is_empty() && field.classes().is_none()).then(|| {
            format!(
                "; if these are the names of 0, 1 and so on, write `with_classes({:?}, [{}])`",
                field.name, self.expected
            )
        })
    }

    /// What is missing stays so.
    pub(super) fn apply(&self, samples: &mut Samples) -> Result<(), ConvertError> {
        let none_of = |found: &str| {
            format!(
                "{:?} is none of the classes {}{}",
                String::from_iter(found.chars().take(200)),
                self.expected,
                self.advice().unwrap_or_default()
            )
        };
        let count = samples.lengths.as_ref().map_or(samples.values.len(), Vec::len);
        // A missing value is -1 at first.
        let mut classes = vec![-1; count];
        match &self.places {
            ClassNumbers::OfTexts(places) => {
                for (sample, (text, class)) in samples.keys(count).zip(&mut classes).enumerate() {
                    let Some(text) = text else { continue };
                    let Some(place) = places.get(text) else {
                        let text = samples.byte_runs().nth(sample).unwrap_or_default();
                        let why = none_of(&String::from_utf8_lossy(text));
                        let error = error!(Conversion, "the value {why}");
                        return Err(ConvertError::Sample { sample, error });
                    };
                    *class = place as i64;
                }
            }
            ClassNumbers::OfNumbers(places, field) => {
                for (position, number) in whole_numbers(samples)?.enumerate() {
                    let Some(number) = number else { continue };
                    classes[position] = places.get(&number).copied().ok_or_else(|| {
                        let why = none_of(&name_of(number, field));
                        ConvertError::Value { position, len: count, why }
                    })?;
                }
            }
        }
        let missing = classes.iter().map(|&class| class < 0).collect();
        let nulls = NullMask::new(missing, Vec::new());
        if nulls.is_some() {
            classes.iter_mut().for_each(|class| *class = 0.max(*class));
        }
        *samples = Samples { nulls, ..Values::I64(classes).into() };
        Ok(())
    }
}

/// Each value, or `None` where it is missing.
pub(crate) fn whole_numbers(
    samples: &mut Samples,
) -> Result<impl Iterator<Item = Option<i128>>, ConvertError> {
    super::fill::blank(samples)?;
    if !matches!(samples.values, Values::I64(_) | Values::U64(_)) {
        samples.values = convert(&samples.values, DType::I64)?;
    }
    let is_signed = samples.values.dtype() == DType::I64;
    let words: &[u64] = bytemuck::cast_slice(samples.values.bytes());
    let missing = samples.missing_values();
    Ok(words.iter().enumerate().map(move |(at, &word)| {
        let number = if is_signed { word.cast_signed().into() } else { word.into() };
        (missing.get(at) != Some(&true)).then_some(number)
    }))
}

/// Hands `each` every sample's place and its text, the name of its class, or its digits.
pub(crate) fn each_text(
    field: &Field,
    samples: &mut Samples,
    mut each: impl FnMut(usize, Option<&str>) -> Result<(), ConvertError>,
) -> Result<(), ConvertError> {
    if field.is_text() {
        return samples.byte_runs().enumerate().try_for_each(|(sample, bytes)| {
            let text =
                str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
            each(sample, Some(&*text).filter(|_| !samples.is_absent(sample)))
        });
    }
    let class = |number: i128| field.classes()?.get(usize::try_from(number).ok()?);
    whole_numbers(samples)?.enumerate().try_for_each(|(sample, number)| match number {
        None => each(sample, None),
        Some(number) => match class(number) {
            Some(name) => each(sample, Some(name)),
            None if field.dtype == DType::Bool => each(sample, Some(&name_of(number, field))),
            None => each(sample, Some(itoa::Buffer::new().format(number))),
        },
    })
}

/// The name of the class that a value of `field` is.
pub(crate) fn name_of(number: i128, field: &Field) -> String {
    let own = usize::try_from(number).ok().and_then(|class| field.classes()?.get(class));
    match own {
        Some(name) => name.clone(),
        None if field.dtype == DType::Bool => (number != 0).to_string(),
        None => number.to_string(),
    }
}

/// The reverse of [`name_of`], for a field with no classes. `2.0` is a name of 2 as well.
pub(crate) fn number_named(name: &str, dtype: DType) -> Option<i128> {
    let truth = name.to_ascii_lowercase().parse::<bool>().ok().filter(|_| dtype == DType::Bool);
    let whole = match name.split_once('.') {
        Some((whole, decimals)) if decimals.bytes().all(|digit| digit == b'0') => whole,
        _ => name,
    };
    truth.map(i128::from).or_else(|| whole.parse().ok())
}
