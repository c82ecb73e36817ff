//! `berth forward`, to a port on which the test itself listens for the container.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use berth_tests::ports::own_fleet_ports;
use berth_tests::sandbox;
use berth_tests::sandbox::{assert_contains, http};
use berth_tests::tunnel::Tunnel;

const CLUSTER: &str = r#"
groups = [{ name = "db", count = 1, resources.memory = "64m", ports = ["sql", "admin"], command = ["sleep", "600"] }]
"#;

#[test]
fn a_tunnel_carries_bytes_both_ways_to_a_named_port_and_nowhere_else() {
    let mut sandbox = sandbox!(own_fleet_ports());
    sandbox.write("shop.toml", CLUSTER);
    let cluster = sandbox.serve().json(&["up", "shop", "-f", "shop.toml"]);
    let inside_port = cluster["groups"][0]["endpoint"]["ports"]["sql"].to_string();
    let inside = TcpListener::bind(format!("127.0.0.1:{inside_port}")).unwrap();

    let tunnel = Tunnel::open(&sandbox, &["shop", "db:sql"]);
    for question in ["first", "second"] {
        let mut client = TcpStream::connect(&tunnel.url).unwrap();
        client.write_all(question.as_bytes()).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let (mut server, mut heard) = (inside.accept().unwrap().0, String::new());
        server.read_to_string(&mut heard).unwrap();
        server.write_all(heard.repeat(1000).as_bytes()).unwrap();
        drop(server);
        assert_eq!(std::io::read_to_string(client).unwrap(), question.repeat(1000));
    }

    assert_contains(&sandbox.fail(1, &["forward", "shop"]), "db has the ports admin, sql");
    assert_contains(&sandbox.fail(1, &["forward", "shop", "web"]), "nothing named \"web\"");
    let id = sandbox.json(&["status", "shop"])["containers"][0]["id"].take();
    let path = |port| format!("/v1/containers/{}/ports/{port}", id.as_str().unwrap());
    assert_eq!(http("GET", &(sandbox.url() + &path("sql")), "wrong", "").0, 401);
    assert_eq!(sandbox.http("GET", &path(&inside_port), "").0, 404, "a port goes by its name alone");
    assert_contains(&sandbox.fail(1, &["secret", "shop"]), "is not a Spark cluster");
}
