//! Says what an instance waits for, or why it takes no containers.

use crate::base::{InstanceId, LaunchId, describe_duration};
use crate::model::wit::Reason;
use crate::state::{Disruption, InstanceState, Operation, Stage, State};

/// Why the instance takes no containers yet, or no longer.
pub fn instance_reason(state: &State, id: InstanceId) -> Option<Reason> {
    let instance = &state.instances()[&id];
    let label = instance.label(id);
    Some(match instance.state {
        InstanceState::Requested(launch) => launch_reason(state, launch),
        InstanceState::Booting if instance.is_unresponsive => {
            let waiting = format!(
                "instance {label} was booting when the backup was made, and does not answer; it may be at work, \
                     so it is kept until `berth instances release {id} --drain`"
            );
            call_reason(state, "unresponsive", waiting, &Operation::AwaitInstance(id))
        }
        InstanceState::Booting => {
            let limit = describe_duration(state.config().boot_timeout);
            let waiting = format!("waiting for instance {label} to boot, for up to boot_timeout = {limit}");
            call_reason(state, "booting", waiting, &Operation::AwaitInstance(id))
        }
        InstanceState::Ready if let Some(consolidation) = &instance.consolidation => {
            let (_, cause) = consolidation.cause.describe();
            let stage = match consolidation.stage {
                Stage::Queued => "waiting for disruption_budget to allow that",
                Stage::Reserving => "waiting for capacity for their replacements",
                Stage::Starting => "waiting for their replacements to run",
                Stage::Draining => "waiting for them to stop",
            };
            Reason::new(
                "consolidating",
                format!("the containers of instance {label} are being moved, since {cause}: {stage}"),
            )
        }
        InstanceState::Ready => match cause_of_closure(state, id) {
            Some((code, cause)) => Reason::new(code, format!("instance {label} takes no new containers: {cause}")),
            None => {
                let cause = state.listings().inspect_errors.get(&id)?;
                Reason::new("listing-failed", format!("the containers of instance {label} cannot be listed: {cause}"))
            }
        },
        InstanceState::Terminating => {
            let waiting = format!("waiting for the provider to terminate instance {label}");
            call_reason(state, "terminating", waiting, &Operation::Terminate(id))
        }
    })
}

fn cause_of_closure(state: &State, id: InstanceId) -> Option<(&'static str, String)> {
    let instance = &state.instances()[&id];
    Some(if let Some(cause) = &instance.unreachable {
        let grace = describe_duration(state.config().missing_grace);
        ("unreachable", format!("it cannot be reached, and is lost after missing_grace = {grace} ({cause})"))
    } else if instance.may_be_gone() {
        ("restored", "the provider does not list it, so it may have been released since the backup".to_owned())
    } else if let Some(cause) = state.listings().inspect_errors.get(&id).filter(|_| instance.is_unresponsive) {
        ("unresponsive", format!("its containers can be neither listed nor changed ({cause})"))
    } else if instance.is_interrupted() {
        ("interrupted", "the cloud is about to take it back".to_owned())
    } else if let Some(disruption) = instance.disruption {
        let fate = if disruption == Disruption::Release {
            "is terminated once it is empty"
        } else {
            "is kept until it is released"
        };
        ("drained", format!("an operator has drained it, and it {fate}"))
    } else if let Some(cause) = &instance.unhealthy {
        (
            "unhealthy",
            format!("{cause}, so it is terminated once it is empty; `berth instances drain --undo {id}` keeps it"),
        )
    } else if instance.is_refusing {
        let cause = instance.offering.and_then(|offering| state.availability(offering).last_failure.as_deref());
        ("no-capacity", format!("its runtime has found no room ({})", cause.unwrap_or_default()))
    } else if instance.suspicions > 0 {
        ("suspect", "containers keep failing there, and one is being tried elsewhere".to_owned())
    } else if let Some(stray) = instance.strays.first() {
        ("stray-container", format!("it runs {stray}, which is not in the journal"))
    } else {
        ("drifted", format!("{}, so it is terminated once it is empty", instance.drift(state.config())?))
    })
}

fn launch_reason(state: &State, id: LaunchId) -> Reason {
    let launch = &state.launches()[&id];
    let instance_type = &launch.key;
    if let Some(cause) = &launch.given_up {
        let grace = describe_duration(state.config().missing_grace);
        let message = format!(
            "a launch of type {instance_type} may or may not have happened ({cause}); \
                 waiting for listings to show it, or to miss it for missing_grace = {grace}"
        );
        return Reason::new("launch-unknown", message);
    }
    let mut waiting = format!("waiting for the provider to launch instances of type {instance_type}");
    if let Some(failure) =
        state.config().offering_of(instance_type).and_then(|index| state.availability(index).last_failure.as_ref())
    {
        waiting += &format!(" (last time: {failure})");
    }
    call_reason(state, "launching", waiting, &Operation::Launch(id))
}

/// A wait for a call, with the provider's message if the call is in trouble.
pub fn call_reason(state: &State, code: &str, waiting: String, operation: &Operation) -> Reason {
    match state.operations().trouble(operation, state.now()) {
        Some(trouble) => Reason::new(code, format!("{waiting}: {trouble}")),
        None => Reason::new(code, waiting),
    }
}
