//! The OpenAPI document, made from the table of routes and the types of their handlers.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde_json::{Map, Value, json};

use super::guard::Rule;
use super::openapi::Operation;
use super::openapi::schemas::Schemas;
use super::problem::{self, MEANINGS};
use super::route::Route;

const ABOUT: &str = "A resource manager for Spark clusters. A 2xx answer to a change means that it is durable. \
    A request with an unknown field or parameter is refused. Answers may gain fields, so ignore those that you do not know.";

pub fn document(routes: Vec<Route>) -> Value {
    let (mut schemas, mut paths) = (Schemas::default(), BTreeMap::<_, Map<_, _>>::new());
    let mut topics = Vec::new();
    for route in routes {
        paths.entry(route.path).or_default().insert(route.method.to_lowercase(), operation(&route, &mut schemas));
        topics.push(json!({"name": route.topic}));
    }
    topics.dedup();
    let problem = schemas.of_answer::<problem::Document>();
    let problems = MEANINGS.map(|(status, meaning)| {
        let mut response = json!({"description": meaning, "content": {problem::MEDIA_TYPE: {"schema": problem}}});
        if matches!(status, 429 | 503) {
            let header = json!({"description": "In seconds.", "required": true, "schema": {"type": "integer"}});
            response["headers"] = json!({"Retry-After": header});
        }
        (problem_name(status), response)
    });
    schemas.complete(json!({
        "openapi": "3.1.0",
        "info": {"title": "Berth", "version": "1", "description": ABOUT},
        "tags": topics,
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": BTreeMap::from(problems),
        },
    }))
}

fn operation(route: &Route, schemas: &mut Schemas) -> Value {
    let text = route.about.split_whitespace().collect::<Vec<_>>().join(" ");
    let (summary, rest) = text.split_once(". ").unwrap_or((text.trim_end_matches('.'), ""));
    let description = format!("{rest} It takes {}.", route.rule.needs());
    let json =
        json!({"operationId": route.id, "tags": [route.topic], "summary": summary, "description": description.trim()});
    let mut operation = Operation::new(route.path, json, schemas);
    (route.describe)(&mut operation);
    operation.may_refuse(route.refusals);
    operation.may_refuse(if route.rule == Rule::Anyone { &[503] } else { &[400, 401, 403, 429, 500, 503] });

    let (mut json, refusals) = operation.finish();
    for status in refusals {
        json["responses"][status.to_string()] =
            json!({"$ref": format!("#/components/responses/{}", problem_name(status))});
    }
    if route.rule == Rule::Anyone {
        json["security"] = json!([]);
    }
    json
}

fn problem_name(status: u16) -> String {
    StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).unwrap_or_default().replace(' ', "")
}
