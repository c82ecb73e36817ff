//! A pod's output. Kubernetes can give it from a time on, but not from an offset.

use futures_util::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::jiff::Timestamp;
use kube::api::LogParams;

use super::manifest::MAIN;
use super::namespace::{Namespace, allow, failed_to};
use super::status;
use crate::backends::logs::{LOG_TIMEOUT, LogChunk, LogStart, LogUpdate, TAIL_BYTES, last_lines};
use crate::model::calls::within;
use crate::model::contract::{CallError, CallResult};

const PIECE_BYTES: usize = 4 << 20;

/// A kubelet usually keeps 10 MiB. This bounds a line that never ends.
const LARGEST_LOG: i64 = 256 << 20;
const TAIL_LINES: i64 = 1000;

/// So many lines have been read of those from that second on, and the last of them has that time.
#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Bookmark {
    second: i64,
    lines: usize,
    last: Option<Timestamp>,
}

type Lines = Box<dyn AsyncBufRead + Send + Unpin>;

impl Namespace {
    /// Empty for a pod that is gone, or has yet to start.
    async fn open_log(&self, id: &str, how: LogParams) -> CallResult<Lines> {
        let how = LogParams { container: Some(MAIN.to_owned()), limit_bytes: Some(LARGEST_LOG), ..how };
        let opened = allow(&[400, 404], self.pods.log_stream(&self.name_of(id), &how).await);
        Ok(match opened.map_err(failed_to("read the pod's log"))? {
            Some(lines) => Box::new(Box::pin(lines)),
            None => Box::new(futures_util::io::empty()),
        })
    }

    pub async fn read_log(&self, id: &str, start: LogStart, tail_lines: Option<i64>) -> CallResult<LogChunk> {
        let mut lines = self.open_log(id, LogParams { tail_lines, ..LogParams::default() }).await?;
        let (mut kept, mut next) = (Vec::new(), 0);
        while let Some(line) = next_line(&mut lines).await? {
            next += line.len() as u64;
            kept.extend(line);
            let wanted = match start {
                LogStart::Offset(offset) => next.saturating_sub(offset),
                LogStart::TailBytes(bytes) => bytes,
            };
            kept.drain(..kept.len().saturating_sub(wanted.try_into().unwrap_or(usize::MAX)));
            if matches!(start, LogStart::Offset(_)) && kept.len() >= PIECE_BYTES {
                break;
            }
        }
        Ok(LogChunk { text: String::from_utf8_lossy(&kept).into_owned(), next })
    }

    pub async fn log_end(&self, id: &str, bytes: u64) -> CallResult<LogChunk> {
        self.read_log(id, LogStart::TailBytes(bytes), Some(TAIL_LINES)).await
    }

    pub async fn last_lines(&self, id: &str) -> String {
        last_lines(&within(LOG_TIMEOUT, self.log_end(id, TAIL_BYTES)).await.unwrap_or_default().text)
    }

    pub async fn follow_log(&self, id: &str, bookmark: &str) -> CallResult<LogUpdate> {
        let from: Bookmark = serde_json::from_str(bookmark).unwrap_or_default();
        // First, or the rest of a line could come between the two.
        let has_ended = self.find(id).await?.is_some_and(|pod| status::exit(&pod).is_some());
        let since_time = from.last.and(Timestamp::from_second(from.second).ok());
        let lines = self.open_log(id, LogParams { since_time, timestamps: true, ..LogParams::default() }).await?;
        read_on(lines, from, has_ended).await
    }
}

async fn next_line(lines: &mut Lines) -> CallResult<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let read = lines.read_until(b'\n', &mut line).await;
    Ok((read.map_err(|error| CallError::unknown(format!("the pod's log broke off: {error}")))? > 0).then_some(line))
}

async fn read_on(mut lines: Lines, from: Bookmark, has_ended: bool) -> CallResult<LogUpdate> {
    let (mut times, mut text, mut is_in_step) = (Vec::new(), Vec::new(), from.last.is_none());
    while text.len() < PIECE_BYTES
        && let Some(line) = next_line(&mut lines).await?.filter(|line| has_ended || line.ends_with(b"\n"))
    {
        let space = line.iter().position(|byte| *byte == b' ').unwrap_or(0);
        let Ok(at) = String::from_utf8_lossy(&line[..space]).parse::<Timestamp>() else { continue };
        times.push(at);
        // The two streams' times may cross, so they are only gone by once the kubelet has begun a new file.
        let is_read = from.last.is_some_and(|last| times.len() <= from.lines && times[0] <= last);
        if !is_read {
            text.extend(&line[space + 1..]);
        }
        is_in_step |= times.len() == from.lines && Some(at) == from.last;
    }
    let last = times.last().copied();
    let second = last.map_or(0, |last| last.as_second() - 1).max(from.second);
    let next = Bookmark { second, lines: times.iter().filter(|at| at.as_second() >= second).count(), last };
    Ok(LogUpdate {
        text: String::from_utf8_lossy(&text).into_owned(),
        follows_gap: !is_in_step,
        bookmark: serde_json::to_string(&next).map_err(CallError::unknown)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the kubelet answers, from a file with these seconds and texts.
    async fn follow(file: &[(&str, &str)], bookmark: &mut String) -> (String, bool) {
        let from: Bookmark = serde_json::from_str(bookmark).unwrap_or_default();
        let lines = file.iter().map(|(at, text)| (format!("1970-01-01T00:00:{at}Z"), text));
        let lines = lines.filter(|(at, _)| at.parse::<Timestamp>().unwrap().as_second() >= from.second);
        let answer: String = lines.map(|(at, text)| format!("{at} {text}")).collect();
        let update = read_on(Box::new(futures_util::io::Cursor::new(answer)), from, false).await.unwrap();
        *bookmark = update.bookmark;
        (update.text, update.follows_gap)
    }

    #[tokio::test]
    async fn each_line_comes_once_and_a_new_file_is_a_gap() {
        let file = [("01.5", "a\n"), ("09.2", "b\n"), ("09.2", "c\n"), ("09.1", "d\n"), ("09.9", "half")];
        let mut bookmark = String::new();
        assert_eq!(follow(&file[..2], &mut bookmark).await, ("a\nb\n".to_owned(), false));
        assert_eq!(follow(&file, &mut bookmark).await, ("c\nd\n".to_owned(), false));
        assert_eq!(follow(&[("09.9", "x\n"), ("11.0", "y\n")], &mut bookmark).await, ("x\ny\n".to_owned(), true));
    }
}
