//! The ways to say no to a command.

use super::wit::Refusal;

fn refusal(code: &str, message: impl Into<String>) -> Refusal {
    Refusal { code: code.to_owned(), message: message.into() }
}

pub fn invalid(message: impl Into<String>) -> Refusal {
    refusal("invalid", message)
}

pub fn never_fits(message: String) -> Refusal {
    refusal("never-fits", message)
}

pub fn template_changed(message: String) -> Refusal {
    refusal("template-changed", message)
}

pub fn stopping(message: String) -> Refusal {
    refusal("stopping", message)
}

pub fn not_found(message: String) -> Refusal {
    refusal("not-found", message)
}

pub fn unknown_cluster(name: &str) -> Refusal {
    not_found(format!("there is no cluster named {name:?}"))
}

pub fn unknown_job(name: &str) -> Refusal {
    not_found(format!("there is no job named {name:?}"))
}

pub fn limit(message: String) -> Refusal {
    refusal("limit", message)
}

pub fn in_use(message: String) -> Refusal {
    refusal("in-use", message)
}

impl Refusal {
    /// Says where in the input the cause lies.
    pub(crate) fn within(mut self, place: impl std::fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}
