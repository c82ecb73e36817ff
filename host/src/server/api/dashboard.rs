//! The dashboard's files. They hold no data, so they take no token.

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::extract::Path;
use super::problem::Problem;

/// Only these files can run or be loaded, only this server can be called, and no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embedded {
    ($($name:literal)*) => {
        &[$(($name, include_str!(concat!("../../../dashboard/", $name)))),*]
    };
}

const PAGE: &str = include_str!("../../../dashboard/index.html");
const FILES: &[(&str, &str)] = embedded! {
    "actions/cluster.js" "actions/create.js" "actions/operator.js" "actions/plan.js" "actions/work.js" "api.js"
    "bars.js" "chart.js" "clusters.js" "colours.js" "controls.css" "dialog.js" "dom.js" "events.js" "fleet.js"
    "format.js" "grid.js" "icon.svg" "instance.js" "layout.css" "lines.js" "list.js" "live.js" "main.js" "output.js"
    "pages.css" "pages/access.js" "pages/clusters.js" "pages/cost.js" "pages/instances.js" "pages/jobs.js"
    "pages/overview.js" "pages/queue.js" "pages/runs.js" "pages/schedules.js" "paint.js" "panels.css" "parts.js"
    "picture.js" "remedies.js" "router.js" "sections.js" "session.js" "stream.js" "theme.css" "theme.js"
    "timeline.js" "words.js"
};

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/", get(async || serve("text/html; charset=utf-8", PAGE))).route("/ui/{*file}", get(file))
}

async fn file(Path(name): Path<String>) -> Result<Response, Problem> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or_else(|| Problem::not_found(format!("the dashboard has no file {name:?}")))?;
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(serve(media_type, text))
}

fn serve(media_type: &'static str, text: &'static str) -> Response {
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // Or an upgrade could leave a browser with files of two versions.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_in_the_folder_is_embedded() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/dashboard/");
        let files = walkdir::WalkDir::new(folder).into_iter().map(|file| file.unwrap().path().display().to_string());
        let mut names: BTreeSet<_> = files.map(|path| path.replace(folder, "")).collect();
        names.retain(|name| [".js", ".css", ".svg"].iter().any(|ending| name.ends_with(ending)));
        assert_eq!(names, FILES.iter().map(|(name, _)| name.to_string()).collect());
    }
}
