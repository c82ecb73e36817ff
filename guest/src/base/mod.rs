//! Building blocks that know nothing of clusters: ids, time, back-off and queues.

mod backoff;
mod budget;
mod defaults;
mod ids;
mod round_robin;
mod text;
mod time;
mod timers;
mod work_queue;

pub use backoff::Backoff;
pub use budget::Budget;
pub use defaults::is_default;
pub use ids::{ContainerId, EntryId, InstanceId, LaunchId, Name, Nonce, Serials, scramble};
pub use round_robin::round_robin;
pub use text::{LONGEST_MESSAGE, bytes_of_texts, counted, last_bytes};
pub use time::{LONGEST_DURATION, Millis, describe_duration};
pub use timers::Timers;
pub use work_queue::WorkQueue;
