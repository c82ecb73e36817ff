//! Finds out from a run's output why it has failed.

pub const SEARCHED_BYTES: u64 = 128 << 10;

pub const MASTER_DIED: &str = "its Spark Master has died with its container or its instance, or was replaced";

const LONGEST_CAUSE: usize = 500;
const TRACEBACK: &str = "Traceback (most recent call last):";
const UNCAUGHT: &str = "Exception in thread \"main\" ";
const CAUSED_BY: &str = "Caused by: ";
const INSTALLER: &str = "berth: cannot install";

const MORE_OVERHEAD: &str = "raise spark.executor.memoryOverhead for its cluster";

pub fn cause(output: &str) -> Option<String> {
    let lines: Vec<_> = output.lines().collect();
    let start = lines
        .iter()
        .rposition(|line| *line == TRACEBACK || line.starts_with(UNCAUGHT) || line.starts_with(INSTALLER))?;
    // Spark's own log goes on after the trace, and may hold the exceptions of its shutdown.
    let trace: Vec<_> = lines[start..].iter().copied().take_while(|line| !is_logged(line)).collect();
    let cause = for_memory(&trace.join("\n")).or_else(|| exception(&trace).map(str::to_owned))?;
    Some(format!("{:.LONGEST_CAUSE$}", cause.trim()))
}

/// Such as `26/01/01 02:00:00 INFO ...`, or the same as JSON.
fn is_logged(line: &str) -> bool {
    line.starts_with("{\"ts\"") || line.starts_with(|first: char| first.is_ascii_digit()) && line.get(2..3) == Some("/")
}

/// Spark sees only that the process was killed.
fn for_memory(trace: &str) -> Option<String> {
    let has = |text| trace.contains(text);
    if has("Command exited with code 137") {
        Some(format!("an executor was killed, as the kernel does when a Worker passes its memory; {MORE_OVERHEAD}"))
    } else if has("Python worker exited unexpectedly") {
        Some(format!("a Python worker has crashed or was killed, most often by the kernel for memory; {MORE_OVERHEAD}"))
    } else if has("java.lang.OutOfMemoryError") || has("Command exited with code 52") {
        let (who, role) = if has("Lost task") { ("an executor", "executor") } else { ("the driver", "driver") };
        Some(format!("{who} ran out of heap; raise spark.{role}.memory"))
    } else {
        None
    }
}

/// The innermost one: a task's Python exception, or else Java's last cause, or else the trace's own.
fn exception<'a>(trace: &[&'a str]) -> Option<&'a str> {
    let python = trace.iter().rposition(|line| line.ends_with(TRACEBACK)).and_then(|at| {
        let name = trace[at + 1..].iter().position(|line| !line.is_empty() && !line.starts_with([' ', '\t']))?;
        Some(&trace[at + 1 + name..])
    });
    let rest = python.unwrap_or(trace);
    let first = *rest.first()?;
    if python.is_some() && !first.starts_with("py4j.") {
        // PySpark puts some messages on the next line.
        let next = rest.get(1).filter(|_| first.trim_end().ends_with(':'));
        return Some(next.unwrap_or(&first));
    }
    let inner = rest.iter().rev().find_map(|line| line.strip_prefix(CAUSED_BY).or_else(|| line.strip_prefix(": ")));
    inner.or(first.strip_prefix(UNCAUGHT)).or(first.strip_prefix("berth: ")).or(Some(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str =
        "Traceback (most recent call last):\n  File \"a.py\", line 1\npy4j.protocol.Py4JJavaError: An error occurred";
    const ABORTED: &str = ": org.apache.spark.SparkException: Job aborted: Lost task 0.0";
    const SHUTDOWN: &str = "26/01/01 02:00:00 ERROR Inbox: Ignoring\nCaused by: java.io.IOException: closed";

    #[test]
    fn the_innermost_exception_of_the_last_trace_is_the_cause() {
        let task = format!("PythonException: {TRACEBACK}\n  File \"b.py\"\nValueError: bad row\n\n\tat org.apache.X");
        for (output, expected) in [
            (
                format!(
                    "{TRACEBACK}\n  x\nKeyError: 1\n\nDuring handling\n\n{TRACEBACK}\n  y\nmine.Stop: now\n{SHUTDOWN}"
                ),
                "mine.Stop: now",
            ),
            (format!("{CALL}\n{ABORTED}: {task}\nCaused by: {task}\n{SHUTDOWN}"), "ValueError: bad row"),
            (format!("{CALL}\n: java.io.IOException: no bucket\n\tat X\n{SHUTDOWN}"), "java.io.IOException: no bucket"),
            (format!("{UNCAUGHT}a.Outer: x\n\tat X\nCaused by: a.Inner: y\n{SHUTDOWN}"), "a.Inner: y"),
            (format!("{UNCAUGHT}a.Outer: x\n\tat X\n{SHUTDOWN}"), "a.Outer: x"),
            (
                "berth: cannot install the requirements: no pandsa".to_owned(),
                "cannot install the requirements: no pandsa",
            ),
        ] {
            assert_eq!(cause(&output).as_deref(), Some(expected), "{output}");
        }
        assert_eq!([cause(SHUTDOWN), cause(""), cause("é/\nCaused by: x")], [None, None, None]);
    }

    #[test]
    fn a_lack_of_memory_names_the_setting_to_raise() {
        for (failure, expected) in [
            (format!("{ABORTED}: ExecutorLostFailure Reason: Command exited with code 137"), "an executor was killed"),
            (format!("{ABORTED}: Python worker exited unexpectedly (crashed)"), "raise spark.executor.memoryOverhead"),
            (format!("{ABORTED}: java.lang.OutOfMemoryError: Java heap space"), "heap; raise spark.executor.memory"),
            (": java.lang.OutOfMemoryError: Java heap space".to_owned(), "raise spark.driver.memory"),
        ] {
            let found = cause(&format!("{CALL}\n{failure}")).unwrap();
            assert!(found.contains(expected), "{found}");
        }
    }
}
