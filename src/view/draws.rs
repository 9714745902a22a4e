//! Decides which stages share their random draws.
//!
//! All images draw alike, so that an image and its mask get one crop. The exception is a field that
//! would come out as a copy of another: the same stored samples, taken through the same random
//! work. That field gets the next stream of draws, as does its mask. Each random map has a stream
//! of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::op::{FieldOp, Reorder};
use super::plan::Plan;
use super::recipe::Feed;
use super::stage::{Stage, WorkKind};
use crate::random::{Key, Purpose};
use crate::source::{Request, fetch};
use crate::storage::same_file;

/// How many samples of two fields are compared at a time.
const COMPARED: usize = 64;

/// A field as it was opened, before any view.
pub(super) struct StoredField {
    pub(super) name: String,
    pub(super) path: Option<PathBuf>,
}

/// Something that decides which part of a stored sample a field shows.
enum Framing<'a> {
    /// An image stage, with its number.
    Stage(usize, &'a Stage),
    Cut(&'a Reorder),
}

impl Framing<'_> {
    fn random_stage(&self) -> Option<usize> {
        match self {
            Self::Stage(number, stage) if stage.work.is_random() => Some(*number),
            _ => None,
        }
    }
}

impl PartialEq for Framing<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stage(_, own), Self::Stage(_, other)) => own.does_same(other),
            (Self::Cut(own), Self::Cut(other)) => own == other,
            _ => false,
        }
    }
}

impl Plan {
    /// What a stage draws from, in a run whose seed and epoch make `draws`.
    pub(super) fn draws_of(&self, stage: &Stage, mut draws: Key) -> Key {
        if stage.is_map() {
            return draws.with(u64::MAX - 1).with(stage.stream);
        }
        let input = &stage.inputs[0].1;
        if let Some(before) = self.decoding_stage(input) {
            draws = self.draws_of(before, draws);
            // Views of one image stay independent.
            if let Feed::Stage { output: view @ 1.., .. } = input.feed {
                draws = draws.with(view as u64);
            }
            // Later work draws afresh, alike in every field.
            if before.work.is_random() {
                draws = draws.with(u64::MAX);
            }
        }
        if stage.stream > 0 { draws.with_text("stream").with(stage.stream) } else { draws }
    }

    /// Makes the last stage of a field draw apart from every field that it would copy.
    #[cfg(any(feature = "audio", feature = "image"))]
    pub(super) fn separate_last_stage(&mut self, field: usize) {
        while self.is_copy(field, &self.framing(field), 0..self.fields.len())
            && let Feed::Stage { stage, .. } = self.recipes[field].feed
        {
            self.stages[stage].stream += 1;
        }
    }

    /// Makes the last stage of each of the `others` draw as that of the `lead` does.
    #[cfg(feature = "image")]
    pub(crate) fn draw_alike(&mut self, lead: usize, others: &[usize]) {
        let stream = self.stage_of(&self.recipes[lead]).map_or(0, |stage| stage.stream);
        for &field in others {
            if let Feed::Stage { stage, .. } = self.recipes[field].feed {
                self.stages[stage].stream = stream;
            }
        }
    }

    /// Makes the fields from `first` on draw apart from the earlier ones, if one would be a copy.
    /// They all move to the next stream, so those that agreed still do.
    pub(super) fn separate_fields_from(&mut self, first: usize) {
        let later = first..self.fields.len();
        let has_copy = |plan: &Self| {
            later.clone().any(|field| {
                let framing = plan.framing(field);
                let random = framing.iter().position(|it| it.random_stage().is_some());
                random.is_some_and(|random| plan.is_copy(field, &framing[..=random], 0..first))
            })
        };
        let first_random = |field| self.framing(field).iter().find_map(Framing::random_stage);
        let moved = BTreeSet::from_iter(later.clone().filter_map(first_random));
        while has_copy(self) {
            moved.iter().for_each(|&stage| self.stages[stage].stream += 1);
        }
    }

    /// Makes each random map draw apart from the other maps among `earlier` that have its stream.
    pub(super) fn separate_maps(&mut self, earlier: &[Stage], salt: u64) {
        for stage in self.stages.iter_mut().filter(|it| it.is_map() && it.work.is_random()) {
            while earlier
                .iter()
                .any(|other| other.stream == stage.stream && !other.does_same(stage))
            {
                stage.stream = Key(stage.stream).with(salt).0;
            }
        }
    }

    fn framing(&self, field: usize) -> Vec<Framing<'_>> {
        let mut framing = Vec::new();
        for recipe in self.decoding_history(field) {
            if let (Feed::Stage { stage: number, .. }, Some(stage)) =
                (recipe.feed, self.decoding_stage(recipe))
            {
                framing.push(Framing::Stage(number, stage));
            }
            framing.extend(recipe.ops.iter().filter_map(|op| match op {
                FieldOp::Reorder(cut) if cut.output_width() < cut.period => Some(Framing::Cut(cut)),
                _ => None,
            }));
        }
        framing
    }

    /// Whether `framing` ends in random work, and one of `others` takes the same samples through it.
    fn is_copy(
        &self,
        field: usize,
        framing: &[Framing],
        others: impl IntoIterator<Item = usize>,
    ) -> bool {
        let Some(last) = framing.last().and_then(Framing::random_stage) else { return false };
        let is_copied = others.into_iter().filter(|&other| other != field).any(|other| {
            let others = self.framing(other);
            // The views that one stage makes draw apart as it is.
            let is_other_view = others.iter().any(|it| it.random_stage() == Some(last));
            others.starts_with(framing) && !is_other_view && self.store_alike(field, other)
        });
        // Two copies of a mask both belong to an image that has only one view.
        is_copied && !(self.stages[last].work.kind() == WorkKind::Mask && self.has_single_views())
    }

    /// Whether there are images that are changed at random, and none of them is there twice.
    fn has_single_views(&self) -> bool {
        let fields = 0..self.fields.len();
        let is_image = |&field: &usize| {
            self.decoding_stages(field)
                .any(|it| it.work.is_random() && it.work.kind() == WorkKind::Image)
        };
        let is_single = |field: usize| {
            fields.clone().all(|other| other == field || !self.store_alike(field, other))
        };
        let mut images = fields.clone().filter(is_image).peekable();
        images.peek().is_some() && images.all(is_single)
    }

    /// Whether two fields come from the same samples of one stored field.
    fn store_alike(&self, one: usize, other: usize) -> bool {
        let [first, second] = [one, other].map(|field| self.decoding_history(field)[0]);
        let (Feed::Column(one), Feed::Column(other)) = (first.feed, second.feed) else {
            // A map's outputs are alike only where they are the same output.
            let output =
                |feed| if let Feed::Stage { output, .. } = feed { Some(output) } else { None };
            let maps = self.stage_of(first).zip(self.stage_of(second));
            return output(first.feed) == output(second.feed)
                && maps.is_some_and(|(first, second)| first.does_same(second));
        };
        let is_same_selection = || self.selection_key(one) == self.selection_key(other);
        match (&first.stored.path, &second.stored.path) {
            _ if first.stored.name != second.stored.name => false,
            (Some(left), Some(right)) => same_file(left, right) && is_same_selection(),
            (None, None) if Arc::ptr_eq(&first.stored, &second.stored) && is_same_selection() => {
                true
            }
            (None, None) => self.have_equal_rows(one, other),
            _ => false,
        }
    }

    fn selection_key(&self, column: usize) -> Key {
        let mut key = Key::new(Purpose::Fingerprint);
        self.source.selection(&[column], &mut |mark| key = key.with(mark));
        key
    }

    /// Compares two columns. Data that is in no file has only its content to be known by.
    fn have_equal_rows(&self, one: usize, other: usize) -> bool {
        let columns = self.source.columns();
        (0..self.len()).step_by(COMPARED).all(|start| {
            let rows = Vec::from_iter(start..self.len().min(start + COMPARED));
            let read = |column: usize| fetch(&*self.source, &rows, Request::new(&[], &[column]));
            let (Ok(left), Ok(right)) = (read(one), read(other)) else { return false };
            (0..rows.len()).all(|row| {
                left[0].row(&columns[one], row).ok() == right[0].row(&columns[other], row).ok()
            })
        })
    }
}
