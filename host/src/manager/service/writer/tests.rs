use std::sync::mpsc::{Sender, channel};

use anyhow::ensure;

use super::*;
use crate::model::contract::Event;

/// Says what it is about to commit, and waits to be told whether that succeeds.
struct Puppet {
    log: Sender<String>,
    verdicts: Receiver<bool>,
}

impl Store for Puppet {
    fn load(&mut self, _: &mut dyn FnMut(&[StoredRecord]) -> Result<()>) -> Result<()> {
        Ok(self.log.send("load".to_owned())?)
    }

    fn commit(&mut self, _: Millis, writes: &Writes) -> Result<()> {
        let keys: String = writes.records.iter().map(|(key, _)| key.as_str()).collect();
        self.log.send(format!("commit {keys}"))?;
        ensure!(self.verdicts.recv()?, "the disk is full");
        Ok(self.log.send(format!("stored {keys}"))?)
    }
}

struct Rig {
    verdicts: Sender<bool>,
    store: QueuedStore,
    writer: Writer,
    log: Receiver<String>,
}

impl Rig {
    /// With the commit of a first step, `a`, under way.
    fn committing() -> Self {
        let ((note, log), (verdicts, awaited)) = (channel(), channel());
        let puppet = Box::new(Puppet { log: note.clone(), verdicts: awaited });
        let release = move |step: Step| note.send(format!("release {}", step.events[0].code)).unwrap();
        let (writer, store) = Writer::start(puppet, release).unwrap();
        let mut rig = Self { verdicts, store, writer, log };
        rig.step("a");
        assert_eq!(rig.log.recv().unwrap(), "commit a");
        rig
    }

    fn step(&mut self, name: &str) {
        self.store.commit(1, &Writes { records: vec![(name.to_owned(), None)], ..Writes::default() }).unwrap();
        let event = Event {
            at: 1,
            code: name.into(),
            cluster: None,
            message: String::new(),
            tenant: None,
            extensions: Vec::new(),
        };
        self.writer.release(Step { events: vec![event], ..Step::default() });
    }

    fn history(&mut self, verdicts: &[bool]) -> Vec<String> {
        verdicts.iter().for_each(|verdict| self.verdicts.send(*verdict).unwrap());
        self.store.load(&mut |_| Ok(())).unwrap();
        self.log.try_iter().collect()
    }
}

#[test]
fn a_step_is_released_after_its_commit_and_those_that_pile_up_share_one() {
    let mut rig = Rig::committing();
    rig.step("b");
    rig.step("c");
    assert!(rig.log.try_recv().is_err());
    let history = rig.history(&[true, true]);
    let at = |entry: &str| history.iter().position(|other| other == entry).expect(entry);
    assert!([at("stored a"), at("release a"), at("release b"), at("release c"), at("load")].is_sorted(), "{history:?}");
    assert!(at("stored bc") < at("release b"), "{history:?}");
}

#[test]
fn a_step_whose_writes_are_stored_is_released_even_if_the_next_commit_fails() {
    let mut rig = Rig::committing();
    let event = Event {
        at: 1,
        code: "read".into(),
        cluster: None,
        message: String::new(),
        tenant: None,
        extensions: Vec::new(),
    };
    rig.writer.release(Step { events: vec![event], ..Step::default() });
    rig.step("b");
    assert_eq!(rig.history(&[true, false]), ["stored a", "release a", "release read", "commit b", "load"]);
}

#[test]
fn after_a_failed_commit_nothing_is_stored_or_released_until_the_recovery() {
    let mut rig = Rig::committing();
    rig.step("b");
    assert_eq!(rig.history(&[false]), ["load"]);
    assert_eq!(rig.writer.alarm.try_recv(), Ok(()));
    rig.step("c");
    assert_eq!(rig.history(&[]), ["load"]);

    assert!(rig.writer.recover().unwrap().cause.contains("the disk is full"));
    rig.step("d");
    assert_eq!(rig.history(&[true]), ["commit d", "stored d", "release d", "load"]);
}
