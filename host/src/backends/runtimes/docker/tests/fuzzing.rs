//! Streams of frames and archives, from an engine that sends whatever it is given.

use std::sync::Mutex;

use axum::http::Uri;

use super::*;
use crate::backends::runtimes::docker::logs;
use crate::util::fuzz::fuzz_byte_cases;

fn fuzz_answers(seed: &[u8], check: impl AsyncFn(&Client, &[u8]) -> bool) {
    let (folder, body) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _inside = tokio.enter();
    let served = body.clone();
    let answer = async move |uri: Uri| {
        let is_inspection = uri.path().ends_with("/json");
        let body = if is_inspection { br#"{"Config": {"WorkingDir": "/w"}}"#.to_vec() } else { lock(&served).clone() };
        ([("api-version", "1.44")], body)
    };
    let listener = tokio::net::UnixListener::bind(folder.path().join("engine")).unwrap();
    tokio.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    let client = runtime(folder.path()).directory.site(&instance("i")).unwrap().engine.client.clone();
    fuzz_byte_cases(100, &[seed], |bytes| {
        *lock(&body) = bytes.to_vec();
        tokio.block_on(check(&client, bytes))
    });
}

#[test]
fn fuzz_log_frames() {
    let frame = |entry: &str| [&[1, 0, 0, 0], &(entry.len() as u32).to_be_bytes(), entry.as_bytes()].concat();
    let seed = ["2026-01-01T00:00:00.5Z ab\n", "2026-01-01T00:00:01Z cd\n"].map(frame).concat();
    fuzz_answers(&seed, async |client, bytes| {
        let chunk = logs::end(client, "c", 1 << 20).await.unwrap();
        assert!(chunk.next <= bytes.len() as u64 && chunk.text.chars().count() as u64 <= chunk.next);
        chunk.text.ends_with("cd\n")
    });
}

#[test]
fn fuzz_archives() {
    let (archive, search) = archive_and_search();
    fuzz_answers(&archive, async |client, _| {
        let mut search = search.clone();
        let outcome = client.search("c", &mut search).await;
        assert!(
            search
                .found
                .iter()
                .all(|file| file.content.len() as u64 == file.size.min(5) && file.path.starts_with("apps/"))
        );
        outcome.is_ok() && !search.found.is_empty()
    });
}
