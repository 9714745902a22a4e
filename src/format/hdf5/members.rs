//! The members of a group. The library's own listing fails as a whole for one that it cannot read, and hides links.

use hdf5_reader::btree_v1::collect_btree_v1_leaves_storage;
use hdf5_reader::btree_v2::{BTreeV2Header, BTreeV2Record, collect_btree_v2_records_storage};
use hdf5_reader::error::Result;
use hdf5_reader::fractal_heap::{FractalHeap, FractalHeapDirectBlockCache};
use hdf5_reader::io::Cursor;
use hdf5_reader::local_heap::LocalHeap;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::link::{self, LinkMessage, LinkTarget};
use hdf5_reader::messages::link_info::LinkInfoMessage;
use hdf5_reader::messages::symbol_table_msg::SymbolTableMessage;
use hdf5_reader::symbol_table::SymbolTableNode;
use hdf5_reader::{Hdf5File, Storage};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GroupMember {
    pub(super) name: String,
    pub(super) is_in_other_file: bool,
}

impl From<&LinkMessage> for GroupMember {
    fn from(link: &LinkMessage) -> Self {
        Self {
            name: link.name.clone(),
            is_in_other_file: matches!(link.target, LinkTarget::External { .. }),
        }
    }
}

/// A file's storage, with the bytes in its addresses and in its lengths.
#[derive(Clone, Copy)]
struct Structures<'a>(&'a dyn Storage, u8, u8);

/// Those of the group at `address`, in the order of their names.
pub(super) fn members(file: &Hdf5File, address: u64) -> Result<Vec<GroupMember>> {
    let structures =
        Structures(file.storage(), file.superblock().offset_size, file.superblock().length_size);
    let mut members = Vec::new();
    for message in &file.get_or_parse_header(address)?.messages {
        match message {
            HdfMessage::Link(link) => members.push(link.into()),
            HdfMessage::LinkInfo(info) => members.extend(in_heap(structures, info)?),
            HdfMessage::SymbolTable(table) => members.extend(in_symbol_table(structures, table)?),
            _ => {}
        }
    }
    members.sort();
    members.dedup();
    Ok(members)
}

fn in_heap(
    Structures(storage, offsets, lengths): Structures,
    info: &LinkInfoMessage,
) -> Result<Vec<GroupMember>> {
    if Cursor::is_undefined_offset(info.fractal_heap_address, offsets) {
        return Ok(Vec::new());
    }
    let heap = FractalHeap::parse_at_storage(storage, info.fractal_heap_address, offsets, lengths)?;
    let tree =
        BTreeV2Header::parse_at_storage(storage, info.btree_name_index_address, offsets, lengths)?;
    let mut cache = FractalHeapDirectBlockCache::default();
    let mut members = Vec::new();
    for record in
        collect_btree_v2_records_storage(storage, &tree, offsets, lengths, None, &[], None)?
    {
        if let BTreeV2Record::LinkNameHash { heap_id, .. } = record {
            let bytes =
                heap.get_object_storage_cached(&heap_id, storage, offsets, lengths, &mut cache)?;
            members.push(
                (&link::parse(&mut Cursor::new(&bytes), offsets, lengths, bytes.len())?).into(),
            );
        }
    }
    Ok(members)
}

fn in_symbol_table(
    Structures(storage, offsets, lengths): Structures,
    table: &SymbolTableMessage,
) -> Result<Vec<GroupMember>> {
    let heap = LocalHeap::parse_at_storage(storage, table.heap_address, offsets, lengths)?;
    let names = storage.read_range(heap.data_segment_address, heap.data_segment_size as usize)?;
    let heap = LocalHeap { data_segment_address: 0, ..heap };
    let mut members = Vec::new();
    for (_, node) in collect_btree_v1_leaves_storage(
        storage,
        table.btree_address,
        offsets,
        lengths,
        None,
        &[],
        None,
    )? {
        // A node's head ends in the number of its entries.
        let count = Cursor::new(&storage.read_range(node.saturating_add(6), 2)?).read_u16_le()?;
        let bytes =
            storage.read_range(node, 8 + usize::from(count) * (2 * usize::from(offsets) + 24))?;
        for entry in SymbolTableNode::parse(&mut Cursor::new(&bytes), offsets, lengths)?.entries {
            members.push(GroupMember {
                name: heap.get_string(entry.link_name_offset, &names)?,
                is_in_other_file: false,
            });
        }
    }
    Ok(members)
}
