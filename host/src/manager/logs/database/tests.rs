use super::*;

fn database() -> (tempfile::TempDir, LogDatabase) {
    let folder = tempfile::tempdir().unwrap();
    let database = LogDatabase::open(&folder.path().join("logs.db"), Durability::PowerLoss).unwrap();
    (folder, database)
}

impl LogDatabase {
    fn add(&mut self, from: &str, text: &str, bookmark: &str) {
        let update = LogUpdate { text: text.to_owned(), follows_gap: false, bookmark: bookmark.to_owned() };
        self.append(&ContainerStatus::example("run"), from, &update, 6, 0).unwrap();
    }

    fn put(&mut self, id: &str, file: &str, text: &str, at: Millis) {
        let tail = Tail { file: file.to_owned(), text: text.to_owned(), next: 100, written_at: at };
        self.put_tails(&ContainerStatus::example(id), &[tail], at).unwrap();
    }

    fn text(&self, id: &str, start: LogStart) -> (String, u64) {
        self.read(id, "", start).unwrap().map(|chunk| (chunk.text, chunk.next)).unwrap()
    }

    fn containers(&self, run: Option<&str>) -> Vec<String> {
        let filter = LogFilter { run: run.map(str::to_owned), limit: 100, ..LogFilter::default() };
        self.list(&filter).unwrap().into_iter().map(|log| log.container).collect()
    }
}

#[test]
fn output_is_added_once_and_keeps_its_end_at_true_offsets() {
    let (_folder, mut database) = database();
    database.add("", "abc", "1");
    database.add("", "abcd", "2");
    database.add("1", "dé\0", "3");
    assert_eq!(database.text("run", LogStart::Offset(1)), ("bcdé\0".into(), 7));
    assert_eq!(database.text("run", LogStart::TailBytes(2)), ("\0".into(), 7));

    database.add("3", "xy", "4");
    assert_eq!(database.text("run", LogStart::Offset(0)), ("dé\0xy".into(), 9));
    database.close("run", "!", 0).unwrap();
    database.close("run", "?", 0).unwrap();
    database.add("4", "late", "5");
    assert_eq!(database.text("run", LogStart::Offset(9)), ("!".into(), 10));
    assert_eq!(database.text("run", LogStart::Offset(u64::MAX)), (String::new(), 10));
}

#[test]
fn an_unplace_that_is_repeated_after_the_removal_loses_nothing() {
    let (_folder, mut database) = database();
    for text in ["early", "last words", ""] {
        database.put("a", "", text, 0);
    }
    assert_eq!(database.text("a", LogStart::Offset(0)), ("last words".into(), 100));
    assert_eq!(database.text("a", LogStart::Offset(95)), ("words".into(), 100));
}

#[test]
fn a_run_gets_the_files_of_its_own_application_or_time() {
    let (_folder, mut database) = database();
    database.put("a", "apps/app-1/0/stderr", "x", 1);
    database.put("b", "apps/app-10/0/stderr", "x", 2);
    database.put("c", "apps/app-2/0/stderr", "x", 3);
    database.put("d", "", "x", 3);
    database.attribute(&ContainerStatus::example("first"), "apps/app-1", 0).unwrap();
    database.attribute(&ContainerStatus::example("second"), "apps", 3).unwrap();
    assert_eq!([database.containers(Some("first")), database.containers(Some("second"))], [["a"], ["c"]]);
}

#[test]
fn old_logs_go_by_age_and_by_size_but_never_one_that_is_still_written() {
    let (_folder, mut database) = database();
    database.add("", "open", "1");
    for (id, at) in [("a", 1), ("c", 3), ("b", 2), ("d", 4)] {
        database.put(id, "", "text", at);
    }
    database.prune(2, u64::MAX).unwrap();
    assert_eq!(database.containers(None), ["run", "c", "b", "d"]);
    database.prune(0, 2 * (OVERHEAD_BYTES as u64 + 4)).unwrap();
    assert_eq!(database.containers(None), ["run", "c", "d"]);
    assert_eq!(database.0.query_row("SELECT count(*) FROM pieces", [], |row| row.get::<_, i64>(0)).unwrap(), 3);
}

#[test]
fn an_event_log_grows_in_pieces_and_goes_with_its_runs_output() {
    let (_folder, mut database) = database();
    let log = |name: &str, content: &str| EventLog { name: name.to_owned(), content: content.into() };
    database.add("", "abc", "1");
    for version in
        [log("app-1.inprogress", "one"), log("app-1.inprogress", "one two"), log("app-1", "one two"), log("app-2", "2")]
    {
        database.put_events("run", &version).unwrap();
        assert_eq!(database.events("run").unwrap(), Some(version));
    }
    database.0.execute("DELETE FROM logs", []).unwrap();
    assert_eq!(database.0.query_row("SELECT count(*) FROM events", [], |row| row.get(0)), Ok(0));
}
