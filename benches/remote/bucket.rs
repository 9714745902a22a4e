//! As much of S3 as reading needs, served from a folder on loopback, with a delay on each request.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use percent_encoding::percent_decode_str;

const DELAY: Duration = Duration::from_millis(50);

/// The bytes of objects, and the requests, that have been served.
pub static BYTES: AtomicU64 = AtomicU64::new(0);
pub static REQUESTS: AtomicU64 = AtomicU64::new(0);

/// The bytes a second that all replies share; 0 for no limit.
pub static LINK: AtomicU64 = AtomicU64::new(0);

/// Waits until the link has carried `bytes` more.
fn carry(bytes: usize) {
    static FREE_AT: Mutex<Option<Instant>> = Mutex::new(None);
    let speed @ 1.. = LINK.load(Relaxed) else { return };
    let now = Instant::now();
    let mut free_at = FREE_AT.lock().unwrap();
    let arrival = free_at.map_or(now, |it| it.max(now))
        + Duration::from_secs_f64(bytes as f64 / speed as f64);
    *free_at = Some(arrival);
    drop(free_at);
    thread::sleep(arrival - now);
}

/// Serves each folder of `root` as a bucket, and gives the address.
pub fn serve(root: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let root = root.clone();
            thread::spawn(move || converse(&root, stream));
        }
    });
    address
}

/// The lines before the next empty one.
pub fn head(input: &mut impl BufRead) -> Vec<String> {
    input.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
}

fn converse(root: &Path, mut stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut input = BufReader::new(stream.try_clone()?);
    while let [request, headers @ ..] = &head(&mut input)[..] {
        thread::sleep(DELAY);
        REQUESTS.fetch_add(1, Relaxed);
        let target = percent_decode_str(request.split(' ').nth(1).unwrap()).decode_utf8_lossy();
        let (path, query) = target[1..].split_once('?').unwrap_or((&target[1..], ""));
        let (path, is_get) = (root.join(path), request.starts_with("GET"));
        if let Some(prefix) = query.split('&').find_map(|it| it.strip_prefix("prefix=")) {
            let token = query.split('&').find_map(|it| it.strip_prefix("continuation-token="));
            let body = listing(&path, prefix, token.map_or(0, |it| it.parse().unwrap()));
            let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            stream.write_all(reply.as_bytes())?;
        } else if path.is_file() {
            send(File::open(path)?, headers, is_get, &mut stream)?;
        } else {
            stream.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")?;
        }
    }
    Ok(())
}

fn send(mut file: File, headers: &[String], is_get: bool, to: &mut TcpStream) -> io::Result<()> {
    let len = file.metadata()?.len();
    let range = headers.iter().find_map(|header| {
        let (first, last) = header.split_once("ange: bytes=")?.1.split_once('-')?;
        Some(first.parse().ok()?..last.parse().map_or(len, |last: u64| len.min(last + 1)))
    });
    let (status, range) = range.map_or((200, 0..len), |range| (206, range));
    let count = range.end - range.start;
    let head = format!(
        "HTTP/1.1 {status} OK\r\ncontent-length: {count}\r\ncontent-range: bytes {}-{}/{len}\r\n\
         etag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT\r\n\r\n",
        range.start,
        range.end - 1
    );
    to.write_all(head.as_bytes())?;
    if is_get {
        file.seek(SeekFrom::Start(range.start))?;
        let mut body = BufReader::with_capacity(256 << 10, file.take(count));
        while let piece @ [_, ..] = body.fill_buf()? {
            let len = piece.len();
            carry(len);
            to.write_all(piece)?;
            BYTES.fetch_add(len as u64, Relaxed);
            body.consume(len);
        }
    }
    Ok(())
}

/// One page, which starts with the entry of number `first`.
fn listing(bucket: &Path, prefix: &str, first: usize) -> String {
    const PAGE: usize = 1000;
    let folder = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
    let entries = fs::read_dir(bucket.join(folder)).into_iter().flatten().flatten();
    let mut keys =
        Vec::from_iter(entries.map(|it| format!("{folder}{}", it.file_name().display())));
    keys.retain(|key| key.starts_with(prefix));
    keys.sort();
    let describe = |key: &String| match fs::metadata(bucket.join(key)).unwrap() {
        it if it.is_dir() => format!("<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>"),
        it => format!(
            "<Contents><Key>{key}</Key><Size>{}</Size><ETag>\"1\"</ETag>\
             <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>",
            it.len()
        ),
    };
    let mut page = String::from_iter(keys.iter().skip(first).take(PAGE).map(describe));
    if first + PAGE < keys.len() {
        page += &format!("<NextContinuationToken>{}</NextContinuationToken>", first + PAGE);
    }
    format!("<ListBucketResult>{page}</ListBucketResult>")
}
