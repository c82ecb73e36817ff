//! The variables that tell a container who and where it is.

use super::properties::Properties;

/// The variables that a template with these ports will have, with made-up values.
pub fn example(ports: &[String], leader_ports: Option<&[String]>, main_ports: Option<&[String]>) -> Properties {
    let mut variables = own_variables(["c", "g", "id"], "host", ports.iter().map(|name| (name, 1)));
    for (prefix, ports) in [("BERTH_AFTER", leader_ports), ("BERTH_MAIN", main_ports)] {
        variables
            .extend(ports.into_iter().flat_map(|ports| endpoint(prefix, "host", ports.iter().map(|name| (name, 1)))));
    }
    variables
}

pub fn own_variables<'a>(
    identity: [&str; 3],
    address: &str,
    ports: impl Iterator<Item = (&'a String, u16)>,
) -> Properties {
    let names = ["BERTH_CLUSTER", "BERTH_GROUP", "BERTH_CONTAINER_ID"].map(str::to_owned);
    let mut variables = Properties::new();
    variables.extend(names.into_iter().zip(identity.map(str::to_owned)).chain(endpoint("BERTH", address, ports)));
    variables
}

pub fn endpoint<'a>(
    prefix: &str,
    address: &str,
    ports: impl Iterator<Item = (&'a String, u16)>,
) -> impl Iterator<Item = (String, String)> {
    let host = ([prefix, "_HOST"].concat(), address.to_owned());
    ports
        .map(move |(name, port)| (format!("{prefix}_PORT_{}", name.to_ascii_uppercase()), port.to_string()))
        .chain([host])
}

/// Replaces `${NAME}` for the given variables. Any other is left for a shell to expand.
pub fn fill(text: &str, variables: &Properties) -> String {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some([variables.get(name)?.as_str(), rest])) {
            Some(parts) => filled.extend(parts),
            None => filled.extend(["${", piece]),
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_variables_are_filled_in() {
        let variables = example(&["ui".to_owned()], Some(&["rpc".to_owned()]), None);
        let text = "${BERTH_HOST}:${BERTH_PORT_UI} ${BERTH_AFTER_PORT_RPC} ${HOME} $BERTH_HOST ${x:-${BERTH_GROUP}} ${";
        assert_eq!(fill(text, &variables), "host:1 1 ${HOME} $BERTH_HOST ${x:-g} ${");
    }
}
