//! A plugin's stdout and stderr, of which the end is kept.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use async_trait::async_trait;
use hyper::body::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::util::sync::lock;

const KEPT_BYTES: usize = 8 << 10;

/// Never blocks and never fills up, so that printing cannot make a plugin fail.
#[derive(Clone, Default)]
pub struct Console(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    bytes: VecDeque<u8>,
    overflowed: bool,
}

impl Console {
    /// The last lines written since the previous take.
    pub fn take(&self) -> String {
        let Kept { bytes, overflowed } = std::mem::take(&mut *lock(&self.0));
        let text = String::from_utf8_lossy(&Vec::from(bytes)).into_owned();
        // A cut line could start with the rest of a secret, which would not be recognised.
        if overflowed { format!("[...]\n{}", text.split_once('\n').unwrap_or_default().1) } else { text }
    }

    fn append(&self, bytes: &[u8]) {
        let mut kept = lock(&self.0);
        kept.bytes.extend(bytes);
        let excess = kept.bytes.len().saturating_sub(KEPT_BYTES);
        kept.bytes.drain(..excess);
        kept.overflowed |= excess > 0;
    }
}

impl IsTerminal for Console {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Console {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    /// The default writes from another task, which could be too late for a plugin's last words.
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl Pollable for Console {
    async fn ready(&mut self) {}
}

impl OutputStream for Console {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(KEPT_BYTES)
    }
}

impl AsyncWrite for Console {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.append(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_lines_are_left_of_too_much_output() {
        let console = Console::default();
        console.append(&[b'x'; KEPT_BYTES]);
        console.append(b"\nthe end\n");
        assert_eq!(console.take(), "[...]\nthe end\n");
        assert_eq!(console.take(), "");
    }
}
