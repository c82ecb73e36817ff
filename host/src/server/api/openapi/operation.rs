//! How a handler's arguments and its answer describe its route.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::schemas::Schemas;
use crate::manager::Manager;
use crate::manager::access::Caller;
use crate::manager::runs::Runs;
use crate::server::api::extract::{Body, Path, Query};
use crate::server::api::paging::LARGEST_PAGE;
use crate::server::api::problem::Problem;

/// A handler's argument or answer. A route whose handler has any other does not compile.
pub trait Describe {
    const READS_QUERY: bool = false;

    fn describe(_: &mut Operation) {}
}

pub trait DescribeHandler<Arguments> {
    fn reads_query(&self) -> bool;
    fn describer(&self) -> fn(&mut Operation);
}

macro_rules! handlers {
    ($([$($argument:ident)*])*) => {$(
        impl<Handler, Answer, $($argument: Describe),*> DescribeHandler<($($argument,)*)> for Handler
        where
            Handler: FnOnce($($argument),*) -> Answer,
            Answer: Future<Output: Describe>,
        {
            fn reads_query(&self) -> bool {
                [$($argument::READS_QUERY),*].contains(&true)
            }

            fn describer(&self) -> fn(&mut Operation) {
                |operation| {
                    $($argument::describe(operation);)*
                    Answer::Output::describe(operation);
                }
            }
        }
    )*};
}

handlers!([] [A] [A B] [A B C] [A B C D] [A B C D E]);

/// One method of one path, as far as it has been described.
pub struct Operation<'a> {
    pub schemas: &'a mut Schemas,
    path: &'static str,
    json: Value,
    parameters: Vec<Value>,
    refusals: Vec<u16>,
}

impl<'a> Operation<'a> {
    pub fn new(path: &'static str, json: Value, schemas: &'a mut Schemas) -> Self {
        Self { schemas, path, json, parameters: Vec::new(), refusals: Vec::new() }
    }

    /// `place` is `path`, `query` or `header`. The schema's description becomes the parameter's.
    pub fn takes(&mut self, place: &str, name: &str, is_required: bool, mut schema: Value) {
        let mut parameter = json!({"in": place, "name": name, "required": is_required});
        if let Some(description) = schema.as_object_mut().and_then(|schema| schema.remove("description")) {
            parameter["description"] = description;
        }
        parameter["schema"] = schema;
        self.parameters.push(parameter);
    }

    pub fn reads(&mut self, media_type: &str, schema: Value) {
        self.json["requestBody"] = json!({"required": true, "content": {media_type: {"schema": schema}}});
        self.may_refuse(&[400, 408, 413, 422]);
    }

    /// `body` is a media type and a schema.
    pub fn answers(&mut self, status: u16, description: &str, body: Option<(&str, Value)>) {
        let response = &mut self.json["responses"][status.to_string()];
        response["description"] = description.into();
        if let Some((media_type, schema)) = body {
            response["content"][media_type]["schema"] = schema;
        }
    }

    pub fn may_refuse(&mut self, statuses: &[u16]) {
        self.refusals.extend(statuses);
    }

    pub fn finish(mut self) -> (Value, Vec<u16>) {
        if !self.parameters.is_empty() {
            // The component checks names and cursors, wherever in the request they are.
            self.refusals.push(422);
            self.json["parameters"] = self.parameters.into();
        }
        (self.json, self.refusals)
    }
}

impl<T> Describe for State<T> {}

impl Describe for Manager {}

impl Describe for Runs {}

impl Describe for Caller {}

impl Describe for HeaderMap {}

impl Describe for Request {}

impl<T: JsonSchema> Describe for Path<T> {
    fn describe(operation: &mut Operation) {
        let whole = Schemas::of_parameters::<T>();
        let parts = whole["prefixItems"].as_array().cloned().unwrap_or_else(|| vec![whole]);
        let names = operation.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        for (name, schema) in names.zip(parts) {
            operation.takes("path", name, true, schema);
        }
        operation.may_refuse(&[404]);
    }
}

const SEARCH: &str = "Words that must all hold: `FIELD:VALUE,VALUE`, `FIELD>VALUE`, or a part of any text field.";

impl<T: JsonSchema> Describe for Query<T> {
    const READS_QUERY: bool = true;

    fn describe(operation: &mut Operation) {
        let whole = Schemas::of_parameters::<T>();
        for (name, mut schema) in whole["properties"].as_object().cloned().unwrap_or_default() {
            match name.as_str() {
                "cursor" if schema["description"].is_null() => schema["description"] = "The last page's `next`.".into(),
                "search" => schema["description"] = SEARCH.into(),
                "sort" => {
                    schema["description"] = "A field of the items, with `-` before it for the greatest first.".into()
                }
                "limit" => {
                    schema = json!({
                        "description": "The most items in the answer.",
                        "type": "integer", "minimum": 1, "maximum": LARGEST_PAGE, "default": LARGEST_PAGE,
                    });
                }
                _ => {}
            }
            let is_required = whole["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
            operation.takes("query", &name, is_required, schema);
        }
    }
}

impl<T: JsonSchema> Describe for Body<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.of_request::<T>();
        operation.reads("application/json", schema);
    }
}

impl Describe for axum::body::Body {
    fn describe(operation: &mut Operation) {
        operation.reads("application/octet-stream", json!({"type": "string", "format": "binary"}));
    }
}

impl<T: JsonSchema> Describe for Json<T> {
    fn describe(operation: &mut Operation) {
        let schema = operation.schemas.of_answer::<T>();
        operation.answers(200, "Done.", Some(("application/json", schema)));
    }
}

impl<T: Describe> Describe for Result<T, Problem> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}
