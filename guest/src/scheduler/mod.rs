//! Chooses where pods go. It only reads the state, and its answer is a [`Proposal`] for the applier.
//!
//! Whatever picks an instance checks candidates with `filter` and orders them with `rank`. The callers differ in which
//! candidates they bring, and in what they count as free there:
//!
//! | For | Candidates | Free capacity | Rank |
//! |---|---|---|---|
//! | Clusters, runs and jobs (`simulation`) | Classes of instances, then offerings | Unclaimed | Best fit |
//! | A pod that waits for a boot (`moves`) | Classes of ready instances | Free now | Best fit |
//! | Tasks that spread or sample (`moves`) | One of each class, or a random few | Free now | Least loaded |
//! | Best-effort work (`best_effort`) | Ready instances | Measured to be unused | Most spare |
//! | Preemption (`preemption`) | Instances and offerings | With the victims gone | Cheapest eviction |
//! | Containers that move (`consolidation`) | As for clusters, less those to be emptied | Unclaimed | Best fit |
//! | An outside scheduler (`assignments`) | The one that it chose | Unclaimed | |

mod admission;
mod assignments;
mod best_effort;
pub mod catalog;
pub mod consolidation;
pub mod devices;
pub mod explain;
pub mod feasibility;
pub mod filter;
pub mod moves;
pub mod needs;
mod offer_round;
pub mod preemption;
mod preview;
mod proposal;
mod rank;
mod repack;
pub mod scale_down;
mod scan;
mod simulation;
mod survey;
pub mod trickle;
pub mod zones;

pub use admission::{AdmissionSearch, Cycle, Decision, InFlight, Pending};
pub use assignments::Review;
pub use best_effort::Lending;
pub use devices::Fit;
pub use moves::Sampler;
pub use needs::Need;
pub use offer_round::OfferRound;
pub use preemption::Preemptor;
pub use preview::{Forecast, Preview};
pub use proposal::{Bind, Demand, Eviction, Move, Proposal, Target};
pub use repack::Repacking;
pub use scan::best_existing;
pub use simulation::{Simulation, new_instances, plan_of};
