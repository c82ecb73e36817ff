use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use super::activity::Activity;
use super::limits::Limits;
use super::{Connections, Site, TIME_TO_SPEAK};

const BRIEF: Duration = Duration::from_millis(300);

async fn start(limits: Limits) -> (SocketAddr, watch::Sender<()>) {
    let slow = || async { sleep(5 * BRIEF).await };
    let endless = || async { Body::from_stream(futures_util::stream::repeat(Ok::<_, Infallible>(vec![0; 1 << 16]))) };
    let router = Router::new().route("/", get(())).route("/slow", get(slow)).route("/endless", get(endless));
    let (listener, (keeper, is_open)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(()));
    let address = listener.local_addr().unwrap();
    tokio::spawn(Site { router, tls: None, limits, is_open }.serve(listener));
    (address, keeper)
}

fn patient() -> Limits {
    Limits { connections: 10, first_head: Duration::MAX, idle: Duration::MAX, write: Duration::MAX }
}

async fn ask(address: SocketAddr, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
    stream
}

/// All that comes until the server closes the connection.
async fn rest(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let read = tokio::time::timeout(Duration::from_secs(60), stream.read_to_string(&mut text)).await;
    assert!(read.is_ok(), "the connection is still open");
    text
}

#[tokio::test]
async fn a_connection_is_closed_when_it_is_idle_but_not_while_it_is_being_served() {
    let (address, _keeper) = start(Limits { first_head: BRIEF, idle: BRIEF, ..patient() }).await;
    let (slow, silent) = (ask(address, "/slow").await, TcpStream::connect(address).await.unwrap());
    assert_eq!(rest(silent).await, "");
    assert!(rest(slow).await.starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn a_client_that_stops_reading_is_cut_off() {
    let (address, _keeper) = start(Limits { write: BRIEF, ..patient() }).await;
    let mut stalled = ask(address, "/endless").await;
    let is_reset = async {
        while stalled.write_all(b" ").await.is_ok() {
            sleep(BRIEF).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), is_reset).await.unwrap();
}

#[tokio::test]
async fn a_newcomer_displaces_the_longest_idle_and_nobody_who_is_being_served() {
    let (address, keeper) = start(patient()).await;
    let mut served = ask(address, "/slow").await;
    let mut idle = Vec::new();
    for _ in 0..10 {
        let mut stream = ask(address, "/").await;
        assert_eq!(stream.read_u8().await.unwrap(), b'H');
        idle.push(stream);
    }
    rest(idle.remove(0)).await;
    assert_eq!(served.read_u8().await.unwrap(), b'H');
    drop(keeper);
    rest(idle.remove(0)).await;
}

#[tokio::test]
async fn room_is_not_made_at_the_cost_of_a_connection_that_is_too_young() {
    let mut connections = Connections::default();
    let task = connections.tasks.spawn(std::future::pending());
    connections.open.insert(task.id(), (Activity::new(Arc::default()), task));
    connections.make_room(Duration::from_secs(3600)).await;
    assert_eq!(connections.open.len(), 1);

    sleep(TIME_TO_SPEAK).await;
    connections.make_room(TIME_TO_SPEAK).await;
    assert!(connections.open.is_empty());
}

#[tokio::test]
async fn over_http_2_only_grpc_gets_a_body() {
    let (address, _keeper) = start(patient()).await;
    let stream = hyper_util::rt::TokioIo::new(TcpStream::connect(address).await.unwrap());
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(hyper_util::rt::TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    for (kind, status) in [("text/plain", 505), ("application/grpc", 200)] {
        let request = axum::http::Request::get("http://berth/endless").header("content-type", kind);
        let answer = sender.send_request(request.body(Body::empty()).unwrap()).await.unwrap();
        assert_eq!(answer.status(), status);
        assert!(axum::body::to_bytes(Body::new(answer.into_body()), 0).await.is_ok());
    }
}
