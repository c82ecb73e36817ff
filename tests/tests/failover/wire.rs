//! The network between one server and the database.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Sound,
    /// Connections are closed.
    Cut,
    /// They stay open, and whatever is sent is lost.
    Silent,
    /// The next request that holds this is carried out, and its connection is closed before the answer.
    LosesAnswerTo(&'static str),
}

pub struct Wire {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Wire {
    pub fn to(database: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Self { port: listener.local_addr().unwrap().port(), state: Arc::new(Mutex::new(State::Sound)) };
        let state = wire.state.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", database)) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    thread::spawn(move || carry(from, to, &state));
                }
            }
        });
        wire
    }

    pub fn set(&self, state: State) {
        *self.state.lock().unwrap() = state;
    }

    pub fn is_sound(&self) -> bool {
        *self.state.lock().unwrap() == State::Sound
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, state: &Mutex<State>) {
    let (mut buffer, mut has_gap) = (vec![0; 64 << 10], false);
    let _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let (piece, now) = (&buffer[..length], *state.lock().unwrap());
        has_gap |= now == State::Silent;
        match now {
            State::Cut => break,
            State::LosesAnswerTo(text) if piece.windows(text.len()).any(|window| window == text.as_bytes()) => {
                *state.lock().unwrap() = State::Sound;
                let _ = from.shutdown(Shutdown::Write);
                let _ = to.write_all(piece);
                return;
            }
            _ if has_gap || to.write_all(piece).is_ok() => {}
            _ => break,
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
