//! Moves boxes as the operations of their image move its pixels.
//!
//! Each stage of the image gets further outputs, with the motions that it has drawn for each view.
//! The boxes are made from those, so the two cannot come apart.

use std::any::Any;
use std::sync::Arc;

use super::op::FieldOp;
use super::plan::Plan;
use super::recipe::{Feed, Recipe};
use super::stage::{Output, PerSample, Sample, WorkKind};
use crate::boxes::{self, Corners};
use crate::element::Column;
use crate::error::{Result, ensure, error};
use crate::field::{DType, Field};
use crate::image::Motion;
use crate::random::Key;

/// Its inputs are the fields of these `names`, and then the motions of each stage.
#[derive(PartialEq)]
struct FollowBoxes {
    /// The boxes, and the fields that have an item for each box.
    names: Vec<String>,
    stages: usize,
}

impl Plan {
    /// The first of `names` is that of the boxes.
    pub(crate) fn follow_boxes(&self, image: &str, names: Vec<String>) -> Result<Self> {
        let mut inputs = self.positions(&names)?;
        self.check_boxes(self.position(image)?, &inputs)?;
        let mut plan = self.cast(&names[0], DType::F32)?;
        let outputs = Vec::from_iter(
            inputs
                .iter()
                .map(|&at| Field { nesting: Default::default(), ..plan.fields[at].clone() }),
        );

        let motions = Field::sequence("\0motions", DType::F32, [8]);
        let history = Vec::from_iter(
            plan.decoding_history(plan.position(image)?).into_iter().skip(1).cloned(),
        );
        for recipe in &history {
            let Feed::Stage { stage, output: view } = recipe.feed else {
                unreachable!("a stage made it")
            };
            let own = &mut plan.stages[stage];
            let views = own.views().map_or(1, |views| views.pipelines.len());
            own.outputs = own.outputs[..views]
                .iter()
                .chain(std::iter::repeat_n(&motions, views))
                .cloned()
                .collect();
            inputs.push(plan.fields.len());
            plan.fields.push(motions.clone());
            let feed = Feed::Stage { stage, output: views + view };
            plan.recipes.push(Recipe::new(
                feed,
                Column::native(&motions),
                Arc::clone(&recipe.stored),
            ));
        }
        let plan = plan.with_work(
            &inputs,
            outputs,
            Arc::new(FollowBoxes { names, stages: history.len() }),
        );
        Ok(plan.reordered(&Vec::from_iter(0..self.fields.len())))
    }

    fn check_boxes(&self, image: usize, inputs: &[usize]) -> Result<()> {
        let name = &self.fields[image].name;
        let history = self.decoding_history(image);
        ensure!(
            history.len() > 1,
            Invalid,
            "field {name:?} has no operations to follow; put `decode` or `augment` right before `follow_boxes`"
        );
        let is_cut =
            |op: &FieldOp| matches!(op, FieldOp::Reorder(cut) if cut.output_width() < cut.period);
        let is_narrowed = history[1..].iter().any(|recipe| recipe.ops.iter().any(is_cut));
        ensure!(
            !is_narrowed,
            Invalid,
            "field {name:?} has been narrowed, which boxes cannot follow; crop it with an operation of `Image`"
        );

        let boxes = &self.fields[inputs[0]];
        if !boxes.is_sequence() || boxes.shape != [4] {
            return Err(error!(
                Mismatch,
                "found {boxes}, expected a sequence of boxes with the shape [4]"
            )
            .hint("a `map` makes one, with `out.sequence`"));
        }
        ensure!(
            !self.is_following(inputs[0]),
            Invalid,
            "the boxes {:?} follow an image already; call `follow_boxes` once, after the last operation",
            boxes.name
        );
        for field in inputs[1..].iter().map(|&at| &self.fields[at]) {
            let has_steps =
                field.is_sequence() && !field.is_sparse() && !field.is_text() && !field.is_bytes();
            ensure!(
                has_steps,
                Mismatch,
                "found {field}, expected a sequence of numbers with an item for each box"
            );
        }
        Ok(())
    }

    fn is_following(&self, field: usize) -> bool {
        self.upstream([field])
            .stages
            .iter()
            .any(|&stage| (&*self.stages[stage].work as &dyn Any).is::<FollowBoxes>())
    }

    /// Fails if boxes follow the operations that an `image` has had, as they would miss the next.
    pub(crate) fn check_not_followed(&self, image: usize) -> Result<()> {
        let Feed::Stage { stage, output } = self.recipes[image].feed else { return Ok(()) };
        let views = self.stages[stage].views().map_or(0, |views| views.pipelines.len());
        let is_followed = views > 0
            && self.wiring().uses[stage].get(views + output).is_some_and(|&uses| uses > 0);
        ensure!(
            !is_followed,
            Invalid,
            "boxes follow {:?} only up to here; put `follow_boxes` after its last operation",
            self.fields[image].name
        );
        Ok(())
    }
}

impl PerSample for FollowBoxes {
    fn run(&self, sample: &Sample, out: &mut Output, _: Key) -> Result<()> {
        let mut motions = Vec::<Motion>::new();
        for stage in 0..self.stages {
            motions.extend(
                sample.steps(self.names.len() + stage)?.map(bytemuck::pod_read_unaligned::<Motion>),
            );
        }
        let [.., height, width] = motions[0];
        let follow = |bytes| {
            let corners = boxes::inside(
                bytemuck::pod_read_unaligned(bytes),
                [height as usize, width as usize],
            )?;
            Ok(motions.iter().try_fold(corners, moved))
        };
        let boxes = sample
            .steps(0)?
            .map(follow)
            .collect::<Result<Vec<_>>>()
            .map_err(|it| it.within(format_args!("field {:?}", self.names[0])))?;
        out.steps(0, boxes.iter().flatten().map(bytemuck::bytes_of))?;

        for (at, name) in self.names.iter().enumerate().skip(1) {
            let steps = sample.steps(at)?;
            ensure!(
                steps.len() == boxes.len(),
                Mismatch,
                "there are {} boxes, but {} of {name:?}",
                boxes.len(),
                steps.len()
            );
            out.steps(
                at,
                steps.zip(&boxes).filter(|(_, kept)| kept.is_some()).map(|(step, _)| step),
            )?;
        }
        Ok(())
    }

    fn is_random(&self) -> bool {
        false
    }

    fn kind(&self) -> WorkKind {
        WorkKind::Map
    }

    fn is_same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// The box around the moved corners, within the image. `None` if it has no area, or if the edge
/// leaves less than a pixel of it.
fn moved(
    [x1, y1, x2, y2]: Corners,
    &[a, b, c, d, e, f, height, width]: &Motion,
) -> Option<Corners> {
    let extent = |x: f32, y: f32, shift: f32| {
        let ([left, right], [top, bottom]) = ([x * x1, x * x2], [y * y1, y * y2]);
        [left.min(right) + top.min(bottom) + shift, left.max(right) + top.max(bottom) + shift]
    };
    let ([left, right], [top, bottom]) = (extent(a, b, c), extent(d, e, f));
    let kept = boxes::clipped([left, top, right, bottom], [height, width]);
    let stays = |kept: f32, whole: f32| kept > 0.0 && kept >= (whole - 1e-3).min(1.0);
    (stays(kept[2] - kept[0], right - left) && stays(kept[3] - kept[1], bottom - top))
        .then_some(kept)
}
