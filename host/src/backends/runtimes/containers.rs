//! What all of Berth's own runtimes do to a container.

use crate::model::contract::{ContainerRequest, Property};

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
