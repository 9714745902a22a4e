//! Says what a file is when it is none of our formats, and what to do with it.

use crate::error::{Error, Remedy, error};

const UNPACK: &str = "unpack it first";
const RESAVE: &str = "save its arrays as .npy, .npz or .safetensors";
const EXPORT: &str = "export it as CSV or Parquet";
const ONE_SAMPLE: &str =
    "decode such files in a `ChunkSource`, or save their values together as .npy or .npz";
const NETCDF: &str = "convert it with `nccopy -k nc4`, or save its arrays as .npz";
const PICKLE: &str = "a Python pickle, which is never evaluated";
const RECORDINGS: &str = "open the folder that holds the recordings";
const PICTURES: &str = "open the folder that holds the images";

/// Something that is known by the bytes at an offset.
pub(super) struct Foreign {
    offset: usize,
    magic: &'static [u8],
    what: &'static str,
    advice: &'static str,
}

const fn at(
    offset: usize,
    magic: &'static [u8],
    what: &'static str,
    advice: &'static str,
) -> Foreign {
    Foreign { offset, magic, what, advice }
}

/// Each is long enough that records do not begin so by chance.
const SIGNATURES: &[Foreign] = &[
    at(0, b"\x04\x22\x4d\x18", "compressed with lz4", UNPACK),
    at(0, b"7z\xbc\xaf\x27\x1c", "a 7z archive", UNPACK),
    at(0, b"Rar!\x1a\x07", "a RAR archive", UNPACK),
    at(0, b"\x80\x02}q", PICKLE, RESAVE),
    at(0, b"\x80\x03}q", PICKLE, RESAVE),
    at(0, b"\x80\x04\x95", PICKLE, RESAVE),
    at(0, b"\x80\x05\x95", PICKLE, RESAVE),
    at(2, b"cnumpy", PICKLE, RESAVE),
    at(
        0,
        b"MATLAB 5",
        "a MATLAB file of version 5 to 7",
        "save it with `-v7.3`, or load it with SciPy and save its arrays as .npz",
    ),
    at(0, b"\x0e\x03\x13\x01", "an HDF4 file", RESAVE),
    at(0, b"CDF\x01", "a NetCDF file of version 3", NETCDF),
    at(0, b"CDF\x02", "a NetCDF file of version 3", NETCDF),
    at(0, b"CDF\x05", "a NetCDF file of version 3", NETCDF),
    at(0, b"SIMPLE  =", "a FITS file", RESAVE),
    at(0, b"GGUF", "a GGUF model", RESAVE),
    at(0, b"RDX2\n", "an R data file", EXPORT),
    at(0, b"RDX3\n", "an R data file", EXPORT),
    at(0, b"<stata_dta>", "a Stata file", EXPORT),
    at(0, b"$FL2", "an SPSS file", EXPORT),
    at(0, b"SQLite format 3\0", "an SQLite database", EXPORT),
    at(8, b"DUCK", "a DuckDB database", EXPORT),
    at(0, b"Obj\x01", "an Avro file", EXPORT),
    at(0, b"FEA1", "a Feather file of version 1", EXPORT),
    at(0, b"\xd0\xcf\x11\xe0", "an Excel workbook or another Office file", "export it as CSV"),
    at(16, b"\xde\xc0\xef\xbe", "an LMDB database", RESAVE),
    at(0, b"\x0a\x23\xd7\xce", "an MXNet RecordIO file", RESAVE),
    at(0, b"TNTIDX\0\0", "an old fairseq index", "write it again with `--dataset-impl mmap`"),
    at(0, b"\x8a\xd8\x34\x01", "an llm.c file of multiple-choice examples", RESAVE),
    at(0, b"%%MatrixMarket", "a Matrix Market file", "load it with SciPy, and save it as .npy"),
    at(344, b"n+1\0", "a NIfTI volume", ONE_SAMPLE),
    at(128, b"DICM", "a DICOM image", ONE_SAMPLE),
    at(0, b"NRRD000", "an NRRD volume", ONE_SAMPLE),
    at(8, b"WAVEfmt", "a WAV recording", RECORDINGS),
    at(0, b"fLaC", "a FLAC recording", RECORDINGS),
    at(0, b"OggS\0", "an Ogg recording", RECORDINGS),
    at(0, b"\x89PNG\r\n", "a PNG image", PICTURES),
    at(6, b"JFIF\0", "a JPEG image", PICTURES),
    at(6, b"Exif\0", "a JPEG image", PICTURES),
    at(8, b"WEBPVP8", "a WebP image", PICTURES),
];

impl Foreign {
    pub(super) fn of(head: &[u8]) -> Option<&'static Self> {
        let begins =
            |it: &Self| head.get(it.offset..).is_some_and(|rest| rest.starts_with(it.magic));
        SIGNATURES.iter().find(|it| begins(it))
    }

    /// Whether no layout can describe it, even one that skips a header.
    pub(super) fn is_compressed(&self) -> bool {
        self.advice == UNPACK
    }

    pub(super) fn error(&self) -> Error {
        not_data(self.what, self.advice)
    }
}

fn not_data(what: &str, advice: &str) -> Error {
    error!(NotData, "this is {what}; {advice}")
}

/// `head` less a byte order mark and white space.
pub(super) fn text(head: &[u8]) -> &[u8] {
    head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start()
}

pub(super) const LFS: &[u8] = b"version https://git-lfs";

/// What a download leaves under the data's name when it goes wrong.
pub(super) fn failed_download(head: &[u8]) -> Option<Error> {
    let text = text(head).to_ascii_lowercase();
    let tags =
        ["<!doctype", "<html", "<head", "<body", "<?xml", "<!--", "<meta", "<script", "<title"];
    let problem = if head.is_empty() {
        "the file is empty; download it again"
    } else if text.starts_with(LFS) {
        "this is a Git LFS pointer, not the data; fetch that with `git lfs pull`"
    } else if tags.iter().any(|tag| text.starts_with(tag.as_bytes())) {
        "this is a web page (HTML), not data; the download failed, so try it again"
    } else if is_refusal(&String::from_utf8_lossy(text.trim_ascii())) {
        let answer = String::from_utf8_lossy(self::text(head));
        return Some(error!(
            NotData,
            "this is a server's answer, {:?}, and no data; the download failed, so try it again",
            answer.trim()
        ));
    } else {
        return None;
    };
    Some(error!(NotData, "{problem}"))
}

/// Whether all of a file, in lower case, is one line of a server that would not give it.
fn is_refusal(text: &str) -> bool {
    const PHRASES: [&str; 10] = [
        "access denied",
        "bad gateway",
        "bad request",
        "forbidden",
        "internal server error",
        "invalid username",
        "is restricted",
        "not found",
        "too many requests",
        "unauthorized",
    ];
    let is_one_answer = text.len() < 300 && !text.contains(['\n', '\r', '\t']);
    let is_json =
        ["{\"error", "{\"message\"", "{\"detail\""].iter().any(|start| text.starts_with(start));
    is_one_answer
        && (is_json || !text.contains([',', ';', '{']))
        && PHRASES.iter().any(|it| text.contains(it))
}

/// Whether `head` is UTF-8 with no control characters, but for one that it may have cut in two.
pub(super) fn is_text(head: &[u8]) -> bool {
    head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
        && str::from_utf8(head).err().is_none_or(|cut| cut.error_len().is_none())
}

/// The error for what is no table in text, whatever its name says.
pub(super) fn known(head: &[u8]) -> Option<Error> {
    let signed = || Foreign::of(head).filter(|_| !is_text(head)).map(Foreign::error);
    failed_download(head).or_else(signed).or_else(|| lines(head))
}

/// Data in lines of text that are no rows of a table.
fn lines(head: &[u8]) -> Option<Error> {
    let text = String::from_utf8_lossy(text(head)).to_ascii_lowercase();
    let line = text.lines().find(|line| !line.is_empty() && !line.starts_with('%'))?;
    let words = Vec::from_iter(line.split_ascii_whitespace().take(3));
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    let is_pair = |word: &str| word.split_once(':').is_some_and(|(_, value)| is_number(value));
    let is_stream = |name: &str, value: &str| {
        name == "|#"
            || name.len() > 1 && name.starts_with('|') && (is_number(value) || is_pair(value))
    };
    // Not a table with a column of times, such as 12:30. The last word may be cut short.
    let has_only_pairs = || {
        let rest = Vec::from_iter(line.split_ascii_whitespace().skip(1));
        rest.len() > 2 && rest[..rest.len() - 1].iter().all(|word| is_pair(word))
    };
    let is_cntk = match words[..] {
        [id, name, value] if is_number(id) => is_stream(name, value),
        [name, value, ..] => is_stream(name, value),
        _ => false,
    };
    let (what, advice) = match words[..] {
        _ if is_cntk => ("in CNTK's text format (CTF)", "convert it to CBF with CNTK's ctf2bin.py"),
        ["@relation", ..] => ("an ARFF table", "export it as CSV"),
        [label, pair, ..] if is_number(label) && is_pair(pair) && has_only_pairs() => {
            ("in LIBSVM's text format", "load it with scikit-learn, and save its arrays as .npz")
        }
        _ => return None,
    };
    Some(not_data(what, advice))
}

/// The error for a file that none of our formats claims. `extension` is in lower case.
pub(super) fn unknown(head: &[u8], extension: &str) -> Error {
    Foreign::of(head)
        .map(Foreign::error)
        .or_else(|| likely(head, extension))
        .unwrap_or_else(|| needs_layout(head))
}

/// What has a mark too short to overrule a layout, or none but its name.
fn likely(head: &[u8], extension: &str) -> Option<Error> {
    let (what, advice) = match (head, extension) {
        _ if crate::storage::Codec::of_content(head).is_some() => ("compressed twice", UNPACK),
        ([0x80, 2 | 3, b'}' | b']' | b'c' | b'(' | 0x8a, ..], _)
        | (_, "pkl" | "pickle" | "joblib") => (PICKLE, RESAVE),
        ([b'X', b'\n', 0, 0, 0, 2 | 3, ..], _) => ("an R data file", EXPORT),
        _ if is_tfrecord(head) => ("a TFRecord file", "parse it with TensorFlow, and save Parquet"),
        ([b'O', b'R', b'C', ..], "orc") => ("an ORC file", EXPORT),
        ([b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..], _) => ("a TIFF image", ONE_SAMPLE),
        (_, "mat") => ("a MATLAB file", "load it with SciPy, and save its arrays as .npz"),
        (_, "onnx") => ("an ONNX model", RESAVE),
        (_, "beton") => ("an FFCV file", RESAVE),
        (_, "mds") => ("a MosaicML Streaming shard", "read it with `streaming`, and save Parquet"),
        (_, "lance") => ("a Lance file", EXPORT),
        (_, "safetensors" | "npz" | "cbf" | "tensor" | "parquet" | "arrow") => {
            let found = if head.iter().take(8).all(|&byte| byte == 0) {
                "zeros, as an unfinished download or copy leaves".to_owned()
            } else {
                first_bytes(head)
            };
            return Some(error!(
                NotData,
                "expected the header of a .{extension} file, found {found}; get a fresh copy"
            ));
        }
        _ => return None,
    };
    Some(not_data(what, advice))
}

/// A TFRecord file begins with a length and a masked CRC-32C of it.
fn is_tfrecord(head: &[u8]) -> bool {
    let (Some(length), Some(stored)) = (head.get(..8), head.get(8..12)) else { return false };
    let bit = |crc: u32, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1));
    let crc = !length.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit));
    crc.rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes() == stored
}

/// The error for a zip archive with these members, none of which is an array.
pub(super) fn archive(members: &[String]) -> Error {
    zipped_format(members.iter().map(String::as_str)).unwrap_or_else(|| {
        error!(
            NotData,
            "this zip archive holds no .npy arrays; name it .zip to open it as a folder"
        )
    })
}

/// The error for a zip archive that is another program's format, going by its `members`.
pub(super) fn zipped_format<'a>(members: impl Iterator<Item = &'a str> + Clone) -> Option<Error> {
    let has = |ending: &str| members.clone().any(|name| name.ends_with(ending));
    if has("/data.pkl") || members.clone().all(|name| name.ends_with(".pkl")) && has(".pkl") {
        let what = "an archive with a Python pickle, as PyTorch saves, which is never evaluated";
        Some(not_data(what, RESAVE))
    } else if has("xl/workbook.xml") || has("META-INF/manifest.xml") {
        Some(not_data("a spreadsheet", "export it as CSV"))
    } else {
        (has(".zarray") || has("zarr.json")).then(|| not_data("a zipped Zarr store", RESAVE))
    }
}

fn first_bytes(head: &[u8]) -> String {
    Vec::from_iter(head.iter().take(8).map(|byte| format!("{byte:02x}"))).join(" ")
}

fn needs_layout(head: &[u8]) -> Error {
    match head.len() >= 8 && is_text(head) {
        true => error!(
            NeedsLayout,
            "this is plain text; name it .txt, or .csv if it is a table, or read its bytes with the \
             layout \"text:u8\""
        ),
        false => error!(
            NeedsLayout,
            "the file starts with {}, which is not IDX, safetensors, npy or any other known \
             format; if it holds dense records, it needs a layout such as \
             \"images:u8[28,28],labels:u8\", or \"tokens:u16\" for bare tokens",
            first_bytes(head)
        ),
    }
    .hint("give one with `Dataset::options().dense(layout)`")
    .mended_by(Remedy::Layout)
}
