//! HDF5 files that h5py wrote.

use crate::limits::{MIB, SLIGHT, file, read, read_within};

limits! {
    nested_groups: Unsupported, "limit of 32", (4 * MIB, MIB)
        => read(file("a.h5", include_bytes!("../hdf5/fixtures/deep.h5")));
    chunk: Unsupported, "chunks of 1073741824 bytes", SLIGHT
        => read_within(MIB, file("a.h5", include_bytes!("../hdf5/fixtures/large_chunks.h5")));
}
