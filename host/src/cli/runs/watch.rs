//! Waits for a run or a job, and prints its output.

use std::io;
use std::time::Duration;

use anyhow::Result;
use reqwest::Method;

use super::ending::Ending;
use super::link::Link;
use crate::backends::logs::LogChunk;
use crate::cli::client::{Client, ClientError, if_found};
use crate::cli::global::Format;
use crate::cli::logs::{Reader, Style, TaskReader};
use crate::cli::print;
use crate::cli::progress::{Interrupt, Interruption};
use crate::cli::work::Work;
use crate::manager::logs::LogPage;
use crate::manager::runs::Run;
use crate::model::units::Span;

const OUTPUT_POLL: &str = "250ms";
const STATE_POLL: &str = "1s";
const TEARDOWN_TIMEOUT: Duration = Duration::from_secs(120);

/// A terminal that closes never cancels a run.
#[derive(Clone, Copy)]
pub enum OnSignal {
    Cancel,
    CancelAtCtrlC,
    Leave,
}

pub struct Watch<'a> {
    link: Link<'a>,
    work: Work,
    /// How far a run's output has been printed. `None` if no output is wanted.
    offset: Option<u64>,
    /// The attempt that this is within.
    attempt: usize,
    tasks: TaskReader,
    must_cancel: bool,
    last_stage: (String, Option<String>),
    last_trouble: String,
}

impl<'a> Watch<'a> {
    pub fn new(link: Link<'a>, work: Work, prints_output: bool) -> Self {
        let style = if link.global().output == Format::Json { Style::Aside } else { Style::Text };
        let tasks = TaskReader::new(Reader::new(link.client().clone(), style), None);
        let (offset, last_stage) = (prints_output.then_some(0), Default::default());
        Self { link, work, offset, attempt: 0, tasks, must_cancel: false, last_stage, last_trouble: String::new() }
    }

    pub async fn until_ended(
        mut self,
        timeout: Option<Span>,
        mut interrupt: Interrupt,
        mut on_signal: OnSignal,
    ) -> Result<Ending<'a>> {
        let cause = loop {
            let interruption = tokio::select! {
                outcome = self.follow() => match outcome {
                    Ok(()) => break String::new(),
                    Err(error) if error.is_passing() => break "The server is out of reach".to_owned(),
                    Err(error) => return Err(error.into()),
                },
                () = tokio::time::sleep(timeout.map(|span| span.0).unwrap_or_default()), if timeout.is_some() => {
                    break timeout.map(|span| format!("Stopped waiting after {span}")).unwrap_or_default();
                }
                interruption = interrupt.next() => interruption,
            };
            match (on_signal, interruption) {
                (OnSignal::Cancel, Interruption::CtrlC | Interruption::Kill)
                | (OnSignal::CancelAtCtrlC, Interruption::CtrlC) => {
                    let (kind, name) = (self.work.kind(), self.work.name());
                    print::note(&format!("berth: cancelling {kind} {name}; Ctrl-C again stops waiting for that"));
                    (self.must_cancel, on_signal) = (true, OnSignal::Leave);
                }
                _ => break "Interrupted".to_owned(),
            }
        };
        if let Work::Run(Run { ephemeral: true, cluster, .. }) = &self.work
            && cause.is_empty()
        {
            tokio::select! {
                _ = tokio::time::timeout(TEARDOWN_TIMEOUT, self.await_teardown(cluster)) => {}
                () = interrupt.arrived() => {}
            }
        }
        Ok(Ending { link: self.link, work: self.work, cause, has_printed_output: self.offset.is_some() })
    }

    /// So that the next command can use the cluster's name again. The run's status does not depend on it.
    async fn await_teardown(&self, name: &str) {
        let client = self.link.client();
        let mut cluster = client.cluster(name).await;
        while cluster.is_ok_and(|cluster| cluster.state == "stopping") {
            cluster = client.get(&["clusters", name], &[("wait", "stopped"), ("timeout", STATE_POLL)]).await;
        }
    }

    /// Can be dropped at any point, and begun again.
    async fn follow(&mut self) -> Result<(), ClientError> {
        let route = self.work.route().map(str::to_owned);
        let route = route.each_ref().map(String::as_str);
        if self.must_cancel {
            self.link
                .persist(async |client: &Client| client.call::<Work>(Method::DELETE, &route, |request| request).await)
                .await?;
        }
        loop {
            self.report_stage();
            // After the state, so that all of the output is there if that says that it has ended.
            while self.print_output().await? {}
            if self.print_tasks().await && self.work.has_ended() {
                if let Work::Run(run) = &self.work {
                    self.offset.and(run.missing_output()).iter().for_each(|notice| print::note(notice));
                }
                return Ok(());
            }
            let query = [("wait", "ended"), ("timeout", if self.offset.is_some() { OUTPUT_POLL } else { STATE_POLL })];
            self.work = self.link.persist(async |client: &Client| client.get(&route, &query).await).await?;
        }
    }

    fn report_stage(&mut self) {
        let stage = self.work.stage();
        if stage != self.last_stage && !self.work.has_ended() && self.work.state() != "stopping" {
            print::note(&format!("berth: {}", self.work.outcome()));
            self.last_stage = stage;
        }
    }

    /// The status matters more than the output.
    fn report_trouble(&mut self, trouble: String) {
        if trouble != self.last_trouble {
            print::note(&format!("berth: {trouble}"));
            self.last_trouble = trouble;
        }
    }

    /// A job's output. Returns false if the server may be restarting, and has more to give afterwards.
    async fn print_tasks(&mut self) -> bool {
        let (Work::Job(job), Some(_)) = (&self.work, self.offset) else { return true };
        self.tasks.reader.client = self.link.client().clone();
        match self.tasks.read(job).await.map_err(anyhow::Error::downcast::<ClientError>) {
            Ok(_) => {}
            Err(Ok(error)) if error.is_passing() => return false,
            Err(Ok(error)) => self.report_trouble(error.to_string()),
            // Our own output is closed.
            Err(Err(_)) => self.offset = None,
        }
        true
    }

    /// A run's output, one attempt after the other. Returns whether there may be more.
    async fn print_output(&mut self) -> Result<bool, ClientError> {
        let (Work::Run(run), Some(offset)) = (&self.work, self.offset) else { return Ok(false) };
        let Some(container) = run.earlier_containers.iter().chain(&run.container).nth(self.attempt) else {
            return Ok(false);
        };
        let is_earlier = self.attempt < run.earlier_containers.len();
        let (route, from) = (["containers", container, "logs"], offset.to_string());
        let read = self.link.persist(async |client: &Client| if_found(client.get(&route, &[("offset", &from)]).await));
        let LogPage { chunk: LogChunk { text, next }, is_final } = match read.await {
            Ok(page) => page.unwrap_or(LogPage { is_final: true, ..LogPage::default() }),
            Err(error) if error.is_passing() => return Err(error),
            Err(error) => {
                self.report_trouble(error.to_string());
                LogPage { is_final: true, ..LogPage::default() }
            }
        };
        if text.is_empty() {
            let is_done = is_earlier && (is_final || self.work.has_ended());
            if is_done {
                (self.attempt, self.offset) = (self.attempt + 1, Some(0));
                print::note(&format!("berth: attempt {} of run {} has ended", self.attempt, self.work.name()));
            }
            return Ok(is_done);
        }
        if let missed @ 1.. = next.saturating_sub(offset + text.len() as u64) {
            print::note(&format!("berth: {missed} bytes of output are no longer kept"));
        }
        let is_printed = match self.link.global().output {
            Format::Text => print::output(io::stdout(), &text).is_ok(),
            Format::Json => print::output(io::stderr(), &text).is_ok(),
        };
        // A reader that has seen enough, such as `head`, still gets the run's status.
        self.offset = is_printed.then_some(next);
        Ok(true)
    }
}
