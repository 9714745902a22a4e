//! Hugging Face's column `objects`, whose boxes are corners in some datasets and have a width and a
//! height in others. No file says which, so the first images do.

use std::any::Any;
use std::sync::Arc;

use ndarray::Ix1;
use serde_json::Value;

use super::{BOXES, IMAGE, LABELS};
use crate::boxes::{self, Corners};
use crate::element::Values;
use crate::error::{Result, ensure, error};
use crate::field::{DType, Field};
use crate::format::picture::Frame;
use crate::load::{self, OnBadSample};
use crate::random::Key;
use crate::view::{Output, PerSample, Plan, Sample, WorkKind};

const OBJECTS: &str = "objects";
const BOX_KEYS: [&str; 3] = ["bbox", "bboxes", "boxes"];
const LABEL_KEYS: [&str; 6] = ["category", "categories", "category_id", "label", "labels", "class"];

/// How many images are asked at first, and how many if those fit both ways.
const EVIDENCE: [usize; 2] = [64, 1024];

/// Its inputs are the image, and then the leaves or the JSON.
#[derive(Clone, PartialEq)]
struct Objects {
    /// The fields of the boxes and of their classes, if the column has such leaves.
    leaves: Option<[String; 2]>,
    are_corners: bool,
}

/// Adds `boxes` and `labels` to a table that has an `image` and its `objects`.
pub(in crate::find) fn add_boxes(plan: Plan, notes: &mut Vec<String>) -> Result<Plan> {
    let field = |name: &str| plan.fields().iter().find(|field| field.name == name);
    if !field(IMAGE).is_some_and(Field::is_bytes)
        || field(BOXES).or(field(LABELS)).is_some()
        || plan.len() == 0
    {
        return Ok(plan);
    }
    let leaf = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| field(&format!("{OBJECTS}.{key}")))
            .filter(|it| it.is_sequence() && !it.is_text())
    };
    let leaves = leaf(&BOX_KEYS)
        .filter(|it| it.shape == [4])
        .zip(leaf(&LABEL_KEYS).filter(|it| it.shape.is_empty()));
    let mut labels = Field::sequence(LABELS, DType::I64, []);
    let inputs = match leaves {
        Some((boxes, classes)) => {
            labels.meaning = classes.meaning.clone();
            plan.positions(&[IMAGE, boxes.name(), classes.name()])?
        }
        None if field(OBJECTS).is_some_and(Field::is_json) => plan.positions(&[IMAGE, OBJECTS])?,
        None => return Ok(plan),
    };
    let leaves = leaves.map(|(boxes, classes)| [boxes.name.clone(), classes.name.clone()]);
    let read_as = |are_corners| {
        plan.with_work(
            &inputs,
            vec![boxes::field(BOXES), labels.clone()],
            Arc::new(Objects { leaves: leaves.clone(), are_corners }),
        )
    };

    let ask = |images| Fits::of([read_as(false), read_as(true)], plan.len().min(images));
    let mut fits = ask(EVIDENCE[0])?;
    if fits.are_boxes() && !fits.is_clear() {
        fits = ask(EVIDENCE[1])?;
    }
    if !fits.are_boxes() {
        notes.push(format!("there are no {BOXES:?}, as {OBJECTS:?} has no boxes in pixels with numbers for their classes; a `map` can make them"));
        return Ok(plan);
    }
    if fits.differing > 0 && !fits.is_clear() {
        notes.push(format!("there are no {BOXES:?}, as those of {OBJECTS:?} fit both as x1 y1 x2 y2 and as x y width height; a `map` can make them"));
        return Ok(plan);
    }
    let Fits { sized, corners, .. } = fits;
    let convention = if corners > sized { "x1 y1 x2 y2" } else { "x y width height" };
    notes.push(format!(
        "{BOXES:?} has the boxes of {OBJECTS:?}, which fit the first images as {convention}"
    ));
    Ok(read_as(corners > sized))
}

/// How many of the first images fit each reading. Corners that are taken for sizes soon reach past
/// the image, and sizes that are taken for corners soon end before they start.
struct Fits {
    tried: usize,
    sized: usize,
    corners: usize,
    /// The images for which the reading matters, which leaves out those with no box.
    differing: usize,
}

impl Fits {
    fn of(readings: [Plan; 2], tried: usize) -> Result<Self> {
        let [sized, corners] = readings.map(|plan| {
            let mut all = vec![None; tried];
            load::scan_with(
                &plan.select(&[BOXES])?,
                0..tried,
                OnBadSample::Skip,
                |fields, images| {
                    let Values::F32(numbers) = &fields[0].values else {
                        unreachable!("boxes are f32")
                    };
                    for (&image, span) in images.iter().zip(fields[0].spans(images.len())) {
                        all[image] = Some(numbers[span].to_vec());
                    }
                    Ok(())
                },
            )
            .map(|()| all)
        });
        let (sized, corners) = (sized?, corners?);
        let differing = sized.iter().zip(&corners).filter(|(one, other)| one != other).count();
        let [sized, corners] = [sized, corners].map(|all| all.iter().flatten().count());
        Ok(Self { tried, sized, corners, differing })
    }

    fn are_boxes(&self) -> bool {
        2 * self.sized.max(self.corners) >= self.tried
    }

    /// Whether one reading leads by more than a few bad boxes could explain.
    fn is_clear(&self) -> bool {
        10 * self.sized.abs_diff(self.corners) > self.differing
    }
}

impl Objects {
    /// All the numbers of the boxes, and their classes.
    fn stored(&self, sample: &Sample) -> Result<(Vec<f64>, Vec<i64>)> {
        if let Some([boxes, classes]) = &self.leaves {
            return Ok((
                sample.array::<_, Ix1>(boxes)?.to_vec(),
                sample.array::<_, Ix1>(classes)?.to_vec(),
            ));
        }
        let json = sample.json(OBJECTS)?;
        // It is an object of lists, or a list of objects.
        let items = |keys: &[&str]| match &json {
            Value::Array(objects) => {
                objects.iter().map(|object| keys.iter().find_map(|key| object.get(key))).collect()
            }
            object => {
                Some(Vec::from_iter(keys.iter().find_map(|key| object.get(key)?.as_array())?))
            }
        };
        let read = || {
            let boxes = items(&BOX_KEYS)?
                .into_iter()
                .map(|it| it.as_array().filter(|it| it.len() == 4))
                .collect::<Option<Vec<_>>>()?;
            let numbers = boxes.into_iter().flatten().map(Value::as_f64).collect::<Option<_>>()?;
            Some((
                numbers,
                items(&LABEL_KEYS)?.into_iter().map(Value::as_i64).collect::<Option<_>>()?,
            ))
        };
        read().ok_or_else(|| {
            error!(
                Corrupt,
                "expected {OBJECTS:?} to have a bbox of four numbers and a category for each object"
            )
        })
    }
}

impl PerSample for Objects {
    fn run(&self, sample: &Sample, out: &mut Output, _: Key) -> Result<()> {
        let (numbers, labels) = self.stored(sample)?;
        let stored = numbers.as_chunks::<4>().0;
        ensure!(
            stored.len() == labels.len(),
            Corrupt,
            "there are {} boxes, but {} categories",
            stored.len(),
            labels.len()
        );
        let are_shares =
            numbers.iter().all(|it| *it <= 1.0) && numbers.iter().any(|it| it.fract() != 0.0);
        ensure!(
            !are_shares,
            Corrupt,
            "found the boxes {stored:?}, expected pixels and not shares of the image"
        );
        let frame = Frame::of_file(sample.stored(0)?)
            .ok_or_else(|| error!(Corrupt, "the image has no header that can be read"))?;
        let corners = |&numbers: &[f64; 4]| {
            if self.are_corners { numbers.map(|it| it as f32) } else { boxes::of_sized(numbers) }
        };
        let boxes = stored
            .iter()
            .map(|it| boxes::inside(corners(it), frame.upright_size()))
            .collect::<Result<Vec<Corners>>>()?;
        out.steps(0, boxes.iter().map(bytemuck::bytes_of))?;
        out.steps(1, labels.iter().map(bytemuck::bytes_of))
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
