//! The JSON schemas of what the API reads and answers.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use crate::model::units::{Quantity, Resources, Size, Span};
use crate::spark::Conf;
use crate::util::digest::Digest;

const SCHEMAS: &str = "/components/schemas/";

/// Stands for that until a request's types have their final names.
const REQUESTS: &str = "/requests/";

/// Requests and answers are kept apart, since a field that a request may leave out is always there in an answer.
pub struct Schemas {
    requests: SchemaGenerator,
    answers: SchemaGenerator,
}

impl Default for Schemas {
    fn default() -> Self {
        Self { requests: settings(REQUESTS).into(), answers: settings(SCHEMAS).for_serialize().into() }
    }
}

fn settings(path: &'static str) -> SchemaSettings {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(tidy));
    settings.with(|settings| (settings.definitions_path, settings.meta_schema) = (path.into(), None))
}

impl Schemas {
    pub fn of_request<T: JsonSchema>(&mut self) -> Value {
        self.requests.subschema_for::<T>().into()
    }

    pub fn of_answer<T: JsonSchema>(&mut self) -> Value {
        self.answers.subschema_for::<T>().into()
    }

    /// With no references, and no null, which a URL cannot carry.
    pub(super) fn of_parameters<T: JsonSchema>() -> Value {
        let without_null = |schema: &mut Schema| {
            schema.remove("title");
            for key in ["type", "enum"] {
                if let Some(Value::Array(choices)) = schema.get_mut(key) {
                    choices.retain(|choice| !choice.is_null() && choice != "null");
                }
            }
            // Nor can it tell a number from text.
            if let Some(first) = schema.get("type").and_then(|types| types.get(0)).cloned() {
                if first == "string" {
                    schema.ensure_object().retain(|key, _| key != "minimum" && key != "maximum");
                }
                schema.insert("type".into(), first);
            }
        };
        let settings = settings(REQUESTS).with(|settings| settings.inline_subschemas = true);
        settings.with_transform(RecursiveTransform(without_null)).into_generator().into_root_schema_for::<T>().into()
    }

    /// Adds the schemas that `document` refers to. A type that is both read and answered is read as `NameSpec`.
    pub fn complete(mut self, mut document: Value) -> Value {
        let (requests, mut all) = (self.requests.take_definitions(true), self.answers.take_definitions(true));
        let shared: Vec<_> = requests.keys().filter(|name| all.contains_key(*name)).cloned().collect();
        let rename =
            |name: &str| if shared.iter().any(|own| own == name) { format!("{name}Spec") } else { name.into() };
        all.extend(requests.into_iter().map(|(name, schema)| (rename(&name), schema)));
        document["components"]["schemas"] = all.into();
        redirect(&mut document, &rename);
        document
    }
}

fn redirect(value: &mut Value, rename: &dyn Fn(&str) -> String) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|field| redirect(field, rename)),
        Value::Array(items) => items.iter_mut().for_each(|item| redirect(item, rename)),
        Value::String(text) => {
            if let Some(name) = text.strip_prefix('#').and_then(|path| path.strip_prefix(REQUESTS)) {
                *text = format!("#{SCHEMAS}{}", rename(name));
            }
        }
        _ => {}
    }
}

/// Says in JSON's terms what the derived schema says in Rust's.
fn tidy(schema: &mut Schema) {
    if schema.get("default").is_some_and(|default| default.is_null() || default.is_object()) {
        schema.remove("default");
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace("`None`", "Null").replace("[`", "`").replace("`]", "`").replace('\n', " ");
    }
    let range = match schema.get("format").and_then(Value::as_str) {
        Some("int32") => json!({"minimum": i32::MIN, "maximum": i32::MAX}),
        Some("uint32") => json!({"maximum": u32::MAX}),
        _ => json!({}),
    };
    for (key, bound) in range.as_object().into_iter().flatten() {
        schema.ensure_object().entry(key).or_insert(bound.clone());
    }
    // The format that client generators know, and that holds all of these.
    if schema
        .get("format")
        .and_then(Value::as_str)
        .is_some_and(|format| matches!(format, "uint8" | "uint16" | "uint32"))
    {
        schema.insert("format".into(), "int64".into());
    }
    for (name, field) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        if name == "at" || name.ends_with("_at") {
            field["format"] = "date-time".into();
        }
    }
}

/// For the types that are parsed by hand.
macro_rules! schemas {
    ($($type:ident, $is_inline:literal, |$generator:pat_param| $schema:expr;)*) => {$(
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn inline_schema() -> bool {
                $is_inline
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

schemas! {
    Size, true, |_| json_schema!({
        "type": "string", "pattern": r"^\s*[0-9.]+\s*[kKmMgGtT][iI]?[bB]?\s*$", "examples": ["512m", "30GiB"],
    });
    Span, true, |_| json_schema!({
        "type": ["string", "number"], "pattern": r"^\s*[0-9]", "minimum": 0, "maximum": 0, "examples": ["250ms", "1s"],
    });
    Quantity, true, |generator| match generator.contract().is_serialize() {
        true => json_schema!({"type": "number", "minimum": 0}),
        false => json_schema!({"type": ["number", "string"], "minimum": 0, "pattern": r"^\s*[0-9.]+\s*$"}),
    };
    Digest, true, |_| json_schema!({"type": "string", "pattern": "^[0-9a-fA-F]{64}$"});
    Resources, false, |generator| json_schema!({
        "description": "Amounts by name. `memory` and `disk` are sizes in binary units. The rest, such as `cpus` and \
            `gpus`, are numbers with up to three decimals.",
        "type": "object",
        "properties": {"memory": generator.subschema_for::<Size>(), "disk": generator.subschema_for::<Size>()},
        "additionalProperties": generator.subschema_for::<Quantity>(),
    });
    Conf, true, |_| json_schema!({
        "type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "object"]},
    });
}
