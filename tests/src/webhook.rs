//! A webhook on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;

#[derive(Clone)]
pub struct Message {
    pub body: String,
    pub signature: Option<String>,
    /// What it was answered with.
    pub status: u16,
}

pub struct Webhook {
    pub url: String,
    status: Arc<AtomicU16>,
    messages: Arc<Mutex<Vec<Message>>>,
}

impl Webhook {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hooks/private-path", listener.local_addr().unwrap());
        let webhook = Self { url, status: Arc::new(200.into()), messages: Arc::default() };
        let (status, messages) = (webhook.status.clone(), webhook.messages.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten().map(BufReader::new) {
                let head: Vec<_> =
                    stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
                let mut body = vec![0; header("content-length: ").map_or(0, |length| length.parse().unwrap())];
                if !body.is_empty() && stream.read_exact(&mut body).is_ok() {
                    let (body, status) = (String::from_utf8(body).unwrap(), status.load(Ordering::SeqCst));
                    messages.lock().unwrap().push(Message { body, signature: header("x-berth-signature: "), status });
                    let _ = write!(
                        stream.get_mut(),
                        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
                    );
                }
            }
        });
        webhook
    }

    pub fn answer_with(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    pub fn messages(&self) -> Vec<Message> {
        self.messages.lock().unwrap().clone()
    }

    /// The bodies that it has answered with 200.
    pub fn taken(&self) -> Vec<Value> {
        self.messages()
            .iter()
            .filter(|message| message.status == 200)
            .map(|message| message.body.parse().unwrap())
            .collect()
    }
}
