//! The arrays of a file as candidates for fields: each with its split and its names.

use super::file::File;
use super::names::{Split, are_splits, take_split};
use super::shards::Shards;
use crate::format::{Entry, Format, UNNAMED};
use crate::tensors::Tensors;

pub(super) struct Array {
    pub(super) split: Split,
    /// Without the split word.
    pub(super) field: String,
    /// As it is stored, which is how it can be asked for from any split.
    pub(super) full_name: String,
    /// Whether it is a field only if it is asked for.
    pub(super) optional: bool,
    pub(super) content: Content,
}

pub(super) enum Content {
    Readable(Entry),
    /// Its name, and its type, which we do not read.
    Skipped((String, String)),
    /// It stands in for whatever a broken file should hold.
    Unknown,
}

impl Shards {
    /// The arrays of one of these files. Those with no split word are of the shards' split.
    pub(super) fn arrays(&self, file: &File) -> Vec<Array> {
        let contents = match &file.contents {
            Ok(tensors) => contents(tensors),
            Err(_) => vec![(UNNAMED.to_owned(), Content::Unknown)],
        };
        // Names that a user gave in memory or in a layout are fields as they stand.
        let has_splits = !matches!(file.format(), None | Some(Format::Dense))
            && are_splits(contents.iter().map(|(name, content)| (&name[..], content.rows())));
        let is_lone = file.is_lone() && contents.len() == 1;
        let array = |(name, content): (String, Content)| {
            let optional = file.optional == Some(&name);
            let (split, field, full_name) = match take_split(&name).filter(|_| has_splits) {
                _ if is_lone => {
                    (self.split, self.field.clone(), self.full_name.clone().unwrap_or(name))
                }
                Some((split, rest)) if rest.is_empty() => (Some(split), UNNAMED.to_owned(), name),
                Some((split, rest)) => (Some(split), rest, name),
                None => (self.split, name.clone(), name),
            };
            Array { split, field, full_name, optional, content }
        };
        contents.into_iter().map(array).collect()
    }
}

impl Content {
    fn rows(&self) -> Option<usize> {
        match self {
            Self::Readable(entry) => entry.field.shape.first().copied(),
            _ => None,
        }
    }
}

fn contents(tensors: &Tensors) -> Vec<(String, Content)> {
    let readable = |entry: Entry| (entry.field.name.clone(), Content::Readable(entry));
    let skipped = |array: &(String, String)| (array.0.clone(), Content::Skipped(array.clone()));
    tensors.entries().map(readable).chain(tensors.skipped().iter().map(skipped)).collect()
}
