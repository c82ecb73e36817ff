//! Takes files for runs.

use std::time::Duration;

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::block_in_place;

use crate::manager::runs::Runs;
use crate::manager::uploads::{KEPT_AT_LEAST, LARGEST_BYTES, UploadError};
use crate::model::error::Unanswered;
use crate::server::api::extract::Path;
use crate::server::api::problem::Problem;
use crate::server::api::state::Answer;
use crate::util::digest::Digest;

const LONGEST_SILENCE: Duration = Duration::from_secs(60);

#[derive(Serialize, JsonSchema)]
pub struct Upload {
    sha256: Digest,
    bytes: u64,
}

pub async fn find(runs: Runs, Path(digest): Path<Digest>) -> Answer<Upload> {
    runs.check_takes_files()?;
    let bytes = runs.uploads.renew(&runs.upload_key(&digest));
    let bytes = bytes.ok_or_else(|| Problem::not_found(format!("no upload has the SHA-256 {digest}")))?;
    Ok(Json(Upload { sha256: digest, bytes }))
}

pub async fn store(runs: Runs, Path(digest): Path<Digest>, mut body: Body) -> Answer<Upload> {
    runs.check_takes_files()?;
    if runs.uploads.room() < LARGEST_BYTES {
        runs.sweep_uploads(KEPT_AT_LEAST).await?;
    }
    let mut draft = runs.uploads.begin().map_err(UploadError::from)?;
    draft.admit(body.size_hint().lower())?;
    let stalled = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "stalled", "no more of the file has come for a minute");
    while let Some(frame) = tokio::time::timeout(LONGEST_SILENCE, body.frame()).await.map_err(stalled)? {
        let frame = frame.map_err(|error| Problem::malformed(format!("the file broke off: {error}")))?;
        block_in_place(|| draft.write(frame.data_ref().map_or(&[], |data| data)))?;
    }
    let bytes = block_in_place(|| runs.uploads.finish(draft, &digest, &runs.upload_key(&digest)))?;
    Ok(Json(Upload { sha256: digest, bytes }))
}

impl From<UploadError> for Problem {
    fn from(error: UploadError) -> Self {
        match error {
            UploadError::TooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", error),
            UploadError::Full | UploadError::Disk(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, "no-space", error),
            UploadError::Unshared(_) => Unanswered::Unavailable(error.to_string()).into(),
            UploadError::Mismatch(_) => Self::invalid(error),
        }
    }
}
