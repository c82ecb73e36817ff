//! An exec plugin that misbehaves is restarted, and its calls are repeated.

use berth_tests::sandbox::{Sandbox, assert_contains};
use berth_tests::{eventually, sandbox};

/// A cloud of one instance. On its first run it does `$1` when it is asked to launch.
const PLUGIN: &str = r#"
    echo "started with token [$BERTH_TOKEN]" >> runs
    while read -r line; do
        id=$(echo "$line" | sed 's/^{"id":\([0-9]*\),.*/\1/')
        case $line in
            *'"launch"'*)
                echo "$line" | sed 's/.*"params"://' >> launches
                if [ ! -e misbehaved ]; then touch misbehaved; eval "$1"; fi
                answer='"result":{"ids":["vm"],"extra":1}' ;;
            *'"await_instance"'*) answer='"result":{"address":"here"}' ;;
            *'"list_instances"'*) answer='"result":{"instances":[]}' ;;
            *'"place"'* | *'"unplace"'*) answer='"result":{}' ;;
            *'"logs"'*) answer='"error":{"code":-32601,"message":"no"}' ;;
            *) answer='"error":{"code":1,"message":"busy"}' ;;
        esac
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$answer}"
        if [ -e notice ]; then cat notice; rm notice; fi
    done
"#;

fn with_plugin(misbehaviour: &str) -> Sandbox {
    let mut sandbox = sandbox!(format!(
        "provider = {{ kind = 'exec', command = ['sh', 'plugin.sh', '{misbehaviour}'] }}
        instance_types = [{{ name = 't', resources.memory = '60g', parameters.image = 'ami-1' }}]
        fleet = {{ call_timeout = '3s', reconcile_every = '200ms' }}"
    ));
    sandbox.write("plugin.sh", PLUGIN);
    sandbox.set_env("BERTH_TOKEN", "secret");
    sandbox.serve();
    sandbox
}

#[test]
fn a_plugin_that_dies_hangs_or_prints_rubbish_is_restarted_and_asked_the_same_again() {
    for (misbehaviour, cause) in [
        ("exit 3", "exit status: 3"),
        ("exec sleep 1000", "did not answer list_instances"),
        ("echo Traceback", "not a JSON-RPC message (logs belong on stderr): \"Traceback\""),
    ] {
        let sandbox = with_plugin(misbehaviour);
        sandbox.run(&["up", "a"]);
        assert_contains(&sandbox.server_log(), cause);

        let read = |name| std::fs::read_to_string(sandbox.path(name)).unwrap();
        let launches = read("launches");
        let launches: Vec<_> = launches.lines().collect();
        assert!(launches.len() >= 2 && launches.iter().all(|launch| *launch == launches[0]), "{launches:?}");
        assert_contains(launches[0], r#""parameters":{"image":"ami-1"}"#);
        assert!(read("runs").starts_with(&"started with token []\n".repeat(2)), "{}", read("runs"));
        assert!(sandbox.processes().iter().all(|(_, command)| command != "sleep 1000"));
    }
}

#[test]
fn a_plugin_can_report_an_exit_and_need_not_have_logs() {
    let sandbox = with_plugin("true");
    sandbox.run(&["up", "a"]);
    assert_contains(&sandbox.fail(1, &["logs", "a"]), "the plugin has no method logs");

    let id = sandbox.json(&["status", "a"])["containers"][0]["id"].take();
    let notice = format!(
        "{{\"method\":\"new\"}}\n{{\"method\":\"container_exited\",\"params\":{{\"id\":{id},\"exit_code\":9}}}}\n"
    );
    std::fs::rename(sandbox.write("draft", &notice), sandbox.path("notice")).unwrap();
    assert_eq!(eventually("the death", || sandbox.json(&["status", "a"])["last_death"]["exit_code"].as_i64()), 9);
}
