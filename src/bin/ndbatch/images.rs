//! Tells which fields hold image files, and decodes them if the command was built to.

use ndbatch::{Dataset, Field};

use crate::failure::Result;

/// How many files are looked at to tell what a field's bytes are.
const EXAMPLES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Resize {
    /// The middle square, with sides of this length.
    Square(usize),
    /// All of the image, at this height and width.
    Exact(usize, usize),
}

#[derive(Clone, Copy)]
pub enum Channels {
    Rgb,
    Gray,
    Mask,
}

#[derive(Clone, Copy)]
pub enum Exif {
    Apply,
    Ignore,
}

impl Resize {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let sides = text.split([',', 'x', 'X', '×']).map(|side| side.trim().parse().ok());
        match sides.collect::<Option<Vec<usize>>>().as_deref() {
            Some(&[side @ (1..)]) => Ok(Self::Square(side)),
            Some(&[height @ (1..), width @ (1..)]) => Ok(Self::Exact(height, width)),
            _ => Err("expected a side such as 224, or a height and a width such as 96x128"),
        }
    }
}

/// The fields of bytes that are named for images, or that begin with one.
pub fn fields_of(dataset: &Dataset) -> Vec<String> {
    let is_image = |bytes: &[u8]| {
        bytes.starts_with(b"\xff\xd8\xff")
            || bytes.starts_with(b"\x89PNG")
            || bytes.get(8..12) == Some(b"WEBP")
            || bytes.starts_with(b"BM") && bytes.get(6..10) == Some(&[0; 4])
    };
    files_that(dataset, &["image", "images", "img", "jpg", "jpeg", "png", "webp", "bmp"], is_image)
}

/// The fields of bytes that have one of these `words` in their names, or early on a file that `is_one`.
pub fn files_that(dataset: &Dataset, words: &[&str], is_one: fn(&[u8]) -> bool) -> Vec<String> {
    let fits = |field: &&Field| {
        let mut own = field
            .name()
            .split(|it: char| !it.is_alphanumeric())
            .map(|it| [it, it.trim_matches(char::is_numeric)]);
        own.any(|forms| {
            words.iter().any(|word| forms.iter().any(|it| word.eq_ignore_ascii_case(it)))
        }) || begins_with_one(dataset, field.name(), is_one).unwrap_or(false)
    };
    let files = dataset.fields().iter().filter(|field| field.is_bytes());
    files.filter(fits).map(|field| field.name().to_owned()).collect()
}

fn begins_with_one(
    dataset: &Dataset,
    name: &str,
    is_one: fn(&[u8]) -> bool,
) -> ndbatch::Result<bool> {
    // Samples that are missing or unreadable say nothing of the others.
    let mut seen = 0;
    let batches = dataset.select([name])?.batches(EXAMPLES).sequential().threads(0);
    for batch in batches.skip_bad_samples(usize::MAX) {
        let batch = batch?;
        let files = batch.bytes(name)?;
        if files.iter().copied().any(is_one) {
            return Ok(true);
        }
        seen += files.iter().filter(|bytes| !bytes.is_empty()).count();
        if seen >= EXAMPLES {
            break;
        }
    }
    Ok(false)
}

#[cfg(feature = "image")]
pub fn decode(
    dataset: &Dataset,
    name: &str,
    channels: Channels,
    size: Resize,
    exif: Exif,
) -> Result<Dataset> {
    use ndbatch::Image;

    let image = match channels {
        Channels::Rgb => Image::rgb(),
        Channels::Gray => Image::gray(),
        Channels::Mask => Image::mask(),
    };
    let image = match size {
        Resize::Square(side) => image.resize(side).center_crop(side, side),
        Resize::Exact(height, width) => image.resize_exact(height, width),
    };
    let image = match exif {
        Exif::Apply => image,
        Exif::Ignore => image.ignore_exif(),
    };
    Ok(dataset.decode(name, image)?)
}

/// Fits whole images into one `size`, with their `masks` and any boxes.
#[cfg(feature = "image")]
pub fn decode_scenes(
    dataset: &Dataset,
    name: &str,
    masks: &[&str],
    [height, width]: [usize; 2],
) -> Result<Dataset> {
    use ndbatch::Image;
    // Masks may have more than 8 bits, or colours.
    let channels = |mask: &str| {
        let decodes = |image: &Image| {
            dataset.select([mask]).and_then(|it| it.decode(mask, image.clone())?.get(&[0])).is_ok()
        };
        [Image::mask(), Image::gray16()].into_iter().find(decodes).unwrap_or(Image::rgb())
    };
    let fields =
        [(name, Image::rgb())].into_iter().chain(masks.iter().map(|&mask| (mask, channels(mask))));
    let scenes = dataset.decode_together(Image::rgb().letterbox(height, width), fields)?;
    if !dataset.field("boxes").is_ok_and(|boxes| boxes.is_sequence() && boxes.shape() == [4]) {
        return Ok(scenes);
    }
    let labels = dataset.field("labels").ok().filter(|it| it.is_sequence() && !it.is_text());
    Ok(scenes.follow_boxes(name, "boxes", labels.map(Field::name))?)
}

#[cfg(not(feature = "image"))]
pub fn decode_scenes(
    dataset: &Dataset,
    name: &str,
    _: &[&str],
    [height, width]: [usize; 2],
) -> Result<Dataset> {
    decode(dataset, name, Channels::Rgb, Resize::Exact(height, width), Exif::Apply)
}

#[cfg(feature = "image")]
pub fn named_as_masks(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).filter(|name| ndbatch::Image::names_a_mask(name)).collect()
}

#[cfg(not(feature = "image"))]
pub fn named_as_masks(_: &[String]) -> Vec<&str> {
    Vec::new()
}

/// Hands `each` the error of every sample in which a mask among the fields `names` differs from its
/// image in size or orientation.
#[cfg(feature = "image")]
pub fn find_misaligned(
    dataset: &Dataset,
    names: &[String],
    mut each: impl FnMut(&ndbatch::Error),
) -> Result<()> {
    let masks = named_as_masks(names).len();
    if masks == 0 || masks == names.len() {
        return Ok(());
    }
    let mut cropped = dataset.select(names)?;
    for name in names {
        cropped = cropped.decode(name, ndbatch::Image::gray().center_crop(1, 1))?;
    }
    for batch in cropped.batches(32).sequential().skip_bad_samples(usize::MAX) {
        for (_, error) in batch?.skipped() {
            if error.kind() == ndbatch::ErrorKind::Mismatch {
                each(error);
            }
        }
    }
    Ok(())
}

#[cfg(not(feature = "image"))]
pub fn find_misaligned(_: &Dataset, _: &[String], _: impl FnMut(&ndbatch::Error)) -> Result<()> {
    Ok(())
}

#[cfg(not(feature = "image"))]
pub fn decode(_: &Dataset, name: &str, _: Channels, _: Resize, _: Exif) -> Result<Dataset> {
    Err(crate::failure::Failure::usage(format!(
        "decoding field {name:?} needs ndbatch's `image` feature; install the command with \
         --features full"
    )))
}
