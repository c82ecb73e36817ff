//! Discovery for a load balancer.

use super::*;

#[test]
fn traefik_balances_over_a_group_as_it_grows_and_shrinks() {
    let (sandbox, token) = shop();
    let (web, tcp) = (own_address(), own_address());
    let settings =
        from_the_docs("yaml", "providers:", &sandbox).replace("TOKEN", &token).replace(":8080", &web.to_string());
    let settings = settings.replace("entryPoints:\n", &format!("entryPoints:\n  raw: {{address: '{tcp}'}}\n"));
    let settings = settings.replace("pollInterval: 2s", "pollInterval: 200ms\n  providersThrottleDuration: 100ms");
    let quiet = "global: {checkNewVersion: false, sendAnonymousUsage: false}\nlog: {filePath: /dev/stderr}\n";
    sandbox.write("traefik.yml", &format!("{quiet}{settings}"));
    let raw =
        "tcp:\n  routers:\n    raw: {entryPoints: [raw], rule: 'HostSNI(`*`)', service: 'shop.v1:web:http@http'}\n";
    sandbox.write("routers.yml", &(from_the_docs("yaml", "routers:", &sandbox).replace("shop:", "shop.v1:") + raw));
    let mut command = tool(&sandbox, "traefik");
    command.arg("--configFile=traefik.yml");
    let _traefik = Background::start(command);

    // A server that is gone, and that Traefik still had, would answer 502.
    let answers = |address| {
        let one = |_| http_text("GET", &format!("http://{address}/id"), "", "").ok();
        (0..6).map(one).collect::<Option<BTreeSet<_>>>()
    };
    for count in [1, 3, 2] {
        let expected = scale(&sandbox, count).into_iter().map(|id| (200, id + "\n")).collect();
        for address in [web, tcp] {
            eventually("every container, and no other", || answers(address).filter(|answers| *answers == expected));
        }
    }
    scale(&sandbox, 0);
    eventually("the service to go", || answers(web).filter(|answers| answers.iter().all(|(status, _)| *status == 404)));
}
