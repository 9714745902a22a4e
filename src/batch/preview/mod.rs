//! Draws a batch on one sheet: which fields are [`picture`]s, which make an [`overlay`], and which give the [`captions`].

mod captions;
mod font;
mod overlay;
mod picture;
mod sheet;

use std::num::NonZeroUsize;
use std::path::Path;

use ndarray::Ix3;

use super::Batch;
use crate::error::{At, Error, Result, ensure, error, list};
use crate::field::{Field, MASK_WORDS, has_word};
use crate::view::WorkKind;
use overlay::Overlay;
use picture::Pictures;
use sheet::Sheet;

const LABEL_WORDS: [&str; 6] = ["y", "label", "target", "class", "classes", "cls"];

/// How [`Batch::save_preview_with`] draws.
#[derive(Clone, Debug, Default)]
#[must_use]
#[doc(hidden)]
pub struct PreviewOptions {
    shape: Option<Vec<usize>>,
    columns: Option<NonZeroUsize>,
}

impl PreviewOptions {
    /// Reads each sample in its own shape, and makes the sheet about square.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a sample as a picture of this shape, such as `[62, 47]` or `[3, 32, 32]`.
    pub fn shape(self, shape: &[usize]) -> Self {
        Self { shape: Some(shape.to_vec()), ..self }
    }

    /// Puts this many samples in a row.
    pub fn columns(self, columns: usize) -> Self {
        Self { columns: NonZeroUsize::new(columns), ..self }
    }
}

fn is_numbers(field: &Field) -> bool {
    !field.is_text() && !field.is_bytes()
}

fn is_boxes(field: &Field) -> bool {
    field.is_sequence()
        && field.shape == [4]
        && has_word(&field.name, &["box", "boxes", "bbox", "bboxes"])
}

impl Batch {
    /// Draws the samples as the model gets them on one PNG file, which it replaces. Normalised values are
    /// stretched from black to white.
    ///
    /// The largest field gives the pictures, and other images are drawn beside them. A mask is laid over them,
    /// with class 0 left clear. The sequence `boxes` is drawn on them, with its `labels`. A label, a class or a
    /// text is written below.
    pub fn save_preview(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_preview_with(path, PreviewOptions::new()).map(drop)
    }

    /// As [`save_preview`](Self::save_preview). It tells which fields it drew, and how it read them.
    #[doc(hidden)]
    pub fn save_preview_with(
        &self,
        path: impl AsRef<Path>,
        options: PreviewOptions,
    ) -> Result<String> {
        let path = path.as_ref();
        // Insisting on the extension keeps a slip of the hand from replacing a data file.
        ensure!(
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("png")),
            Invalid,
            "found the name {path:?}, expected one that ends in .png"
        );
        ensure!(!self.is_empty(), Invalid, "the batch has no samples to draw");
        let mut fields = Vec::from_iter(self.remaining().map(|(_, field)| field));
        let image = self.largest_picture(&fields)?;
        fields.retain(|field| field.name != image.name);

        let mut batch = self.clone();
        let mut values: ndarray::ArrayD<f32> = batch.take(&image.name)?;
        // Time goes to the right in a spectrogram, and frequency up.
        if values.ndim() == 3 && self.has_work(image, WorkKind::Sound) {
            values.swap_axes(1, 2);
            values.invert_axis(ndarray::Axis(1));
            values = values.as_standard_layout().into_owned();
        }
        let mut panels = vec![Pictures::new(values, image, options.shape.as_deref())?];
        let (count, height, width) = panels[0].dim();
        let mut others = Vec::new();
        let mut overlay = Overlay::default();
        for field in fields.extract_if(.., |field| {
            is_numbers(field)
                && !field.is_sequence()
                && field.shape.iter().filter(|&&it| it > 1).count() > 1
        }) {
            let fits = field.width() == height * width && field.shape.contains(&height);
            if fits && overlay.masks.is_none() && self.is_mask(field) {
                overlay.masks = batch
                    .take::<f64, ndarray::Ix2>(&field.name)?
                    .into_shape_with_order(Ix3(count, height, width))
                    .ok();
            } else if let Ok(pictures) =
                batch.take(&field.name).and_then(|all| Pictures::new(all, field, None))
            {
                panels.push(pictures);
            } else {
                continue;
            }
            others.push(field);
        }
        if let Some(&boxes) = fields.iter().find(|field| is_boxes(field)) {
            let lengths = self.lengths(&boxes.name)?;
            let is_labels = |it: &&Field| {
                is_numbers(it)
                    && it.shape.is_empty()
                    && self.lengths(&it.name).is_ok_and(|own| own == lengths)
            };
            let labels = fields
                .iter()
                .copied()
                .filter(is_labels)
                .max_by_key(|it| (it.name == "labels", rank_as_label(it)));
            overlay.add_boxes(&mut batch, boxes, labels)?;
            others.extend([boxes].into_iter().chain(labels));
            fields.retain(|field| field.classes().is_some() && !field.is_sequence());
        }

        let rows = fields
            .into_iter()
            .filter(|field| !field.is_bytes() && (field.shape.len() <= 1 || field.width() == 1));
        let label = rows.max_by_key(|field| rank_as_label(field));
        let captions = label.map_or(Ok(Vec::new()), |label| captions::of(&mut batch, label))?;
        let sheet =
            Sheet::new(&panels, &overlay, &captions, options.columns, self.context.plan().budget)?;
        sheet.png().and_then(|png| std::fs::write(path, png)).map_err(Error::from).at(path)?;

        others.extend(label);
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(" with {}", list(others.iter().map(|it| format!("{:?}", it.name))))
        };
        Ok(format!("{:?} ({}){others}", image.name, panels[0]))
    }

    fn largest_picture<'a>(&self, fields: &[&'a Field]) -> Result<&'a Field> {
        let pictures = fields.iter().copied().filter(|it| {
            is_numbers(it) && !is_boxes(it) && (it.is_sequence() || !it.shape.is_empty())
        });
        let rank = |field: &&Field| {
            (!has_word(&field.name, &LABEL_WORDS) && !self.is_mask(field), field.width())
        };
        // Of equals, `max_by_key` takes the last.
        let largest = pictures.rev().max_by_key(rank);
        let has_only_files = fields.iter().any(|it| it.is_bytes())
            && largest.is_none_or(|it| it.is_sequence() || !rank(&it).0);
        let none = || {
            error!(Field, "there is no picture to draw among {}", list(fields))
                .hint("image and sound files need `decode`")
        };
        largest.filter(|_| !has_only_files).ok_or_else(none)
    }

    fn has_work(&self, field: &Field, kind: WorkKind) -> bool {
        let plan = self.context.plan();
        plan.position(&field.name).is_ok_and(|at| plan.has_work(at, kind))
    }

    /// Whether a field has a class for each pixel.
    fn is_mask(&self, field: &Field) -> bool {
        (self.has_work(field, WorkKind::Mask) || has_word(&field.name, MASK_WORDS[0]))
            && !has_word(&field.name, MASK_WORDS[1])
    }
}

fn rank_as_label(field: &Field) -> impl Ord + use<> {
    let is_one_integer = field.width() == 1 && is_numbers(field) && !field.dtype.is_float();
    (field.classes().is_some(), has_word(&field.name, &LABEL_WORDS), is_one_integer)
}
