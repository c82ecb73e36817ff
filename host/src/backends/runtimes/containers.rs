//! What all of Berth's own runtimes do to a container.

use crate::model::contract::{ContainerRequest, Property};

/// An engine cannot end an exec, so a second one does, if the image has a shell. `$0` is the variable that marks the first.
pub const KILL_MARKED: &str = r#"for p in /proc/[0-9]*; do
    case $(tr '\0' ' ' < $p/environ) in *"$0"*) kill -9 ${p#/proc/};; esac
done"#;

/// Completes a sentence that begins with the container.
pub fn out_of_memory(code: i32) -> String {
    format!("ran out of memory, and exited with code {code}; raise its memory, or its memory limit")
}

/// Sets a variable that only the runtime knows, and fills it in wherever the component has left it.
pub fn set_variable(container: &mut ContainerRequest, name: &str, value: &str) {
    container.env.retain(|variable| variable.name != name);
    for text in container.command.iter_mut().chain(container.env.iter_mut().map(|variable| &mut variable.value)) {
        *text = text.replace(&format!("${{{name}}}"), value);
    }
    container.env.push(Property { name: name.to_owned(), value: value.to_owned() });
}
