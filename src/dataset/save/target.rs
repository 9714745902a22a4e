//! The files of one save: their format, their names and their writers.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::SaveOptions;
use crate::dataset::find::{FileName, shards_of};
use crate::error::{Error, Result, ensure, error, list};
use crate::field::{DType, Field};
use crate::format::{
    DenseLayout, Format, Placed, Writer, cbf, dense, idx, npy, npz, safetensors, tensor_file,
};
use crate::storage::Commit;
use crate::view::pair;

pub(super) struct Target<'a> {
    path: &'a Path,
    name: FileName,
    pub(super) format: Format,
    options: &'a SaveOptions,
    metadata: BTreeMap<String, String>,
    commit: Commit,
    /// The progress that was last reported.
    done: usize,
}

impl<'a> Target<'a> {
    /// `metadata` is that of the data being saved.
    pub(super) fn new(
        path: &'a Path,
        options: &'a SaveOptions,
        metadata: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let name = FileName::of(path);
        let named = name.format().filter(|_| name.extension != "index.json");
        let implied = options.layout.as_ref().map(|_| Format::Dense);
        let format = options.format.or(named).or(implied).ok_or_else(|| {
            let endings = ".safetensors, .tensor, .npy, .npz, .cbf, .dense or .idx";
            error!(Invalid, "the name tells no format; end it in {endings}")
                .hint("or give one with `SaveOptions::format`")
        })?;
        options.check(format)?;
        let gzip = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        ensure!(
            gzip || !name.compressed,
            Unsupported,
            "the only compression that can be written is .gz"
        );
        ensure!(
            !gzip || format != Format::Npz,
            Unsupported,
            "an npz archive is not gzipped; deflate its arrays instead"
        );
        let metadata = metadata.clone().into_iter().chain(options.metadata.clone()).collect();
        Ok(Self { path, name, format, options, metadata, commit: Commit::default(), done: 0 })
    }

    /// The path of one of `count` shards, or with no shard size the one path.
    pub(super) fn shard(&self, number: usize, count: usize) -> PathBuf {
        match self.options.shard_size {
            Some(_) => {
                self.renamed(&format!("{}-{:05}-of-{count:05}", self.name.stem, number + 1), None)
            }
            None => self.path.to_owned(),
        }
    }

    /// The path with another stem and, for another IDX array, the rank and type to match.
    fn renamed(&self, stem: &str, array: Option<&Field>) -> PathBuf {
        let whole = self.path.file_name().unwrap_or_default().to_string_lossy();
        let mut tail = whole[self.name.stem.len()..].to_owned();
        if let (Some(array), Some(_)) = (array, self.name.idx_rank) {
            let word = match array.dtype {
                DType::U8 => "ubyte",
                DType::I8 => "byte",
                DType::I16 => "short",
                DType::I32 => "int",
                DType::F32 => "float",
                _ => "double",
            };
            let gzip = if self.name.compressed { ".gz" } else { "" };
            tail = format!("{}idx{}-{word}{gzip}", &tail[..1], array.shape.len().min(9));
        }
        self.path.with_file_name(format!("{stem}{tail}"))
    }

    /// A writer of these whole `arrays` to `path`. `ordered` is as for a pair.
    pub(super) fn writer(
        &mut self,
        path: &Path,
        arrays: &[Field],
        ordered: bool,
    ) -> Result<Box<dyn Writer>> {
        let samples = || arrays.iter().filter_map(|array| Some(array.of_samples()?.1));
        let placed = |blueprint| Placed::default().with_file(path, blueprint);
        let options = self.options;
        self.check_free(path)?;
        let sidecar = DenseLayout::path_beside(path);
        self.check_free(&sidecar)?;
        if self.format != Format::Dense {
            self.commit.remove(sidecar);
        }
        Ok(match (self.format, arrays) {
            (Format::Safetensors, _) => {
                Box::new(placed(safetensors::blueprint(arrays, &self.metadata)?)?)
            }
            (Format::TensorFile, _) => {
                Box::new(placed(tensor_file::blueprint(arrays, options.alignment.unwrap_or(8))?)?)
            }
            (Format::Npz, _) => Box::new(npz::Archive::new(path, arrays, options.deflate)?),
            (Format::Cbf, _) => Box::new(cbf::Chunks::new(
                path,
                &Vec::from_iter(samples()),
                options.chunk_size.unwrap_or(32 << 20),
            )?),
            (Format::Dense, _) => {
                let layout =
                    options.layout.clone().map_or_else(|| DenseLayout::of(samples()), Ok)?;
                Box::new(dense::Records::new(path, &Vec::from_iter(samples()), layout)?)
            }
            (Format::Npy, [array]) => Box::new(placed(npy::blueprint(array)?)?),
            (Format::Idx, [array]) => Box::new(placed(idx::blueprint(array)?)?),
            (Format::Idx, [_, _])
                if self.name.half_of_pair().is_some() && options.shard_size.is_none() =>
            {
                Box::new(self.pair(arrays, ordered)?)
            }
            (format, _) => return Err(too_many_arrays(format, arrays)),
        })
    }

    /// The named file, and its other half beside it.
    fn pair(&self, arrays: &[Field], ordered: bool) -> Result<Placed> {
        self.check_renamable()?;
        let [images, _] = pair(arrays.iter().map(Field::name).enumerate(), ordered)?;
        let (prefix, named) = self.name.half_of_pair().expect("checked by the caller");
        arrays.iter().enumerate().try_fold(Placed::default(), |placed, (at, array)| {
            let half = if at == images { "images" } else { "labels" };
            let path = if half == named {
                self.path.to_owned()
            } else {
                self.renamed(&format!("{prefix}{half}"), Some(array))
            };
            self.check_free(&path)?;
            placed.with_file(&path, idx::blueprint(array)?)
        })
    }

    fn check_free(&self, path: &Path) -> Result<()> {
        match self.options.keep_existing && path.symlink_metadata().is_ok() {
            true => Err(error!(Exists, "the file exists already").at(path)),
            false => Ok(()),
        }
    }

    /// Notes what the name has stood for until now, which would hide these shards or be read with
    /// them: one file, an index, or other shards.
    pub(super) fn replace_with_shards(&mut self, count: usize) -> Result<()> {
        self.check_renamable()?;
        let own: HashSet<_> = (0..count).map(|number| self.shard(number, count)).collect();
        let mut index = self.path.as_os_str().to_owned();
        index.push(".index.json");
        let earlier = shards_of(self.path).into_iter().filter(|old| !own.contains(old));
        for old in earlier.chain([self.path.to_owned(), index.into()]) {
            self.check_free(&old)?;
            self.commit.remove(DenseLayout::path_beside(&old));
            self.commit.remove(old);
        }
        Ok(())
    }

    fn check_renamable(&self) -> Result<()> {
        let is_text = self.path.file_name().is_some_and(|name| name.to_str().is_some());
        ensure!(is_text, Invalid, "expected a file name in UTF-8, to make the other names from");
        Ok(())
    }

    pub(super) fn report(&mut self, done: usize) -> Result<()> {
        self.done = done;
        self.options.report(done)
    }

    pub(super) fn finish_file(&mut self, writer: Box<dyn Writer>) -> Result<()> {
        for (number, file) in writer.finish()?.into_iter().enumerate() {
            let is_layout = self.format == Format::Dense && number > 0;
            let file = if self.name.compressed && !is_layout {
                file.gzip(|| self.options.report(self.done))?
            } else {
                file
            };
            self.commit.add(file)?;
        }
        Ok(())
    }

    pub(super) fn commit(self) -> Result<()> {
        // Syncing can take long, and this is the last moment to stop.
        self.options.report(self.done)?;
        self.commit.finish()
    }
}

fn too_many_arrays(format: Format, arrays: &[Field]) -> Error {
    let found = list(arrays.iter().map(Field::name));
    let or_pair = match format {
        Format::Idx => ", name an unsharded pair like train-images-idx3-ubyte,",
        _ => "",
    };
    error!(
        Field,
        "{format} files hold one array, found {found}; choose one{or_pair} or use .npz or .safetensors"
    )
}
