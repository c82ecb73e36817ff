//! Reads a container's output from an offset. An engine can only start from a time, and forgets old output, so
//! each offset that is handed out is remembered as a position within a second.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::sync::Mutex;
use std::time::UNIX_EPOCH;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::query_parameters::LogsOptions;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};

use super::client::Client;
use super::errors::{failed_to, status};
use crate::backends::logs::{LOG_TIMEOUT, LogChunk, LogStart, LogUpdate};
use crate::model::contract::{CallError, CallResult};
use crate::util::sync::lock;

const CHUNK_BYTES: usize = 256 << 10;
const LAST_LINES: u32 = 1000;

/// A reader whose position is forgotten is served by counting from the oldest output that is left.
const BOOKMARKS_KEPT: usize = 4096;

/// The positions that readers have reached, by the engine's id of the container and the offset.
#[derive(Default)]
pub struct Bookmarks(Mutex<VecDeque<(String, u64, Position)>>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Position {
    second: u64,
    /// Of that second's first entry. Another in its stead means that the engine has dropped output.
    fingerprint: u64,
    /// How much of that second's output comes before this position.
    bytes: u64,
}

impl Bookmarks {
    pub async fn read(&self, client: &Client, engine_id: &str, start: LogStart) -> CallResult<LogChunk> {
        let bookmark = match start {
            LogStart::Offset(offset) => self.find(engine_id, offset),
            LogStart::TailBytes(_) => None,
        };
        let (chunk, position) = read(client, engine_id, None, start, bookmark).await?;
        if let Some(position) = position.filter(|_| chunk.next > 0) {
            self.keep(engine_id, chunk.next, position);
        }
        Ok(chunk)
    }

    fn find(&self, engine_id: &str, offset: u64) -> Option<Position> {
        lock(&self.0).iter().rev().find(|mark| mark.1 == offset && mark.0 == engine_id).map(|mark| mark.2)
    }

    fn keep(&self, engine_id: &str, offset: u64, position: Position) {
        let mut marks = lock(&self.0);
        marks.retain(|mark| mark.1 != offset || mark.0 != engine_id);
        if marks.len() == BOOKMARKS_KEPT {
            marks.pop_front();
        }
        marks.push_back((engine_id.to_owned(), offset, position));
    }
}

/// For a reader that keeps its position itself.
pub async fn follow(client: &Client, engine_id: &str, bookmark: &str) -> CallResult<LogUpdate> {
    let (offset, position) = serde_json::from_str(bookmark).unwrap_or((0, None));
    let (chunk, position) = read(client, engine_id, None, LogStart::Offset(offset), position).await?;
    let bookmark = serde_json::to_string(&(chunk.next, position)).map_err(CallError::unknown)?;
    Ok(LogUpdate { text: chunk.text, follows_gap: false, bookmark })
}

/// Only a count from the start gives true offsets, but an engine takes seconds to send some ten thousand lines.
pub async fn end(client: &Client, engine_id: &str, bytes: u64) -> CallResult<LogChunk> {
    let read = |last_lines| read(client, engine_id, last_lines, LogStart::TailBytes(bytes), None);
    let (chunk, _) = match tokio::time::timeout(LOG_TIMEOUT, read(None)).await {
        Ok(counted) => counted?,
        Err(_) => read(Some(LAST_LINES)).await?,
    };
    Ok(chunk)
}

async fn read(
    client: &Client,
    engine_id: &str,
    last_lines: Option<u32>,
    start: LogStart,
    bookmark: Option<Position>,
) -> CallResult<(LogChunk, Option<Position>)> {
    let options = LogsOptions {
        stdout: true,
        stderr: true,
        timestamps: true,
        since: bookmark.map_or(0, |position| position.second.try_into().unwrap_or(i32::MAX)),
        tail: last_lines.map_or("all".into(), |lines| lines.to_string()),
        ..Default::default()
    };
    let mut entries = client.api().await?.logs(engine_id, Some(options));
    let mut reading = Reading::new(start, bookmark, client.info().await?.podman.is_none());
    while !reading.is_full() {
        match entries.next().await {
            // What is left of a frame that was cut short comes as console output.
            None | Some(Ok(LogOutput::Console { .. })) => break,
            Some(Ok(entry)) => reading.add(entry.as_ref()),
            // Docker ends a damaged log with a frame that bollard does not know. What came before it is good.
            Some(Err(Error::IOError { err })) if err.kind() == ErrorKind::InvalidData => break,
            Some(Err(error)) if status(&error) == Some(404) => return Ok((nothing(start), bookmark)),
            Some(Err(error)) => return Err(failed_to("read the log")(error)),
        }
    }
    Ok(reading.finish())
}

/// The log of a container that is not there.
pub fn nothing(start: LogStart) -> LogChunk {
    LogChunk { text: String::new(), next: if let LogStart::Offset(offset) = start { offset } else { 0 } }
}

/// Picks one chunk out of the entries that the engine sends.
struct Reading {
    start: LogStart,
    bookmark: Option<Position>,
    /// Docker sends everything from the first entry that is recent enough. Podman looks at the time of each.
    resends_late_entries: bool,
    /// Both are at the end of what has been seen.
    position: Option<Position>,
    offset: u64,
    text: VecDeque<u8>,
}

impl Reading {
    fn new(start: LogStart, bookmark: Option<Position>, resends_late_entries: bool) -> Self {
        let offset = bookmark.map_or(0, |_| nothing(start).next);
        Self { start, bookmark, resends_late_entries, position: None, offset, text: VecDeque::new() }
    }

    fn add(&mut self, entry: &[u8]) {
        let (second, mut text) = split_time(entry).unwrap_or((0, entry));
        let before = self.position.filter(|position| position.second >= second).unwrap_or_else(|| {
            let mut hasher = DefaultHasher::new();
            entry.hash(&mut hasher);
            Position { second, fingerprint: hasher.finish(), bytes: 0 }
        });
        // The two streams are stamped apart. So an entry can come after one of a later second.
        let counted = if second == before.second || self.resends_late_entries { text.len() as u64 } else { 0 };
        self.position = Some(Position { bytes: before.bytes + counted, ..before });

        if let Some(mark) = self.bookmark {
            let is_marked_second = (mark.second, mark.fingerprint) == (before.second, before.fingerprint);
            let read_before = if is_marked_second { mark.bytes.saturating_sub(before.bytes) } else { 0 };
            text = skip(text, read_before);
        }
        let unwanted = match self.start {
            LogStart::Offset(from) => from.saturating_sub(self.offset),
            LogStart::TailBytes(_) => 0,
        };
        self.offset = self.offset.saturating_add(text.len() as u64);
        self.text.extend(skip(text, unwanted));
        if let LogStart::TailBytes(wanted) = self.start {
            self.text.drain(..self.text.len().saturating_sub(wanted.min(CHUNK_BYTES as u64) as usize));
        }
    }

    /// A long line comes in pieces, which may split a character.
    fn is_full(&self) -> bool {
        let limit = if self.text.back().is_some_and(u8::is_ascii) { CHUNK_BYTES } else { 2 * CHUNK_BYTES };
        matches!(self.start, LogStart::Offset(_)) && self.text.len() >= limit
    }

    fn finish(mut self) -> (LogChunk, Option<Position>) {
        let text = String::from_utf8_lossy(self.text.make_contiguous()).into_owned();
        (LogChunk { text, next: self.offset }, self.position.or(self.bookmark))
    }
}

fn skip(text: &[u8], bytes: u64) -> &[u8] {
    &text[bytes.min(text.len() as u64) as usize..]
}

/// An entry begins with an RFC 3339 time and a space. Docker's is in UTC, and Podman's in the machine's zone.
fn split_time(entry: &[u8]) -> Option<(u64, &[u8])> {
    let space = entry.iter().take(40).position(|byte| *byte == b' ')?;
    let (clock, rest) = str::from_utf8(&entry[..space]).ok()?.split_at_checked(19)?;
    let local = humantime::parse_rfc3339_weak(clock).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs();
    let ahead = match rest.split_once(['+', '-']) {
        None => 0,
        Some((_, zone)) => {
            let (hours, minutes) = zone.split_once(':')?;
            let seconds = i64::from(hours.parse::<u8>().ok()?) * 3600 + i64::from(minutes.parse::<u8>().ok()?) * 60;
            if rest.contains('-') { -seconds } else { seconds }
        }
    };
    Some((local.checked_add_signed(-ahead)?, &entry[space + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(start: LogStart, bookmark: Option<Position>, entries: &[(u8, &str)]) -> ((String, u64), Option<Position>) {
        let mut reading = Reading::new(start, bookmark, true);
        for (second, text) in entries {
            reading.add(format!("1970-01-01T00:00:{second:02}Z {text}").as_bytes());
        }
        let (chunk, position) = reading.finish();
        ((chunk.text, chunk.next), position)
    }

    #[test]
    fn offsets_count_bytes() {
        let log = [(1, "ab\n"), (2, "cd\n"), (2, "ef\n")];
        assert_eq!(read(LogStart::Offset(4), None, &log).0, ("d\nef\n".into(), 9));
        assert_eq!(read(LogStart::TailBytes(4), None, &log).0, ("\nef\n".into(), 9));
        assert_eq!(read(LogStart::Offset(u64::MAX), None, &log).0, (String::new(), 9));
    }

    #[test]
    fn a_reader_goes_on_within_a_second_and_past_what_the_engine_has_dropped() {
        let (_, position) = read(LogStart::Offset(0), None, &[(1, "ab\n"), (2, "cd\n")]);
        let go_on = |entries| read(LogStart::Offset(6), position, entries);
        assert_eq!(go_on(&[(2, "cd\n"), (2, "ef\n"), (3, "g\n")]).0, ("ef\ng\n".into(), 11));
        assert_eq!(go_on(&[(2, "cd\n")]), ((String::new(), 6), position));
        assert_eq!(go_on(&[(2, "xy\n")]).0, ("xy\n".into(), 9));
        assert_eq!(go_on(&[]), ((String::new(), 6), position));
    }

    #[test]
    fn a_late_entry_that_docker_sends_again_is_not_repeated() {
        let log = [(2, "ab\n"), (1, "late\n")];
        let (_, position) = read(LogStart::Offset(0), None, &log);
        assert_eq!(read(LogStart::Offset(8), position, &log).0, (String::new(), 8));
    }

    #[test]
    fn a_time_is_read_in_any_zone() {
        for time in ["1970-01-02T00:00:00.123456789Z", "1970-01-02T05:30:00+05:30", "1970-01-01T23:00:00.5-01:00"] {
            assert_eq!(split_time(format!("{time} a b").as_bytes()), Some((86_400, &b"a b"[..])), "{time}");
        }
        assert_eq!(split_time(b"no time"), None);
    }

    #[test]
    fn fuzz_entries() {
        let seed = "1970-01-02T00:00:00.123Z ab\n1970-01-02T05:30:00+05:30 cd\n1970-01-01T23:00:01-01:00 ef\n";
        crate::util::fuzz::fuzz(&[seed], |text| {
            let read_from = |offset| {
                let mut reading = Reading::new(LogStart::Offset(offset), None, true);
                text.split_inclusive('\n').for_each(|entry| reading.add(entry.as_bytes()));
                reading.finish().0
            };
            let whole = read_from(0);
            let middle = whole.text.floor_char_boundary(whole.text.len() / 2);
            assert_eq!((whole.next, &*read_from(middle as u64).text), (whole.text.len() as u64, &whole.text[middle..]));
            text.lines().all(|entry| split_time(entry.as_bytes()).is_some())
        });
    }
}
