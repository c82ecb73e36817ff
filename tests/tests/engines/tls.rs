//! An engine behind a proxy of the test's own that demands a client's certificate.

use berth_tests::ports::own_port;
use berth_tests::sandbox::assert_contains;

use super::*;
use crate::programs::{Daemon, command, output};

/// Makes `NAME.pem` and `NAME.key`: an authority, or else a certificate for `engine.test` that one has signed.
fn certify(machine: &Machine, name: &str, authority: Option<&str>) {
    let mut openssl = command("openssl", &machine.path(""));
    openssl.args("req -x509 -config /dev/null -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '));
    openssl.args(format!("-subj /CN={name} -keyout {name}.key -out {name}.pem").split(' '));
    let kind = match authority {
        None => "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign".to_owned(),
        Some(by) => format!("-CA {by}.pem -CAkey {by}.key -addext subjectAltName=DNS:engine.test"),
    };
    output(openssl.args(kind.split(' ')));
}

#[test]
fn each_side_must_prove_itself() {
    let machine = Machine::start();
    for (name, authority) in
        [("ca", None), ("other", None), ("engine", Some("ca")), ("client", Some("ca")), ("stranger", Some("other"))]
    {
        certify(&machine, name, authority);
    }
    let port = own_port();
    let mut proxy = command("python3", &machine.path(""));
    proxy.args(["-c", include_str!("tls_proxy.py"), &port.to_string()]).arg(machine.socket());
    let _proxy = Daemon::listening(&mut proxy, port);

    let serve_as = |client: &str, authority: &str, name: &str| {
        let [ca, cert, key] = [(authority, "pem"), (client, "pem"), (client, "key")]
            .map(|(name, ending)| machine.path(name).with_extension(ending));
        let tls = format!("tls = {{ ca_file = {ca:?}, cert_file = {cert:?}, key_file = {key:?}{name} }}");
        serve(&config(&machine, &format!("https://{{address}}:{port}"), &tls))
    };
    let name = ", server_name = \"engine.test\"";
    await_refusal(&serve_as("client", "other", name), "UnknownIssuer");
    await_refusal(&serve_as("client", "ca", ""), "not valid for name");
    await_refusal(&serve_as("stranger", "ca", name), "cannot reach the engine");
    assert!(machine.containers().is_empty());

    let sandbox = serve_as("client", "ca", name);
    up(&sandbox, "app", &[], POLITE);
    await_log(&sandbox, "app", "up");
    sandbox.run(&["down", "app"]);
    assert!(machine.containers().is_empty());
}

#[test]
fn a_server_does_not_start_with_tls_but_no_certificates() {
    let sandbox = sandbox!("[runtime]\nkind = \"docker\"\nendpoint = \"https://{address}\"");
    assert_contains(&sandbox.fail(1, &["serve"]), "[runtime.tls]");
}
