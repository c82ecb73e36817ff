//! A bounded log: two files at most, each named after the offset of its first byte.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::backends::logs::{LogChunk, LogStart};
use crate::util::files::if_found;

const CHUNK_BYTES: u64 = 256 << 10;

pub struct LogWriter {
    folder: PathBuf,
    segment_bytes: u64,
    written: u64,
    segment: Option<File>,
}

impl LogWriter {
    pub fn new(folder: PathBuf, limit_bytes: u64) -> Self {
        Self { folder, segment_bytes: (limit_bytes / 2).max(1), written: 0, segment: None }
    }

    fn begin_segment(&mut self) -> io::Result<File> {
        let segments = segments(&self.folder)?;
        for old in segments.iter().rev().filter(|start| **start != self.written).skip(1) {
            fs::remove_file(path_of(&self.folder, *old))?;
        }
        File::create(path_of(&self.folder, self.written))
    }
}

impl Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let used = self.written % self.segment_bytes;
        let mut segment = match self.segment.take() {
            Some(segment) if used > 0 => segment,
            _ => self.begin_segment()?,
        };
        let written = segment.write(&bytes[..bytes.len().min((self.segment_bytes - used) as usize)]);
        self.segment = Some(segment);
        self.written += *written.as_ref().unwrap_or(&0) as u64;
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn read(folder: &Path, start: LogStart) -> io::Result<LogChunk> {
    // Open files stay readable while the writer moves on.
    let mut files = Vec::new();
    for first in segments(folder)? {
        files.extend(if_found(File::open(path_of(folder, first)))?.map(|file| (first, file)));
    }
    let (Some((oldest, _)), Some((newest, last))) = (files.first(), files.last()) else {
        return Ok(LogChunk::default());
    };
    let end = newest + last.metadata()?.len();
    let from = match start {
        LogStart::Offset(offset) => offset,
        LogStart::TailBytes(bytes) => end.saturating_sub(bytes),
    };
    let from = from.clamp(*oldest, end);

    let mut bytes = Vec::new();
    for (first, mut file) in files {
        if let Some(skip) = (from + bytes.len() as u64).checked_sub(first) {
            file.seek(SeekFrom::Start(skip))?;
            file.take(CHUNK_BYTES - bytes.len() as u64).read_to_end(&mut bytes)?;
        }
    }
    bytes.truncate(bytes.len() - unfinished_character(&bytes));
    Ok(LogChunk { next: from + bytes.len() as u64, text: String::from_utf8_lossy(&bytes).into_owned() })
}

/// How many bytes at the end begin a character whose rest is still to come.
fn unfinished_character(bytes: &[u8]) -> usize {
    let ending = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if str::from_utf8(ending).is_err_and(|error| error.error_len().is_none()) { ending.len() } else { 0 }
}

fn path_of(folder: &Path, first_offset: u64) -> PathBuf {
    folder.join(format!("{first_offset}.log"))
}

fn segments(folder: &Path) -> io::Result<Vec<u64>> {
    let entries = if_found(fs::read_dir(folder))?.into_iter().flatten().flatten();
    let mut offsets: Vec<u64> =
        entries.filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".log")?.parse().ok()).collect();
    offsets.sort_unstable();
    Ok(offsets)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk(text: &str, next: u64) -> LogChunk {
        LogChunk { text: text.into(), next }
    }

    #[test]
    fn the_log_keeps_its_end_and_offsets_stay_true() {
        let folder = tempfile::tempdir().unwrap();
        let read = |start| read(folder.path(), start).unwrap();
        assert_eq!(read(LogStart::Offset(0)), chunk("", 0));

        LogWriter::new(folder.path().into(), 10).write_all(b"abcdefghijklmnopqrstuvw").unwrap();
        assert_eq!(segments(folder.path()).unwrap(), [15, 20]);
        assert_eq!(read(LogStart::Offset(0)), chunk("pqrstuvw", 23));
        assert_eq!(read(LogStart::Offset(21)), chunk("vw", 23));
        assert_eq!(read(LogStart::TailBytes(4)), chunk("tuvw", 23));
        assert_eq!(read(LogStart::Offset(u64::MAX)), chunk("", 23));
    }

    #[test]
    fn a_character_is_not_split_between_chunks_and_binary_output_does_not_stall() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = LogWriter::new(folder.path().into(), 100);
        log.write_all(b"a\xc3").unwrap();
        assert_eq!(read(folder.path(), LogStart::Offset(0)).unwrap(), chunk("a", 1));
        log.write_all(b"\xa9\xff").unwrap();
        assert_eq!(read(folder.path(), LogStart::Offset(1)).unwrap(), chunk("é\u{fffd}", 4));
    }
}
