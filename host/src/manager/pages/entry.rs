//! Where someone who opens Spark's pages is sent first.

pub enum Entry {
    /// A container's id, and the path there, without its first `/`.
    Open { container: String, path: String },
    /// What it waits for.
    Waiting(String),
}
