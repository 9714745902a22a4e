//! Teaches ndbatch a format that it does not read: a folder of CSV files, each a chunk.
//! Shuffling, read-ahead and the memory budget come for free.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use ndbatch::ndarray::{Array1, Array2, s};
use ndbatch::{ChunkSource, ChunkTable, DType, Dataset, Field, Tensors};

const FILES: usize = 200;
const ROWS: usize = 500;

/// `0.csv`, `1.csv` and so on, each with `ROWS` lines of `x,y,label`.
struct CsvFolder {
    folder: PathBuf,
    fields: [Field; 2],
}

impl ChunkSource for CsvFolder {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn chunks(&self) -> ChunkTable {
        ChunkTable::equal(FILES * ROWS, ROWS)
    }

    fn read(&self, chunk: usize) -> Result<Tensors, Box<dyn Error + Send + Sync>> {
        let text = fs::read_to_string(self.folder.join(format!("{chunk}.csv")))?;
        let cells = text.lines().flat_map(|line| line.split(',')).map(str::parse);
        let table = Array2::<f32>::from_shape_vec((ROWS, 3), cells.collect::<Result<_, _>>()?)?;
        Ok(Tensors::new().with("point", table.slice(s![.., ..2])).with("label", table.column(2)))
    }
}

fn main() -> ndbatch::Result<()> {
    // The files are sorted by label, which is the worst case for a shuffle.
    let folder = tempfile::tempdir()?;
    for file in 0..FILES {
        let lines = (0..ROWS).map(|row| format!("{file}.5,{row},{}\n", 10 * file / FILES));
        fs::write(folder.path().join(format!("{file}.csv")), String::from_iter(lines))?;
    }

    let fields = [Field::new("point", DType::F32, [2]), Field::new("label", DType::F32, [])];
    let source = CsvFolder { folder: folder.path().to_owned(), fields };
    let dataset = Dataset::options().memory(1 << 20).from_source(source)?;
    for batch in dataset.batches(16).shuffle(7, 0).take(3) {
        let (points, labels): (Array2<f32>, Array1<usize>) = batch?.take_pair()?;
        println!("{} points with the labels {labels}", points.nrows());
    }
    Ok(())
}
