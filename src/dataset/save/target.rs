//! The files of one save, from the first that is begun to their all taking their names.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::guard::{InputGuard, Loss, Replacement};
use super::index::SaveIndex;
use super::names::OutputNames;
use super::options::SaveOptions;
use crate::error::{At, Result, error};
use crate::field::Field;
use crate::find::{FileName, shards_of};
use crate::format::{ArraySink, DenseLayout, Format, Sink, megatron, npz};
use crate::storage::{Commit, redacted};

pub(super) struct SaveTarget {
    names: OutputNames,
    pub(super) options: SaveOptions,
    pub(super) guard: InputGuard,
    /// The keys of the metadata that the user set.
    chosen_keys: BTreeSet<String>,
    /// What the format cannot hold of the fields, once they are known.
    format_losses: Vec<String>,
    commit: Commit,
    index: Option<SaveIndex>,
    /// The files that have been begun.
    files: Vec<PathBuf>,
    /// The shards that are finished, and how many there will be, if that is known.
    finished: usize,
    pub(super) shards: Option<usize>,
    /// The progress that was last reported.
    done: usize,
}

impl SaveTarget {
    /// `metadata` is that of the data being saved.
    pub(super) fn new(
        path: &Path,
        mut options: SaveOptions,
        metadata: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let commit = Commit::default();
        let located = commit.store().locate(path);
        let names =
            located.and_then(|path| OutputNames::new(path, &options)).at(&*redacted(path))?;
        let chosen_keys = options.own.metadata.keys().cloned().collect();
        options.own.metadata = metadata.clone().into_iter().chain(options.own.metadata).collect();
        let shards = options.shard_size.is_none().then_some(1);
        // Ranks would overwrite each other's index.
        let index = options
            .rank
            .is_none()
            .then(|| SaveIndex::new(commit.store(), &names.path, names.format, shards.is_none()))
            .flatten();
        Ok(Self {
            index,
            names,
            options,
            guard: InputGuard::default(),
            chosen_keys,
            format_losses: Vec::new(),
            commit,
            files: Vec::new(),
            finished: 0,
            shards,
            done: 0,
        })
    }

    pub(super) fn format(&self) -> Format {
        self.names.format
    }

    /// Where the next shard goes.
    pub(super) fn next_path(&self) -> PathBuf {
        self.names.shard(self.finished, self.shards.unwrap_or(0))
    }

    /// The writer of the next shard, which gets `count` samples if that is known. `ordered` is as
    /// for a pair.
    pub(super) fn sink(
        &mut self,
        fields: &[Field],
        count: Option<usize>,
        ordered: bool,
    ) -> Result<Box<dyn Sink>> {
        self.format_losses = self.format().losses(fields, &BTreeMap::new());
        let arrays = Vec::from_iter(fields.iter().map(|field| field.times(0)));
        let paths = self.names.files(&self.next_path(), &arrays, ordered)?;
        self.check_free(&paths)?;
        let sink =
            self.format().sink(self.commit.store(), &paths, fields, count, &self.options.own)?;
        self.files.extend(paths);
        Ok(sink)
    }

    /// The same for whole arrays of any shapes.
    pub(super) fn columns(&mut self, arrays: &[Field], ordered: bool) -> Result<ArraySink> {
        self.format_losses = self.format().losses(arrays, &BTreeMap::new());
        let paths = self.names.files(&self.next_path(), arrays, ordered)?;
        self.check_free(&paths)?;
        let columns = self.format().columns(&paths, arrays, true, &self.options.own)?;
        self.files.extend(paths);
        Ok(columns)
    }

    pub(super) fn report(&mut self, done: usize) -> Result<()> {
        self.done = done;
        self.options.report(done)
    }

    pub(super) fn finish_shard(&mut self, sink: Box<dyn Sink>) -> Result<()> {
        let go_on = || self.options.report(self.done);
        let mut files = sink.finish()?;
        // Of a pair, the half that is of some use alone appears last.
        files.sort_by_key(|it| {
            FileName::of(it.target()).half_of_pair().is_some_and(|it| it.1 == "images")
        });
        for mut file in files {
            let is_layout = file.target().extension().is_some_and(|it| it == "layout");
            if self.options.deflate {
                file = npz::deflate(file, go_on)?;
            } else if let Some(codec) = self.names.codec().filter(|_| !is_layout) {
                file = file.compressed(codec, go_on)?;
            }
            self.index.iter_mut().try_for_each(|index| index.add(&file))?;
            self.commit.add(file)?;
        }
        self.finished += 1;
        if self.shards.is_some() { self.commit.send(&go_on) } else { Ok(()) }
    }

    /// Fails now, and not after all the work, if the save would replace what it may not.
    pub(super) fn check(&self) -> Result<()> {
        let shards = self.earlier_shards()?;
        self.check_replaceable(&self.foreseen(&shards), &shards)
    }

    /// A sentence for each input that [`Self::check`] would refuse to replace.
    pub(super) fn lost_of_inputs(&self) -> Result<Vec<String>> {
        let shards = self.earlier_shards()?;
        let sentence = |Loss { path, what }| {
            format!("{} is not replaced, as that would destroy {what}", path.display())
        };
        Ok(self.losses(&self.foreseen(&shards), &shards).into_iter().map(sentence).collect())
    }

    /// Gives the files their names.
    pub(super) fn commit(mut self) -> Result<()> {
        if self.shards.is_none() {
            let counted = |path: &Path| OutputNames::counted(path, self.finished);
            self.files.iter_mut().for_each(|path| *path = counted(path));
            self.commit.retarget(counted);
            self.index.iter().for_each(|index| index.entries.retarget(counted));
        }
        let own = HashSet::<_>::from_iter(&self.files);
        let shards = self.earlier_shards()?;
        let mut outdated =
            Vec::from_iter(self.earlier(&shards).into_iter().filter(|old| !own.contains(old)));
        // What told how to read a file must not outlive it.
        let undescribed = self.files.iter().filter(|_| self.format() != Format::Dense);
        let layouts =
            Vec::from_iter(undescribed.chain(&outdated).map(|it| DenseLayout::path_beside(it)));
        for path in self.files.iter().chain(&outdated.clone()) {
            let [_, index] = megatron::paths(path);
            if !own.contains(&index) && megatron::index_beside(self.commit.store(), path)?.is_some()
            {
                outdated.push(index);
            }
        }
        outdated.extend(layouts);

        let replaced = [&self.files[..], &outdated].concat();
        self.check_replaceable(&replaced, &shards)?;
        outdated.into_iter().for_each(|old| self.commit.remove(old));
        let go_on = || self.options.report(self.done);
        self.commit.send(&go_on)?;
        // Syncing can take long, and this is the last moment to stop.
        go_on()?;
        let fs = self.commit.store().clone();
        self.commit.finish()?;
        self.index.into_iter().for_each(|index| index.write(&fs));
        Ok(())
    }

    /// The shards that the name has stood for until now, which would be read with new ones.
    fn earlier_shards(&self) -> Result<Vec<PathBuf>> {
        if !self.names.are_numbered() {
            return Ok(Vec::new());
        }
        let wholes = (self.format().descriptor().files)(&self.names.path);
        let shards = wholes.iter().map(|whole| shards_of(self.commit.store(), whole));
        let mut shards = shards.collect::<Result<Vec<_>>>()?.concat();
        shards.retain(|shard| !self.names.is_of_other_rank(shard));
        Ok(shards)
    }

    /// The earlier `shards`, and what would hide numbered files: one file of the name, or an index.
    fn earlier(&self, shards: &[PathBuf]) -> Vec<PathBuf> {
        if !self.names.are_numbered() {
            return Vec::new();
        }
        let mut index = self.names.path.clone();
        index.as_mut_os_string().push(".index.json");
        [shards, &(self.format().descriptor().files)(&self.names.path), &[index]].concat()
    }

    /// What is known to be replaced before anything is written.
    fn foreseen(&self, shards: &[PathBuf]) -> Vec<PathBuf> {
        [self.earlier(shards), (self.format().descriptor().files)(&self.next_path())].concat()
    }

    fn losses(&self, paths: &[PathBuf], shards: &[PathBuf]) -> Vec<Loss> {
        self.guard.losses(&Replacement {
            paths,
            shards,
            format: self.format(),
            metadata: &self.options.own.metadata,
            chosen_keys: &self.chosen_keys,
            format_losses: &self.format_losses,
        })
    }

    fn check_replaceable(&self, paths: &[PathBuf], shards: &[PathBuf]) -> Result<()> {
        self.check_free(paths)?;
        let Some(Loss { path, what }) = self.losses(paths, shards).into_iter().next() else {
            return Ok(());
        };
        let error = error!(
            Exists,
            "this file is part of the input, and replacing it would destroy what is not being \
             saved: {what}; save under another name"
        );
        Err(error.at(&*path))
    }

    /// Ranks do not wait for each other, so they replace nothing: if one failed, its old files
    /// would open with the new ones of the others.
    fn check_free(&self, paths: &[PathBuf]) -> Result<()> {
        let why = match (self.options.keep_existing, self.options.rank) {
            (true, _) => "",
            (_, Some(_)) => ", and ranks replace no files; remove it, or save under another name",
            _ => return Ok(()),
        };
        for path in paths.iter().flat_map(|path| [path.clone(), DenseLayout::path_beside(path)]) {
            if self.commit.store().stat(&path)?.is_some() {
                return Err(error!(Exists, "the file exists already{why}").at(&*path));
            }
        }
        Ok(())
    }
}
