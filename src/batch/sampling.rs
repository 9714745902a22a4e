//! How a run chooses its samples, and the kind of order that makes within the budget.

use std::sync::Arc;

use crate::error::{Result, ensure, error};
use crate::load;
use crate::load::{Visit, order_kind, window_for};
use crate::order::{LengthClasses, Mix, OrderKind, Weights};
use crate::random::{Key, Purpose};
use crate::view::Plan;

pub(crate) enum Sampling {
    /// Each sample once in an epoch.
    Once,
    Weighted(Weights),
    /// Batches of similar lengths. With `by_tokens`, a batch's size counts its padded steps.
    ByLength {
        lengths: Vec<usize>,
        by_tokens: bool,
        /// How many of the lengths' units make one of the budget's.
        scale: usize,
    },
    Mixed(Weights),
}

impl Sampling {
    pub(crate) fn by_length(plan: &Plan, name: &str, by_tokens: bool) -> Result<Self> {
        let at = plan.position(name)?;
        let field = &plan.fields()[at];
        if field.is_sequence() || field.width() != 1 || field.classes().is_some() {
            // A damaged recording fails its own batch, unless that skips it.
            return Ok(Self::ByLength {
                lengths: load::lengths_with(plan, at, load::OnBadSample::Skip)?,
                by_tokens,
                scale: 1,
            });
        }
        // Durations in seconds would otherwise all be about as long.
        let scale = if field.dtype.is_float() { 1000 } else { 1 };
        Ok(Self::ByLength { lengths: load::given_lengths(plan, at, scale)?, by_tokens, scale })
    }

    /// Becomes what the setting of this `name` chooses.
    pub(super) fn replace(
        &mut self,
        name: &str,
        choose: impl FnOnce() -> Result<Self>,
    ) -> Result<()> {
        let other = match self {
            Self::Once => return choose().map(|chosen| *self = chosen),
            Self::Weighted(_) => "weighted draws",
            Self::ByLength { .. } => "batches by length",
            Self::Mixed(_) => "a mixture",
        };
        Err(error!(Invalid, "`{name}` cannot be added to {other}; choose one way to draw samples"))
    }

    /// The kind of order for batches of `size` on each of `world` ranks.
    pub(super) fn kind(
        &self,
        plans: &[Arc<Plan>],
        seed: Option<u64>,
        size: usize,
        world: usize,
        drop_last: bool,
    ) -> Result<OrderKind> {
        let plan = &plans[0];
        let len = plans[0].len();
        Ok(match self {
            Self::Once => {
                let visit = seed.map_or(Visit::Sequential { size, world }, |_| Visit::Shuffled);
                order_kind(plan, visit)
            }
            Self::Weighted(weights) => {
                let found = weights.len();
                ensure!(
                    found == len,
                    Invalid,
                    "found {found} weights, expected one for each of {len} samples"
                );
                ensure!(
                    seed.is_some(),
                    Invalid,
                    "weighted draws are random; leave out `sequential()`"
                );
                OrderKind::Weighted(weights.clone())
            }
            Self::ByLength { lengths, by_tokens, scale } => {
                let budget = size.saturating_mul(*scale);
                if *by_tokens && let Some(at) = lengths.iter().position(|&length| length > budget) {
                    let long = lengths[at].div_ceil(*scale);
                    let error = error!(
                        Invalid,
                        "sample {at} has {long} tokens, past the budget of {size} for a batch"
                    );
                    return Err(
                        error.hint("raise that budget, or shorten the samples with `truncate`")
                    );
                }
                let rows = |longest: usize| if *by_tokens { budget / longest.max(1) } else { size };
                let classes =
                    LengthClasses::new(lengths, drop_last, |longest| rows(longest) * world);
                OrderKind::ByLength(Arc::new(classes))
            }
            Self::Mixed(weights) => {
                let mix = Mix::new(weights, seed.map(|seed| Key::new(Purpose::Mixture).with(seed)));
                let window = |(part, plan): (usize, &Arc<Plan>)| {
                    let share = mix.share(part);
                    let visit = seed.map_or(Visit::SequentialPart, |_| Visit::ShuffledPart(share));
                    if share == 0.0 { None } else { window_for(plan, visit) }
                };
                let windows = plans.iter().enumerate().map(window).collect();
                OrderKind::Mixed(Arc::new(mix), windows)
            }
        })
    }
}
