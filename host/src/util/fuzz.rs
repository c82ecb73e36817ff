//! A seeded mutation fuzzer for the tests whose names begin with `fuzz_`.
//!
//! A check asserts its properties, and says whether the input was accepted. Accepted inputs are mutated further.
//! `BERTH_FUZZ_ROUNDS` multiplies the number of cases, and `BERTH_SEED` chooses others.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use fastrand::Rng;

const CASES: u64 = 1000;
const MOST_KEPT: usize = 200;
const LONGEST_INPUT: usize = 8 << 10;

/// Thousands of times what a case takes, since a busy machine is no hang.
const HANG: Duration = Duration::from_secs(60);

/// Separated by `|`.
const PIECES: &str = "\0|\n|\r|\t| |\"|'|\\|,|;|:|=|.|-|+|/|*|#|@|%|&|[|]|{|}|<|>|..|${|${a}|$(|\\u|\\ud800|e|g|é|İ|😀|\
    \u{a0}|\u{feff}|\u{202e}|\u{9b}|\x1b[|\x1b[31m|null|true|[]|{}";
const NUMBERS: &str = "0|1|-1|2|0.5|0.001|0.0001|255|1024|65535|65536|1000000|2147483647|2147483648|4294967295|4294967296|\
    1099511627776|9223372036854775807|-9223372036854775808|18446744073709551615|999999999999999999999999|1e308|-1e308|\
    1e-308|nan|inf|";

pub fn fuzz(seeds: &[&str], check: impl FnMut(&str) -> bool) {
    fuzz_cases(CASES, seeds, check);
}

/// For a check that is slow.
pub fn fuzz_cases(cases: u64, seeds: &[&str], mut check: impl FnMut(&str) -> bool) {
    let seeds: Vec<_> = seeds.iter().map(|seed| seed.as_bytes()).collect();
    fuzz_byte_cases(cases, &seeds, |bytes| check(&String::from_utf8_lossy(bytes)));
}

pub fn fuzz_bytes(seeds: &[&[u8]], check: impl FnMut(&[u8]) -> bool) {
    fuzz_byte_cases(CASES, seeds, check);
}

pub fn fuzz_byte_cases(cases: u64, seeds: &[&[u8]], mut check: impl FnMut(&[u8]) -> bool) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |value| value.parse().expect(name));
    let (cases, seed) = (cases * setting("BERTH_FUZZ_ROUNDS", 1), setting("BERTH_SEED", 0));
    let watchdog = watch_for_hangs();
    let mut accepts = |input: &[u8]| {
        let shown = format!("b\"{}\", with BERTH_SEED={seed}", input.escape_ascii());
        watchdog.send(shown.clone()).unwrap();
        catch_unwind(AssertUnwindSafe(|| check(input))).unwrap_or_else(|_| panic!("the input was {shown}"))
    };
    seeds.iter().for_each(|input| assert!(accepts(input), "the seed b\"{}\" is refused", input.escape_ascii()));

    let (mut random, mut accepted) = (Rng::with_seed(seed), 0);
    let mut kept: Vec<Vec<u8>> = seeds.iter().map(|input| input.to_vec()).collect();
    for _ in 0..cases {
        let among = if random.bool() { seeds.len() } else { kept.len() };
        let mut input = kept[random.usize(..among)].clone();
        for _ in 0..[1, 1, 2, 4][random.usize(..4)] {
            mutate(&mut input, seeds[random.usize(..seeds.len())], &mut random);
        }
        if accepts(&input) {
            accepted += 1;
            if kept.len() == seeds.len() + MOST_KEPT {
                kept.swap_remove(random.usize(seeds.len()..kept.len()));
            }
            kept.push(input);
        }
    }
    println!("{accepted} of {cases} inputs were accepted");
    assert!(0 < accepted && accepted < cases, "so one side of the parser is not reached");
}

/// Takes each input as its check begins.
fn watch_for_hangs() -> mpsc::Sender<String> {
    let (sender, inputs) = mpsc::channel();
    std::thread::spawn(move || {
        let mut last = String::new();
        loop {
            match inputs.recv_timeout(HANG) {
                Ok(input) => last = input,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    // Past the test harness, which would lose what it has captured.
                    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("a hang on {last}\n").as_bytes());
                    std::process::exit(1);
                }
            }
        }
    });
    sender
}

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let one_of = |list: &str, random: &mut Rng| random.choice(list.split('|').collect::<Vec<_>>()).unwrap().into();
    let stretch = |of: &[u8], random: &mut Rng| {
        let start = random.usize(..=of.len());
        start..of.len().min(start + random.usize(1..12))
    };
    let place = stretch(input, random);
    let point = place.start..place.start;
    let (gone, new): (_, Vec<u8>) = match random.u8(..12) {
        0 => (place, Vec::new()),
        1 => (place, vec![random.u8(..)]),
        2 => (point, other[stretch(other, random)].to_vec()),
        3 => (point, input[place].repeat([1, 1, 3, 500][random.usize(..4)])),
        4 | 5 => (point, one_of(PIECES, random)),
        6 => (run_at(input, place.start, u8::is_ascii_alphabetic), one_of(PIECES, random)),
        7 => {
            let is_in_line = |byte: &u8| *byte != b'\n';
            (
                run_at(input, place.start, is_in_line),
                other[run_at(other, random.usize(..=other.len()), is_in_line)].to_vec(),
            )
        }
        8 => (run_at(input, place.start, |byte| *byte != b'\n'), Vec::new()),
        _ => (run_at(input, place.start, u8::is_ascii_digit), one_of(NUMBERS, random)),
    };
    input.splice(gone, new);
    input.truncate(LONGEST_INPUT);
}

/// The whole of the first run of such bytes that reaches `from` or lies beyond it.
fn run_at(input: &[u8], from: usize, belongs: impl Fn(&u8) -> bool) -> std::ops::Range<usize> {
    let inside = from + input[from..].iter().take_while(|byte| !belongs(byte)).count();
    let before = input[..inside].iter().rev().take_while(|byte| belongs(byte)).count();
    inside - before..inside + input[inside..].iter().take_while(|byte| belongs(byte)).count()
}
