//! Walks the groups of a file, and makes entries of its arrays.

use std::collections::HashSet;
use std::sync::Arc;

use super::members::{GroupMember, members};
use hdf5_reader::error::Error as LibraryError;
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::dataspace::DataspaceType;
use hdf5_reader::messages::layout::DataLayout;

use super::cell::{self, CellContent};
use super::chunk_list::ChunkIndex;
use super::conventions::{ArrayUse, Attributes, missing_markers};
use super::file::{Container, call, damaged};
use super::filters::FilterChain;
use super::grid::{ChunkGrid, ChunkedArray};
use super::table::{ArrayFacts, ElementStore, ElementTable};
use crate::element::{Block, Values};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::field::{check_distinct, check_shape};
use crate::format::{Entry, Format, Header, Place, ReadOptions, check_count, check_fits};
use crate::storage::Blob;

const MAX_DEPTH: usize = 32;

/// A chunk is unpacked whole, so it may take this much or the budget. HDF5 itself allows 4 GiB.
const LEAST_CHUNK_LIMIT: u64 = 64 << 20;

struct TreeWalk {
    file: Arc<Container>,
    budget: u64,
    header: Header,
    /// Texts and coordinates, which are fields if they are as long as some other array.
    doubtful: HashSet<String>,
    /// The addresses of the groups above the present one.
    above: Vec<u64>,
    /// How many groups and arrays have been met.
    visits: usize,
}

pub(super) fn read(blob: &Arc<dyn Blob>, options: &ReadOptions) -> Result<Header> {
    let file = Arc::new(Container::open(blob)?);
    let mut walk = TreeWalk {
        file: Arc::clone(&file),
        budget: options.budget.unwrap_or(1 << 30),
        header: Header::new(Format::Hdf5, Vec::new()),
        doubtful: HashSet::new(),
        above: Vec::new(),
        visits: 0,
    };
    walk.group(&call(|| file.library.root_group())?, "")?;
    let TreeWalk { mut header, doubtful, .. } = walk;
    check_distinct(header.entries.iter().map(|entry| entry.field.name()))?;
    let rows = |entry: &Entry| entry.field.shape.first().copied();
    let lens: HashSet<_> =
        header.entries.iter().filter(|it| !doubtful.contains(it.field.name())).map(rows).collect();
    for entry in header.entries.extract_if(.., |it| !lens.is_empty() && !lens.contains(&rows(it))) {
        let what = if entry.field.is_text() {
            "texts that are not one for each sample"
        } else {
            "the coordinates of an axis"
        };
        header.skipped.push((entry.field.name.clone(), what.to_owned()));
        header.on_request.push(entry);
    }

    Ok(header)
}

impl TreeWalk {
    /// `prefix` is what the names of the group's members start with.
    fn group(&mut self, group: &Group, prefix: &str) -> Result<()> {
        // A link may lead back up.
        if self.above.contains(&group.address()) {
            return Ok(());
        }
        ensure!(
            self.above.len() < MAX_DEPTH,
            Unsupported,
            "its groups are nested past the limit of {MAX_DEPTH}"
        );
        let attributes = Attributes::new(&call(|| group.attributes())?);
        if let Some(what) = attributes.group_stands_for() {
            self.skip(prefix.trim_end_matches('.'), what);
            return Ok(());
        }
        self.describe(prefix, attributes);
        let members = call(|| members(&self.file.library, group.address()))?;
        self.visits += members.len();
        check_count(self.visits)?;
        self.above.push(group.address());
        // MATLAB keeps the contents of cells and objects in these.
        for member in
            members.iter().filter(|it| !["#refs#", "#subsystem#"].contains(&it.name.as_str()))
        {
            let name = format!("{prefix}{}", member.name);
            match self.member(group, member, &name) {
                Ok(None) => {}
                Ok(Some(below)) => self.group(&below, &format!("{name}."))?,
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    self.skip(&name, &error.message())
                }
                Err(error) => return Err(error.within(format_args!("{name:?}"))),
            }
        }
        self.above.pop();
        Ok(())
    }

    /// Adds a member that is an array, and gives one that is a group. An error that is `Unsupported` says what it holds.
    fn member(&mut self, group: &Group, member: &GroupMember, name: &str) -> Result<Option<Group>> {
        ensure!(!member.is_in_other_file, Unsupported, "a link to another file");
        let array = call(|| match group.dataset(&member.name) {
            Err(LibraryError::DatasetNotFound(_)) => Ok(None),
            array => array.map(Some),
        })?;
        match array {
            Some(array) => self.array(array, name).map(|()| None),
            None => call(|| group.group(&member.name)).map(Some),
        }
    }

    fn skip(&mut self, name: &str, what: &str) {
        self.header.skipped.push((name.to_owned(), what.to_owned()));
    }

    fn describe(&mut self, prefix: &str, attributes: Attributes) {
        self.header
            .metadata
            .extend(attributes.0.into_iter().map(|(key, value)| (format!("{prefix}{key}"), value)));
    }

    fn array(&mut self, array: hdf5_reader::Dataset, name: &str) -> Result<()> {
        let attributes = Attributes::new(&call(|| Ok(array.attributes()))?);
        let array_use = attributes.array_use();
        let entries = match array_use {
            ArrayUse::Hidden => return Ok(()),
            ArrayUse::Unreadable(what) => return Err(error!(Unsupported, "{what}")),
            _ => self.entries(array, name)?,
        };
        self.describe(&format!("{name}."), attributes);
        for entry in entries {
            if let ArrayUse::OnRequest(what) = &array_use {
                self.skip(entry.field.name(), what);
                self.header.on_request.push(entry);
                continue;
            }
            if matches!(array_use, ArrayUse::Coordinates) || entry.field.is_text() {
                self.doubtful.insert(entry.field.name.clone());
            }
            self.header.entries.push(entry);
        }
        Ok(())
    }

    fn entries(&mut self, array: hdf5_reader::Dataset, name: &str) -> Result<Vec<Entry>> {
        let has_usual_bits = cell::has_usual_bits(array.dtype(), &call(|| array.raw_datatype())?);
        ensure!(
            has_usual_bits,
            Unsupported,
            "numbers whose bits are laid out in a way of their own, such as bfloat16"
        );
        let element = call(|| array.raw_element_size())?;
        // A lone value is read as an array of one.
        let shape = if array.ndim() == 0 { vec![1] } else { array.shape().to_vec() };
        let axes = Vec::from_iter(
            shape.iter().map(|&it| usize::try_from(it).unwrap_or(usize::MAX)).chain([element]),
        );
        check_shape(&axes)?;
        let mut parts = Vec::new();
        let mut fields = Vec::new();
        for part in cell::parts(array.dtype()) {
            match part.and_then(|it| {
                Ok((it.field(name, &shape[1..]).map_err(|what| (it.suffix.clone(), what))?, it))
            }) {
                Ok((_, part))
                    if part.offset.saturating_add(part.size(array.vlen_reference_size()))
                        > element
                        || element == 0 =>
                {
                    return Err(damaged("a member lies outside its record"));
                }
                Ok((field, part)) => {
                    fields.push(field);
                    parts.push(part);
                }
                Err((suffix, what)) => self.skip(&format!("{name}{suffix}"), what),
            }
        }
        let store = self.store(&array, &shape, element)?;
        let markers = match cell::number(array.dtype()) {
            Ok(encoding) => missing_markers(&call(|| Ok(array.attributes()))?, encoding),
            Err(_) => Vec::new(),
        };
        if let (ElementStore::Contiguous(blob, start), [part], [field]) =
            (&store, &parts[..], &fields[..])
            && let CellContent::Number(encoding, _) = part.content
            && part.size(0) == element
            && markers.is_empty()
        {
            let (mut entry, _) = Entry::row_major(
                blob,
                field.name(),
                encoding,
                &[array.shape(), &part.axes].concat(),
                *start,
            )?;
            entry.field.meaning = field.meaning.clone();
            return Ok(vec![entry]);
        }
        let len = shape[0] as usize;
        let blob = Arc::clone(&self.file.blob);
        let facts = ArrayFacts {
            blob,
            array,
            name: name.to_owned(),
            shape,
            element,
            parts,
            markers,
            budget: self.budget,
        };
        let table = Arc::new(ElementTable::new(facts, store, &fields)?);
        let entry = |(field, column): (&crate::Field, _)| Entry {
            field: field.times(len),
            place: Place::Table(Arc::clone(&table) as _, column),
        };
        Ok(fields.iter().zip(0..).map(entry).collect())
    }

    /// The library's own account of an array hides where its elements are, so this goes by its header.
    fn store(
        &self,
        array: &hdf5_reader::Dataset,
        shape: &[u64],
        element: usize,
    ) -> Result<ElementStore> {
        let messages = call(|| self.file.library.get_or_parse_header(array.address()))?;
        let mut layout = None;
        let mut filters = Vec::new();
        let mut fill = None;
        for message in &messages.messages {
            match message {
                HdfMessage::DataLayout(it) => layout = Some(&it.layout),
                HdfMessage::FilterPipeline(it) => filters.clone_from(&it.filters),
                HdfMessage::FillValue(it) => {
                    fill = fill.or(it.value.clone().filter(|it| !it.is_empty()))
                }
                HdfMessage::ExternalFiles(_) => {
                    return Err(error!(Unsupported, "values that are in other files"));
                }
                HdfMessage::Dataspace(it) if it.dataspace_type == DataspaceType::Null => {
                    return Err(error!(Unsupported, "no values at all"));
                }
                _ => {}
            }
        }
        let bytes = shape.iter().product::<u64>() * element as u64;
        let contiguous = |blob: Arc<dyn Blob>, start: u64| {
            let field = crate::Field::new(
                "",
                crate::DType::U8,
                Vec::from_iter(shape.iter().map(|&it| it as usize)),
            );
            check_fits(&field, start, start.saturating_add(bytes), blob.len()?)?;
            Ok(ElementStore::Contiguous(blob, start))
        };
        let (address, kind, chunk) = match layout.ok_or_else(|| damaged("it has no layout"))? {
            DataLayout::Compact { data } => {
                return contiguous(Arc::new(Block::from(Values::U8(data.clone()))), 0);
            }
            DataLayout::Contiguous { address, .. } => match self.file.offset(*address) {
                Some(start) => return contiguous(Arc::clone(&self.file.blob), start),
                // Nothing was written, which is as if no chunk was.
                None => (*address, None, vec![1; shape.len()]),
            },
            DataLayout::Chunked { address, chunk_indexing, .. } => {
                (*address, chunk_indexing.clone(), array.chunks().unwrap_or_default())
            }
        };
        let chunk_bytes =
            chunk.iter().fold(element as u64, |bytes, &axis| bytes.saturating_mul(axis.into()));
        let limit = self.budget.max(LEAST_CHUNK_LIMIT);
        ensure!(
            chunk_bytes <= limit,
            Unsupported,
            "chunks of {chunk_bytes} bytes, which need a memory budget of as many"
        );
        let fill = fill.unwrap_or_else(|| vec![0; element]);
        if chunk.len() != shape.len() || chunk_bytes == 0 || fill.len() != element {
            return Err(damaged("its chunks or its fill value do not fit it"));
        }
        let has_plain_edges =
            kind.is_some() && !filters.is_empty() && self.has_plain_edges(array, &chunk)?;
        let largest = array.max_dims().unwrap_or(shape).to_vec();
        let index = ChunkIndex { address, kind, shape: shape.to_vec(), largest, chunk, element };
        let filters = FilterChain::new(filters, element, chunk_bytes as usize)
            .map_err(|what| error!(Unsupported, "{what}"))?;
        let array =
            ChunkedArray { file: Arc::clone(&self.file), index, filters, has_plain_edges, fill };
        Ok(ElementStore::Chunked(Box::new(ChunkGrid::new(Arc::new(array), false))))
    }

    /// The library drops this flag, so it is looked up where the array's header declares its `chunk`.
    fn has_plain_edges(&self, array: &hdf5_reader::Dataset, chunk: &[u32]) -> Result<bool> {
        let start = self.file.offset(array.address()).unwrap_or(0);
        let len = 2048 + call(|| array.raw_datatype())?.len();
        let header = self.file.blob.read_up_to(start, len)?;
        let flags = header.windows(6).find_map(|it| match *it {
            [4 | 5, 2, flags @ 0..4, axes, 1..=4, first]
                if usize::from(axes) == chunk.len() + 1 && first == chunk[0] as u8 =>
            {
                Some(flags)
            }
            _ => None,
        });
        Ok(flags.is_some_and(|flags| flags & 1 != 0))
    }
}
