//! Reading output by offset, and the cap on it.

use super::*;

/// Prints a numbered batch of lines at each SIGUSR1.
fn printer(lines: u32) -> String {
    format!(
        "n=0; trap 'seq $((n + 1)) $((n += {lines}))' USR1; trap exit TERM; echo 0; while :; do sleep 1 & wait; done"
    )
}

struct Reader<'a> {
    sandbox: &'a Sandbox,
    id: String,
    offset: u64,
}

impl<'a> Reader<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, id: container_ids(sandbox).remove(0), offset: 0 }
    }

    fn get(&self, query: &str) -> (String, u64) {
        let (status, chunk) = self.sandbox.http("GET", &format!("/v1/containers/{}/logs?{query}", self.id), "");
        assert_eq!(status, 200, "{chunk}");
        (text(&chunk["text"]), chunk["next"].as_u64().unwrap())
    }

    fn read_until(&mut self, ending: &str) -> String {
        let mut all = String::new();
        eventually("the end of the log", || {
            let (text, next) = self.get(&format!("offset={}", self.offset));
            assert_eq!(next, self.offset + text.len() as u64);
            self.offset = next;
            all += &text;
            all.ends_with(ending).then_some(())
        });
        all
    }

    fn ask_for_more(&self, machine: &Machine) {
        machine.run(&["kill", "--signal=USR1", &format!("berth-{}", self.id)]);
    }
}

#[test]
fn a_long_log_is_read_in_pieces_with_nothing_lost_or_repeated_even_across_a_restart() {
    let machine = Machine::start();
    let mut sandbox = serve(&config(&machine, &machine.endpoint(), ""));
    up(&sandbox, "app", &[], &printer(60_000));
    let mut reader = Reader::new(&sandbox);
    assert_eq!(reader.read_until("\n"), "0\n");
    reader.ask_for_more(&machine);
    let expected: String = (1..=60_000).map(|number| format!("{number}\n")).collect();
    assert!(reader.read_until("\n60000\n") == expected);

    let end = reader.offset;
    assert_eq!(reader.get(&format!("offset={end}")), (String::new(), end));
    assert_eq!(reader.get("tail_bytes=8"), ("9\n60000\n".to_owned(), end));
    sandbox.kill_server().serve();
    assert_eq!(Reader::new(&sandbox).get(&format!("offset={}", end - 6)), ("60000\n".to_owned(), end));
}

#[test]
fn the_log_is_capped_and_a_reader_goes_on_with_what_is_left() {
    let machine = Machine::start();
    let sandbox = serve(&config(&machine, &machine.endpoint(), "log_size = \"1m\""));
    up(&sandbox, "app", &[], &printer(50_000));
    let mut reader = Reader::new(&sandbox);
    reader.read_until("0\n");
    for last in ["\n50000\n", "\n100000\n"] {
        reader.ask_for_more(&machine);
        reader.read_until(last);
    }
    let container = machine.inspect(&reader.id);
    let file = text(if is_docker() { &container["LogPath"] } else { &container["HostConfig"]["LogConfig"]["Path"] });
    let older = std::fs::metadata(format!("{file}.1")).map_or(0, |about| about.len());
    // Docker turns to a new file only after the line that has filled one.
    assert!(std::fs::metadata(file).unwrap().len() + older <= (1 << 20) + if is_docker() { 200 } else { 0 });
    assert!(Reader::new(&sandbox).read_until("\n100000\n").lines().count() < 50_000);
}
