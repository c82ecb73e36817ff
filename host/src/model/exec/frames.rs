//! What travels on an exec's connection: a byte for the kind, four for the length (big-endian), and that many more.

use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub const LARGEST_FRAME: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub enum Frame {
    /// An empty one closes the command's input.
    Stdin(Vec<u8>),
    /// An empty one only shows that the connection works.
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    End(Ending),
    Resize(Terminal),
    /// Of a later version. It is ignored.
    Unknown,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Ending {
    Exited { exit_code: i32 },
    Broken { error: String },
}

impl Frame {
    pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let (kind, length) = (from.read_u8().await?, from.read_u32().await? as usize);
        if length > LARGEST_FRAME {
            return Err(io::Error::other(format!("a frame can have {LARGEST_FRAME} bytes, not {length}")));
        }
        let mut bytes = vec![0; length];
        from.read_exact(&mut bytes).await?;
        Ok(match kind {
            0 => Self::Stdin(bytes),
            1 => Self::Stdout(bytes),
            2 => Self::Stderr(bytes),
            3 => Self::End(serde_json::from_slice(&bytes)?),
            4 => Self::Resize(serde_json::from_slice(&bytes)?),
            _ => Self::Unknown,
        })
    }

    pub async fn write(self, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (kind, bytes) = match self {
            Self::Stdin(bytes) => (0, bytes),
            Self::Stdout(bytes) => (1, bytes),
            Self::Stderr(bytes) => (2, bytes),
            Self::End(ending) => (3, serde_json::to_vec(&ending)?),
            Self::Resize(terminal) => (4, serde_json::to_vec(&terminal)?),
            Self::Unknown => return Ok(()),
        };
        to.write_all(&[&[kind][..], &(bytes.len() as u32).to_be_bytes(), &bytes].concat()).await?;
        to.flush().await
    }
}

/// A terminal's size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terminal {
    pub rows: u16,
    pub columns: u16,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_bytes_are_as_documented_and_damage_is_an_error() {
        let mut bytes = Vec::new();
        Frame::Stderr(b"no".to_vec()).write(&mut bytes).await.unwrap();
        Frame::End(Ending::Exited { exit_code: 3 }).write(&mut bytes).await.unwrap();
        assert_eq!(bytes, b"\x02\0\0\0\x02no\x03\0\0\0\x0f{\"exit_code\":3}");

        assert_eq!(Frame::read(&mut &b"\x09\0\0\0\x01x"[..]).await.unwrap(), Frame::Unknown);
        for mut damaged in [&b"\0\xff\xff\xff\xff"[..], b"\0\0\0\0\x02x", b"\x04\0\0\0\x01{", b""] {
            assert!(Frame::read(&mut damaged).await.is_err());
        }
    }
}
