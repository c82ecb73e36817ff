//! Building blocks that know nothing of clusters: ids, time, back-off and collections.

mod backoff;
mod budget;
mod defaults;
mod id_map;
mod id_set;
mod ids;
mod text;
mod time;
mod timers;

pub use backoff::Backoff;
pub use budget::Budget;
pub use defaults::is_default;
pub use id_map::IdMap;
pub use id_set::IdSet;
pub use ids::{ContainerId, EntryId, InstanceId, LaunchId, Name, Nonce, PAGE_SIZE, SerialId, Serials, scramble};
pub use text::{LONGEST_MESSAGE, bytes_of_texts, counted, last_bytes};
pub use time::{LONGEST_DURATION, Millis, describe_duration};
pub use timers::Timers;
