//! The end of one attempt at a task.

use crate::base::{ContainerId, Name};
use crate::model::{Outcome, Verdict};
use crate::state::{JobChange, State, Task, task_key};

/// A task that loses its instance this often may be the cause.
pub const MOST_LOSSES: u32 = 10;

/// Whose fault the end of an attempt was.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Own,
    InstanceLost,
    /// Berth has stopped it.
    Interrupted,
}

/// Records how the container's task has ended, if it has one. Returns the job's name.
pub fn record_end(state: &mut State, id: ContainerId, ending: Ending, outcome: Outcome) -> Option<(Name, Task)> {
    let container = state.containers().get(&id)?;
    let (name, index) = (container.role.job()?.clone(), container.task?.index);
    let mut task = state.tasks()[&task_key(&name, index)].clone();
    let has_succeeded = outcome.verdict == Verdict::Succeeded;
    task.failures += u32::from(ending == Ending::Own && !has_succeeded);
    task.losses += u32::from(ending == Ending::InstanceLost);
    task.is_finished = has_succeeded || task.failures > state.jobs()[&name].retries || task.losses >= MOST_LOSSES;
    task.ended = Some((outcome, state.now()));
    state.change_job(&name, JobChange::AttemptEnded { container: id, task: task.clone() });
    Some((name, task))
}
