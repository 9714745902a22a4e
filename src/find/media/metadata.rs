//! Opens a folder by its `metadata` tables, whose rows are the samples and name their files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::tree::{MediaTree, Medium};
use crate::element::Samples;
use crate::error::{At, Error, Result, ensure, error, list};
use crate::field::Field;
use crate::find::named_files;
use crate::find::opened::Provenance;
use crate::find::options::Options;
use crate::find::tables::open_shards;
use crate::format::Entry;
use crate::format::files::{self, Paths};
use crate::load;
use crate::storage::FileSystem;
use crate::template::Template;
use crate::tensors::{Omission, Tensors};
use crate::view::Plan;

pub(super) struct Metadata(Vec<Arc<Tensors>>);

impl Metadata {
    /// The tables that describe a `split`: its own, or else the nearest above it.
    pub(super) fn open(
        fs: &FileSystem,
        root: &MediaTree,
        split: &MediaTree,
        options: &Options,
    ) -> Result<Self> {
        let has_table = |folder: &&MediaTree| !folder.tables.is_empty();
        let mut homes = Vec::from_iter(split.all().into_iter().filter(has_table));
        if homes.is_empty() {
            let mut above = root.all().into_iter().filter(|it| split.path.starts_with(&it.path));
            homes.extend(above.rfind(has_table));
        }
        let only = |home: &&MediaTree| match &home.tables[..] {
            [only] => Ok(only.clone()),
            tables => {
                let found = list(tables.iter().map(|path| path.display()));
                Err(error!(Mismatch, "found {found}, which may disagree; keep one"))
            }
        };
        let paths = homes.iter().map(only).collect::<Result<Vec<_>>>()?;
        let tables = if paths.is_empty() { Vec::new() } else { open_shards(fs, &paths, options)? };
        Ok(Self(tables.into_iter().map(Arc::new).collect()))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why the tables are of no use, if one names no files.
    pub(super) fn fault(&self) -> Option<Error> {
        let table =
            self.0.iter().find(|it| !it.fields().iter().any(|it| files_of(it).is_some()))?;
        let found = list(table.fields().iter().map(|field| format!("{:?}", field.name)));
        let error =
            error!(Field, "expected a column \"file_name\" to name the images, found {found}");
        Some(error.at(table.path()))
    }

    /// The rows that name files of the `split`.
    pub(super) fn plan(
        self,
        fs: &FileSystem,
        split: &MediaTree,
        budget: u64,
        provenance: &mut Provenance,
    ) -> Result<Plan> {
        let mut parts = Vec::new();
        let mut named = 0;
        for table in &self.0 {
            let entries = entries(fs, table, &split.path, split.medium, budget).at(table.path())?;
            if let Some(first) = entries.first() {
                named += first.field.shape[0] * table.fields().iter().flat_map(files_of).count();
                parts.push(Plan::from_entries(&entries, budget)?);
            }
        }
        ensure!(!parts.is_empty(), NotData, "no row of the metadata names a file in this folder");
        let plan = Plan::concat(&Vec::from_iter(&parts))?;
        if named != split.count {
            let rows = plan.len();
            let images = split.count;
            provenance.notes.push(format!(
                "the metadata has {rows} rows for {images} {}, and the rows are the samples",
                split.medium.words()[1]
            ));
        }
        provenance.files.extend(self.0.iter().filter_map(|it| it.path().map(PathBuf::from)));
        provenance.skipped.extend_from_slice(self.0[0].skipped());
        for table in &self.0 {
            let columns = table.fields().iter().filter(|column| files_of(column).is_some());
            let omitted = columns.map(|it| Omission::array(it.name(), "the names of the images"));
            provenance.inputs.push(Arc::new(Tensors::clone(table).omitting(omitted)));
        }
        Ok(plan)
    }
}

/// The field that a column of file names becomes. It is empty for the main one, `file_name`.
fn files_of(column: &Field) -> Option<&str> {
    let (field, ending) = column.name.split_at_checked(column.name.len().checked_sub(9)?)?;
    let field = if field.is_empty() { Some(field) } else { field.strip_suffix('_') };
    field.filter(|_| ending.eq_ignore_ascii_case("file_name") && column.is_text())
}

/// The fields of a table's rows whose files are `within` a folder, those of files first. The other
/// columns are held in memory, or each sample of a shuffle would cost a chunk of the table.
fn entries(
    fs: &FileSystem,
    table: &Tensors,
    within: &Path,
    medium: Medium,
    budget: u64,
) -> Result<Vec<Entry>> {
    let home = table.path().and_then(Path::parent).unwrap_or(within);
    let plan = Plan::from_entries(&Vec::from_iter(table.entries()), budget)?;
    let (mut named, others): (Vec<_>, Vec<_>) =
        (0..plan.fields().len()).partition(|&at| files_of(&plan.fields()[at]).is_some());
    let field_of = |at: usize| {
        files_of(&plan.fields()[at]).filter(|it| !it.is_empty()).unwrap_or(medium.field())
    };
    named.sort_by_key(|&at| field_of(at) != medium.field());
    let mut names = named.iter().map(|&at| file_names(&plan, at)).collect::<Result<Vec<_>>>()?;

    let is_shared = !home.starts_with(within);
    let is_own = |&row: &usize| !is_shared || home.join(&*names[0][row]).starts_with(within);
    let rows = Vec::from_iter((0..plan.len()).filter(is_own));
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let mut entries = Vec::new();
    for (&at, names) in named.iter().zip(&mut names) {
        let mut paths = Paths::default();
        paths.extend(home, rows.iter().map(|&row| std::mem::take(&mut names[row])));
        entries.push(files::entry(fs, home, field_of(at), paths)?);
    }
    let plan = if is_shared { plan.subset(rows)? } else { plan };
    for at in others {
        let mut all: Option<Samples> = None;
        load::scan_field(&plan, at, |samples, _| match &mut all {
            Some(all) => all.append(&samples),
            none => {
                *none = Some(samples);
                Ok(())
            }
        })?;
        entries
            .extend(all.map(|all| Entry::held(&plan.fields()[at], plan.len(), &all)).transpose()?);
    }
    Ok(entries)
}

fn file_names(plan: &Plan, column: usize) -> Result<Vec<Box<OsStr>>> {
    let names = plan.reordered(&[column]).rename(plan.fields()[column].name(), "name")?;
    let template = Template::parse("{name}")?;
    named_files::filled(&named_files::rows(&names, &template)?, &template)
}
