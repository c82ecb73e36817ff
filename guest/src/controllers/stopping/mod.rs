//! The ways in which things end, which all the other controllers share. Each verb means one thing:
//!
//! | Verb | The pod | Its work |
//! |---|---|---|
//! | stop | Is no longer wanted, and is unplaced at once | Ends |
//! | drain | Is no longer wanted, and is unplaced after its drain step | Is handed over |
//! | evict | Is still wanted, and is unplaced at once through no fault of its own | Starts again elsewhere |
//! | preempt | Is still wanted, and is drained or evicted to make way for other work | The same |
//! | forget | Is known to be gone, so its record is removed | |

mod attempts;
pub mod endings;
pub mod evictions;
pub mod pods;

pub use attempts::Ending;
