//! Where executors write their output: `apps/APPLICATION/EXECUTOR/stdout` and `stderr`, in their Worker's folder.

pub const FOLDER: &str = "apps";

/// A driver says this once the Master knows its application, unless it logs only warnings.
const ANNOUNCEMENT: &str = "with app ID ";

pub fn application_id(output: &str) -> Option<&str> {
    let id = output
        .split_once(ANNOUNCEMENT)?
        .1
        .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
        .next();
    id.filter(|id| id.starts_with("app-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_application_is_read_from_its_drivers_output_and_is_never_a_path() {
        let line = "INFO StandaloneSchedulerBackend: Connected to Spark cluster with app ID app-20260101120000-0003\n";
        assert_eq!(application_id(line), Some("app-20260101120000-0003"));
        assert_eq!(application_id("with app ID app-1/../../x"), Some("app-1"));
        assert_eq!(application_id("with app ID ../x"), None);
    }
}
