//! How a run chooses its samples, and the kind of order that makes within the budget.

use std::sync::Arc;

use crate::error::{At, Result, ensure, error};
use crate::order::{Kind, LengthClasses, Mix, Weights, Window};
use crate::random::{Key, Purpose};
use crate::view::Plan;

pub(crate) enum Sampling {
    /// Each sample once in an epoch.
    Once,
    Weighted(Weights),
    /// With `by_tokens`, the size of a batch counts the steps of its padded sequences.
    ByLength {
        lengths: Vec<usize>,
        by_tokens: bool,
    },
    Mixed(Weights),
}

impl Sampling {
    pub(crate) fn by_length(plan: &Plan, name: &str, by_tokens: bool) -> Result<Self> {
        check_singly(plan, "batches by length")?;
        Ok(Self::ByLength { lengths: plan.lengths(plan.position(name)?)?, by_tokens })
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
        (size, world): (usize, usize),
        drop_last: bool,
    ) -> Result<Kind> {
        let (plan, len) = (&plans[0], plans[0].len());
        Ok(match self {
            Self::Once if plan.is_resident() || len == 0 => Kind::Uniform,
            Self::Once => {
                plan.check_streams()?;
                match seed {
                    _ if is_files(plan) => Kind::Uniform,
                    Some(_) => Kind::Window(Window::shuffled(plan.chunks(), plan.budget)),
                    None if world > 1 && reads_shares(plan, size) => Kind::Uniform,
                    None => Kind::Window(Window::sequential(plan.chunks(), plan.budget)),
                }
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
                check_singly(plan, "weighted draws")?;
                Kind::Weighted(weights.clone())
            }
            Self::ByLength { lengths, by_tokens } => {
                if *by_tokens && let Some(at) = lengths.iter().position(|&length| length > size) {
                    let long = lengths[at];
                    let error = error!(
                        Invalid,
                        "sample {at} has {long} tokens, past the budget of {size} for a batch"
                    );
                    return Err(
                        error.hint("raise that budget, or shorten the samples with `truncate`")
                    );
                }
                let rows = |longest: usize| if *by_tokens { size / longest.max(1) } else { size };
                let classes =
                    LengthClasses::new(lengths, drop_last, |longest| rows(longest) * world);
                Kind::ByLength(Arc::new(classes))
            }
            Self::Mixed(weights) => {
                let mix = Mix::new(weights, seed.map(|seed| Key::new(Purpose::Mixture).with(seed)));
                let window = |(part, plan): (usize, &Arc<Plan>)| {
                    let share = mix.share(part);
                    if share == 0.0 || plan.is_resident() {
                        return Ok(None);
                    }
                    plan.check_streams()?;
                    Ok(Some(match seed {
                        None => Window::sequential(plan.chunks(), plan.budget),
                        _ if is_files(plan) => Window::singly(plan.len()),
                        _ => Window::mixed(plan.chunks(), plan.budget, share),
                    }))
                };
                let windows = plans.iter().enumerate().map(window).collect::<Result<_>>()?;
                Kind::Mixed(Arc::new(mix), windows)
            }
        })
    }
}

/// Whether each sample is a file, so that a window would gain nothing.
fn is_files(plan: &Plan) -> bool {
    let access = plan.access();
    access.singly && !access.by_chunk
}

/// Whether a rank does better to read just its own `size` samples of each step in order.
fn reads_shares(plan: &Plan, size: usize) -> bool {
    /// A shorter run is not worth a request.
    const LEAST_REMOTE: u64 = 128 << 10;

    let (access, chunks) = (plan.access(), plan.chunks());
    let bytes = chunks.sample_bytes().saturating_mul(size as u64);
    !access.by_chunk && (!access.remote || bytes >= LEAST_REMOTE)
}

/// Checks that `what`, which visits the samples in any order, would not read a chunk for each.
fn check_singly(plan: &Plan, what: &str) -> Result<()> {
    if plan.is_resident() {
        return Ok(());
    }
    plan.check_streams()?;
    if !plan.access().by_chunk {
        return Ok(());
    }
    let (needed, budget) = (plan.chunks().bytes(), plan.budget);
    Err(error!(
        Budget,
        "{what} need single samples, but this data is read in chunks, and holding it takes \
         {needed} bytes where the memory budget is {budget}; raise the budget, or save it once to \
         .safetensors and open that"
    ))
    .at(plan.origin(0))
}
