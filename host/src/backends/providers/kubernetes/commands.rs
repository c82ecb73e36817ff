//! Further commands in a pod: a user's, and those that stand in for calls that Kubernetes lacks.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{AttachParams, AttachedProcess, TerminalSize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::{Receiver, Sender};

use super::manifest::MAIN;
use super::namespace::{Namespace, failed_to};
use crate::backends::runtimes::containers::KILL_MARKED;
use crate::backends::runtimes::meter::Reading;
use crate::backends::runtimes::signals;
use crate::model::calls::within;
use crate::model::contract::{CallError, CallResult};
use crate::model::exec::{CONTAINER_ENDED, ExecSpec, Frame, PIECE_BYTES, Stream, Terminal, converse};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: u64 = 64 << 20;
const LARGEST_COMPLAINT: u64 = 4 << 10;

/// The main process is the oldest of this container's that have no parent in the pod.
const SIGNAL: &str = r#"main=
for p in /proc/[0-9]*; do
  [ "$p/ns/mnt" -ef /proc/self/ns/mnt ] && [ "${p#/proc/}" -lt "${main:-$$}" ] &&
    grep -qs '^PPid:[[:space:]]*0$' "$p/status" && main=${p#/proc/}
done
[ -z "$main" ] || kill "-$0" "$main" || true"#;

/// Those of cgroups v2, and of v1.
const COUNTERS: &str = "cd /sys/fs/cgroup && grep -Hs . cpu.stat memory.current memory.stat \
    cpuacct/cpuacct.usage memory/memory.usage_in_bytes memory/memory.stat; true";

impl Namespace {
    /// Runs a shell's script with these arguments from `$0` on, and returns what it prints. It must read all of `input`.
    pub async fn script(
        &self,
        pod: &Pod,
        container: &str,
        words: &[&str],
        input: Option<&Path>,
    ) -> CallResult<Vec<u8>> {
        let how = AttachParams::default().container(container).stdin(input.is_some());
        let how = how.max_stdin_buf_size(PIECE_BYTES).max_stdout_buf_size(PIECE_BYTES);
        let started = self.pods.exec(&pod.name_any(), ["sh", "-c"].iter().chain(words).copied(), &how).await;
        let mut process =
            started.map_err(|error| CallError::unknown(failed_to("run a command in the pod")(error).message))?;
        let (mut stdin, stdout, stderr) = (process.stdin(), process.stdout(), process.stderr());
        let feed = async {
            let Some((path, stdin)) = input.zip(stdin.as_mut()) else { return Ok(()) };
            tokio::io::copy(&mut tokio::fs::File::open(path).await?, stdin).await?;
            std::future::pending().await
        };
        let ended = async {
            tokio::join!(read(stdout, LARGEST_ANSWER), read(stderr, LARGEST_COMPLAINT), exit_code(&mut process))
        };
        let (output, complaint, code) = tokio::select! {
            ended = ended => ended,
            Err::<(), std::io::Error>(error) = feed => return Err(CallError::unknown(format!("cannot send a file: {error}"))),
        };
        match code.map_err(CallError::unknown)? {
            0 => Ok(output),
            code => {
                let complaint = String::from_utf8_lossy(&complaint);
                Err(CallError::fatal(format!("a command in the pod has ended with code {code}: {}", complaint.trim())))
            }
        }
    }

    pub async fn signal(&self, pod: &Pod, signal: &str) -> CallResult<()> {
        let number = signals::by_name(signal)?.as_raw().to_string();
        self.script(pod, MAIN, &[SIGNAL, &number], None).await.map(drop)
    }

    /// The metrics API need not be there, and the kubelet's takes a cluster-wide role.
    pub async fn reading(&self, pod: &Pod) -> CallResult<Reading> {
        let text = self.script(pod, MAIN, &[COUNTERS], None).await?;
        parse_reading(&String::from_utf8_lossy(&text))
            .ok_or_else(|| CallError::unknown("the pod cannot see its cgroup"))
    }

    pub async fn exec(self: Arc<Self>, pod: Pod, spec: &ExecSpec) -> CallResult<Box<dyn Stream>> {
        let mark = format!("BERTH_EXEC_ID={}", crate::util::random::hex::<8>().map_err(CallError::unknown)?);
        let env = spec.env().into_iter().map(|(name, value)| format!("{name}={value}")).chain([mark.clone()]);
        let command: Vec<_> = ["env".to_owned()].into_iter().chain(env).chain(spec.command.clone()).collect();
        let terminal = spec.terminal;
        let how =
            AttachParams::default().container(MAIN).stdin(true).tty(terminal.is_some()).stderr(terminal.is_none());
        let how = how.max_stdin_buf_size(PIECE_BYTES).max_stdout_buf_size(PIECE_BYTES);
        let mut process =
            self.pods.exec(&pod.name_any(), command, &how).await.map_err(failed_to("start the command"))?;
        let (ours, theirs) = tokio::io::duplex(PIECE_BYTES);
        tokio::spawn(async move {
            let run = async |input, output: Sender<Frame>| {
                let (stdout, stderr, feeding) =
                    (process.stdout(), process.stderr(), feed(&mut process, input, terminal));
                let ended = async {
                    let (out, error) =
                        (forward(stdout, Frame::Stdout, &output), forward(stderr, Frame::Stderr, &output));
                    tokio::join!(out, error, exit_code(&mut process)).2
                };
                tokio::select! {
                    code = ended => code,
                    never = feeding => never,
                }
            };
            if !converse(ours, run).await {
                let _ = within(CALL_TIMEOUT, self.script(&pod, MAIN, &[KILL_MARKED, &mark], None)).await;
            }
        });
        Ok(Box::new(theirs))
    }
}

/// What is beyond `most` is dropped.
async fn read(from: Option<impl AsyncRead + Unpin>, most: u64) -> Vec<u8> {
    let (mut bytes, Some(mut from)) = (Vec::new(), from) else { return Vec::new() };
    let _ = (&mut from).take(most).read_to_end(&mut bytes).await;
    let _ = tokio::io::copy(&mut from, &mut tokio::io::sink()).await;
    bytes
}

async fn exit_code(process: &mut AttachedProcess) -> Result<i32, String> {
    let status = process.take_status().ok_or(CONTAINER_ENDED)?.await.ok_or(CONTAINER_ENDED)?;
    let mut causes = status.details.iter().flat_map(|details| details.causes.iter().flatten());
    let code = causes
        .find(|cause| cause.reason.as_deref() == Some("ExitCode"))
        .and_then(|cause| cause.message.as_ref()?.parse().ok());
    code.or((status.status.as_deref() == Some("Success")).then_some(0)).ok_or(status.message.unwrap_or_default())
}

/// It never ends.
fn feed(
    process: &mut AttachedProcess,
    mut input: Receiver<Frame>,
    terminal: Option<Terminal>,
) -> impl Future<Output = Result<i32, String>> + use<> {
    let (mut stdin, mut sizes) = (process.stdin(), process.terminal_size());
    async move {
        let mut next = terminal.map(Frame::Resize);
        while let Some(frame) = if next.is_some() { next.take() } else { input.recv().await } {
            match (frame, &mut stdin, &mut sizes) {
                (Frame::Stdin(bytes), Some(stdin), _) if bytes.is_empty() && terminal.is_none() => {
                    drop(stdin.shutdown().await)
                }
                // The command need not read it all.
                (Frame::Stdin(bytes), Some(stdin), _) => drop(stdin.write_all(&bytes).await),
                (Frame::Resize(Terminal { rows, columns }), _, Some(sizes)) => {
                    drop(sizes.try_send(TerminalSize { height: rows, width: columns }))
                }
                _ => {}
            }
        }
        std::future::pending().await
    }
}

async fn forward(from: Option<impl AsyncRead + Unpin>, frame: fn(Vec<u8>) -> Frame, output: &Sender<Frame>) {
    let (mut piece, Some(mut from)) = (vec![0; PIECE_BYTES], from) else { return };
    while let Ok(length @ 1..) = from.read(&mut piece).await {
        let _ = output.send(frame(piece[..length].to_vec())).await;
    }
}

/// Memory is counted as the kubelet does: without the file pages that are inactive.
fn parse_reading(text: &str) -> Option<Reading> {
    let number = |start: &str| text.lines().find_map(|line| line.strip_prefix(start)?.trim().parse::<u64>().ok());
    let cpu_time = number("cpu.stat:usage_usec").map(Duration::from_micros);
    let memory = number("memory.current:").or_else(|| number("memory/memory.usage_in_bytes:"))?;
    let inactive = number("memory.stat:inactive_file").or_else(|| number("memory/memory.stat:total_inactive_file"));
    Some(Reading {
        cpu_time: cpu_time.or_else(|| number("cpuacct/cpuacct.usage:").map(Duration::from_nanos))?,
        memory_bytes: memory.saturating_sub(inactive.unwrap_or(0)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_of_cgroups_are_read() {
        for text in [
            "cpu.stat:usage_usec 2000\nmemory.current:90\nmemory.stat:inactive_anon 5\nmemory.stat:inactive_file 20",
            "cpuacct/cpuacct.usage:2000000\nmemory/memory.usage_in_bytes:90\nmemory/memory.stat:total_inactive_file 20",
        ] {
            let Reading { cpu_time, memory_bytes } = parse_reading(text).unwrap();
            assert_eq!((cpu_time, memory_bytes), (Duration::from_millis(2), 70));
        }
        assert!(parse_reading("").is_none());
    }
}
