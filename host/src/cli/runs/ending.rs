//! Says how a run or a job went, and gives the exit status that stands for that.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::link::Link;
use crate::cli::client::Client;
use crate::cli::exit::EXIT_UNFINISHED;
use crate::cli::global::Format;
use crate::cli::print;
use crate::cli::work::Work;
use crate::manager::jobs::Task;
use crate::manager::output::SUBFOLDERS;
use crate::model::views::Page;

pub struct Ending<'a> {
    pub link: Link<'a>,
    pub work: Work,
    /// Why we stopped waiting, if it has not ended.
    pub cause: String,
    pub has_printed_output: bool,
}

impl Ending<'_> {
    pub async fn pass_on(mut self) -> Result<ExitCode> {
        let (work, global) = (&self.work, self.link.global());
        if global.output == Format::Json {
            // A closed pipe must not pass for success.
            let _ = print::json(work);
        }
        let (name, command) = (work.name(), |verb: &str| global.command(&format!("{verb} {}", work.name())));
        if !self.cause.is_empty() {
            print::note(&format!("{}. When last seen, {} {name} was {}.", self.cause, work.kind(), work.state()));
            if !work.has_ended() {
                let (follow, cancel) = (command("wait --logs"), command("cancel"));
                print::note(&format!("Follow it with `{follow}`, or end it with `{cancel}`."));
            }
            return Ok(ExitCode::from(EXIT_UNFINISHED));
        }
        print::note(&format!("berth: {}", work.outcome()));
        let kept = Path::new(SUBFOLDERS).join(name);
        if kept.exists() {
            print::note(&format!("berth: files that it wrote are in {}", kept.display()));
        }
        let code = match work {
            _ if work.state() == "succeeded" => return Ok(ExitCode::SUCCESS),
            Work::Run(run) => {
                if run.logs.iter().any(|log| log.file.is_some()) {
                    print::note(&format!("berth: its executors' logs have been saved too: `{}`", command("logs")));
                }
                run.exit_code
            }
            Work::Job(job) if job.state == "failed" => {
                let (route, query) = (["jobs", name, "tasks"], [("state", "failed"), ("limit", "1")]);
                let failed: Page<Task> =
                    self.link.persist(async |client: &Client| client.get(&route, &query).await).await?;
                let Some(Task { index, exit_code, log_tail, .. }) = failed.items.first() else {
                    return Ok(ExitCode::FAILURE);
                };
                if let Some(tail) = log_tail.as_ref().filter(|_| !self.has_printed_output) {
                    let command = command(&format!("logs --task {index}"));
                    print::note(&format!(
                        "berth: passing on the status of task {index}. These were its last lines, and `{command}` has more:\n{tail}"
                    ));
                }
                *exit_code
            }
            Work::Job(_) => None,
        };
        let code = code.and_then(|code| u8::try_from(code).ok()).filter(|code| *code != 0);
        Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
    }
}
