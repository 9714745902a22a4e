//! A position in a run, as one line of JSON, and what it must agree with to be resumed.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;

use serde_json::{Value, json};

use super::kind::{Kind, Order};
use super::schedule::Position;
use crate::error::{Error, Result, ensure, error, list};
use crate::random::{Key, Purpose};
use crate::view::Plan;

const VERSION: u64 = 1;

/// The position after a batch, to [`resume`](crate::Batches::resume) from.
///
/// It prints as one line of JSON, to be stored with the model, and parses from that. It counts
/// what the caller has been given, not what was read ahead, and is the same on every rank.
///
/// ```
/// # use ndbatch::{Checkpoint, Dataset, ndarray::Array1};
/// # let dataset = Dataset::from_arrays(Array1::from_iter(0..100_u8), Array1::from_iter(0..100_u8))?;
/// let mut batches = dataset.batches(10).epochs(3);
/// let saved = batches.next().unwrap()?.checkpoint().to_string();
///
/// let checkpoint: Checkpoint = saved.parse()?;
/// let mut resumed = dataset.batches(10).epochs(3).resume(&checkpoint);
/// assert_eq!(resumed.len(), 29);
/// assert_eq!(resumed.next().unwrap()?.indices(), batches.next().unwrap()?.indices());
/// # Ok::<(), ndbatch::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// `None` for a sequential run.
    pub(crate) seed: Option<u64>,
    pub(crate) first_epoch: u64,
    pub(crate) position: Position,
    pub(crate) fingerprint: Fingerprint,
}

/// What an order was made for. It has no paths and no contents, so data can move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    samples: usize,
    fields: u64,
    selection: u64,
    /// Of the window that a shuffle went through; 0 for none.
    window: u64,
    /// Of the weights or the lengths that the order goes by; 0 for none, which is not printed.
    order: u64,
}

impl Fingerprint {
    /// `split` is empty for the main one.
    pub(crate) fn new(plans: &[Arc<Plan>], split: &str, order: &Order) -> Self {
        let key = Key::new(Purpose::Fingerprint);
        let field = |key: Key, field: &crate::Field| {
            let key = key.with_text(&field.name).with_text(&field.dtype.to_string());
            let key = key.with(field.is_sequence().into()).with(field.shape.len() as u64);
            field.shape.iter().fold(key, |key, &axis| key.with(axis as u64))
        };
        let mut selection = key.with_text(split);
        for plan in plans {
            plan.selection(&mut |word| selection = selection.with(word));
        }
        let (window, by) = match &order.kind {
            Kind::Uniform => (None, None),
            Kind::Window(window) => (Some(window.key()), None),
            Kind::Weighted(weights) => (None, Some(weights.hash(key.with(1)))),
            Kind::ByLength(classes) => (None, Some(classes.hash(key.with(2)))),
            Kind::Mixed(mix, windows) => {
                selection = plans.iter().fold(selection, |key, plan| key.with(plan.len() as u64));
                let keys = windows.iter().map(|it| it.as_ref().map_or(0, |window| window.key().0));
                let streams = windows.iter().any(Option::is_some);
                (streams.then(|| keys.fold(key, Key::with)), Some(mix.hash(key.with(3))))
            }
        };
        Self {
            samples: plans.iter().map(|plan| plan.len()).sum(),
            fields: plans[0].fields().iter().fold(key, field).0,
            selection: selection.0,
            window: order.seed.and(window).map_or(0, |key| key.0),
            order: by.map_or(0, |key| key.0),
        }
    }

    /// Stands for a batch that is no part of a run, and matches nothing.
    pub(crate) const NONE: Self = Self { samples: 0, fields: 0, selection: 0, window: 0, order: 0 };

    /// Checks this one, of a checkpoint, against that of `plan` as it is `now`.
    pub(crate) fn check(&self, now: &Self, plan: &Plan) -> Result<()> {
        let (then, samples) = (self.samples, now.samples);
        ensure!(
            then == samples,
            Checkpoint,
            "the checkpoint is for a length of {then} samples, but the dataset has {samples}"
        );
        let fields = list(plan.fields());
        ensure!(
            self.fields == now.fields,
            Checkpoint,
            "the checkpoint is for other fields than {fields}; use the names, types and shapes of its run"
        );
        ensure!(
            self.order == now.order,
            Checkpoint,
            "the checkpoint's order goes by other weights or lengths; use the weights of its run, \
             and for batches by length also as many samples in a step"
        );
        ensure!(
            self.selection == now.selection,
            Checkpoint,
            "the checkpoint is for another selection of samples; use the split, subset, holdout and other views of its run"
        );
        let (was, is) = match (self.window, now.window) {
            (0, _) => ("in memory", "through a window"),
            (_, 0) => ("through a window", "in memory"),
            _ => ("through a window", "through a window of another size"),
        };
        let budget = plan.budget;
        ensure!(
            self.window == now.window,
            Checkpoint,
            "the checkpoint's order was shuffled {was}, but with a memory budget of {budget} \
             bytes it is shuffled {is}; use the budget and the chunks of its run, and any `lanes`"
        );
        Ok(())
    }
}

impl Checkpoint {
    /// The epoch of the next batch. After an epoch's last batch that is the following one.
    pub fn epoch(&self) -> u64 {
        self.position.epoch
    }

    /// Catches damage that leaves valid JSON, such as a seed rounded by another program.
    fn checksum(&self) -> u64 {
        let Fingerprint { samples, fields, selection, window, order } = self.fingerprint;
        let Position { epoch, consumed } = self.position;
        let seed = [self.seed.is_some().into(), self.seed.unwrap_or(0)];
        let rest =
            [self.first_epoch, epoch, consumed as u64, samples as u64, fields, selection, window];
        let order = (order != 0).then_some(order);
        seed.into_iter().chain(rest).chain(order).fold(Key::new(Purpose::Fingerprint), Key::with).0
    }
}

impl Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fingerprint { samples, fields, selection, window, order } = self.fingerprint;
        let Position { epoch, consumed } = self.position;
        let (seed, first, check) = (json!(self.seed), self.first_epoch, self.checksum());
        write!(f, r#"{{"version":{VERSION},"seed":{seed},"first_epoch":{first},"epoch":{epoch},"#)?;
        write!(f, r#""consumed":{consumed},"fingerprint":{{"samples":{samples},"#)?;
        write!(f, r#""fields":"{fields:016x}","selection":"{selection:016x}","#)?;
        if order != 0 {
            write!(f, r#""order":"{order:016x}","#)?;
        }
        write!(f, r#""window":"{window:016x}"}},"check":"{check:016x}"}}"#)
    }
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let json: Value =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| {
                error!(Checkpoint, "the checkpoint is damaged: expected one line of JSON ({cause})")
            })?;
        let version: u64 = number(&json, "version")?;
        ensure!(
            version == VERSION,
            Checkpoint,
            "the checkpoint has version {version}, but this release reads version {VERSION}; upgrade ndbatch"
        );
        let print = &json["fingerprint"];
        let checkpoint = Self {
            seed: match json.get("seed") {
                Some(Value::Null) => None,
                _ => Some(number(&json, "seed")?),
            },
            first_epoch: number(&json, "first_epoch")?,
            position: Position {
                epoch: number(&json, "epoch")?,
                consumed: number(&json, "consumed")?,
            },
            fingerprint: Fingerprint {
                samples: number(print, "samples")?,
                fields: hash(print, "fields")?,
                selection: hash(print, "selection")?,
                window: hash(print, "window")?,
                order: print.get("order").map_or(Ok(0), |_| hash(print, "order"))?,
            },
        };
        let Self { position, first_epoch, ref fingerprint, .. } = checkpoint;
        let possible =
            first_epoch <= position.epoch && position.consumed < fingerprint.samples.max(1);
        ensure!(
            possible && hash(&json, "check")? == checkpoint.checksum(),
            Checkpoint,
            "the checkpoint is damaged: its values do not match its checksum; store its text unchanged"
        );
        Ok(checkpoint)
    }
}

/// As its text.
#[cfg(feature = "serde")]
impl serde::Serialize for Checkpoint {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Checkpoint {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

fn number<T: TryFrom<u64>>(json: &Value, key: &str) -> Result<T> {
    let number = json[key].as_u64().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| damaged(json, key, "a whole number"))
}

fn hash(json: &Value, key: &str) -> Result<u64> {
    let hash = json[key].as_str().and_then(|hex| u64::from_str_radix(hex, 16).ok());
    hash.ok_or_else(|| damaged(json, key, "a string of 16 hexadecimal digits"))
}

fn damaged(json: &Value, key: &str, expected: &str) -> Error {
    let found = json.get(key).map_or("missing".to_owned(), Value::to_string);
    error!(
        Checkpoint,
        "the checkpoint is damaged: {key:?} is {found:.40}, expected {expected}; store its text unchanged"
    )
}
