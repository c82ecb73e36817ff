//! Imports point one way: down the layers of each crate, and never in a circle within any folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// From the lowest.
const GUEST: [&str; 7] = ["base", "model", "algorithms", "state", "scheduler", "controllers", "api"];
const HOST: [&str; 11] =
    ["util", "model", "engine", "backends", "config", "spark", "manager", "server", "admin", "cli", "internals"];

/// Tests may use whatever they need.
const TESTS: [&str; 3] = ["tests", "fuzzing", "main"];

/// Stands for a folder's own `mod.rs` or `lib.rs` among its modules.
const ITSELF: &str = "mod.rs";

type Module = Vec<String>;
type Sources = BTreeMap<Module, String>;

/// Who imports whom, among one folder's modules.
type Graph = BTreeMap<String, BTreeSet<String>>;

fn read_sources(folder: &Path, module: &[String], sources: &mut Sources) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let inner = [module, &[name.to_owned()]].concat();
        if TESTS.contains(&name) {
            continue;
        } else if path.is_dir() {
            read_sources(&path, &inner, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let module = if matches!(name, "mod" | "lib") { module.to_vec() } else { inner };
            sources.insert(module, fs::read_to_string(&path).unwrap());
        }
    }
}

/// Every path with a `::` in it, wherever it stands. `prefix` is what precedes the braces of a `use`.
fn find_paths(tokens: TokenStream, prefix: &[String], found: &mut Vec<Module>) {
    let (mut path, mut colons, mut previous) = (prefix.to_vec(), 0, String::new());
    for token in tokens {
        let goes_on = colons == 2;
        colons = if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        match &token {
            TokenTree::Ident(name) => {
                if !goes_on {
                    path = prefix.to_vec();
                }
                path.push(name.to_string());
                if path.len() > 1 {
                    found.pop_if(|shorter| goes_on && path.starts_with(shorter));
                    found.push(path.clone());
                }
                previous = name.to_string();
            }
            // Neither `pub(in crate::a)` nor `mod tests { .. }` imports anything.
            TokenTree::Group(_) if previous == "pub" || previous == "tests" => previous.clear(),
            TokenTree::Group(group) if goes_on && group.delimiter() == Delimiter::Brace => {
                found.pop_if(|shorter| *shorter == path);
                find_paths(group.stream(), &path, found);
            }
            TokenTree::Group(group) => find_paths(group.stream(), &[], found),
            _ => {}
        }
    }
}

/// The module that a path leads into, unless it is another crate's.
fn resolve(sources: &Sources, from: &Module, path: &[String]) -> Option<Module> {
    let mut module = from.clone();
    for (index, name) in path.iter().enumerate() {
        let inner = [&module[..], std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => module.clear(),
            "super" => drop(module.pop()),
            "self" => {}
            _ if sources.contains_key(&inner) => module = inner,
            _ => return (index > 0).then_some(module),
        }
    }
    Some(module)
}

/// An import counts in the innermost folder that holds both of its ends.
fn graphs(sources: &Sources) -> BTreeMap<Module, Graph> {
    let mut graphs = BTreeMap::<Module, Graph>::new();
    for (from, text) in sources {
        let mut paths = Vec::new();
        find_paths(text.parse().unwrap(), &[], &mut paths);
        for to in paths.iter().filter_map(|path| resolve(sources, from, path)).filter(|to| to != from) {
            let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
            let [importer, imported] = [from, &to].map(|end| end.get(shared).map_or(ITSELF, String::as_str).to_owned());
            graphs.entry(from[..shared].to_vec()).or_default().entry(importer).or_default().insert(imported);
        }
    }
    graphs
}

/// What is left once all that imports nothing, or that nothing imports, has been taken away again and again.
fn cycles(mut graph: Graph) -> Graph {
    loop {
        let before = graph.clone();
        graph.values_mut().for_each(|imports| imports.retain(|name| before.contains_key(name)));
        graph.retain(|name, imports| !imports.is_empty() && before.values().any(|others| others.contains(name)));
        if graph == before {
            return graph;
        }
    }
}

fn faults(sources: &Sources, layers: &[&str]) -> Vec<String> {
    let (graphs, mut faults) = (graphs(sources), Vec::new());
    let level = |name: &str| layers.iter().chain([&ITSELF]).position(|layer| *layer == name);
    let strays = sources.keys().filter(|module| module.len() == 1 && level(&module[0]).is_none());
    faults.extend(strays.map(|module| format!("{} is in no layer", module[0])));
    for (importer, imports) in graphs.get(&Vec::new()).into_iter().flatten() {
        let upward = imports.iter().filter(|imported| level(imported) > level(importer));
        faults.extend(upward.map(|imported| format!("{importer} imports {imported}, which is above it")));
    }
    for (folder, graph) in graphs {
        let cycles = Some(cycles(graph)).filter(|cycles| !cycles.is_empty());
        faults.extend(cycles.map(|cycles| format!("a cycle in {}/: {cycles:?}", folder.join("/"))));
    }
    faults
}

#[test]
fn imports_point_one_way() {
    let mut all = Vec::new();
    for (name, layers) in [("guest", &GUEST[..]), ("host", &HOST[..])] {
        let mut sources = Sources::new();
        read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"), &[], &mut sources);
        assert!(layers.iter().all(|layer| sources.contains_key(&[layer.to_string()][..])), "{name} lacks a layer");
        all.extend(faults(&sources, layers).into_iter().map(|fault| format!("{name}: {fault}")));
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
}

#[test]
fn each_kind_of_fault_is_found() {
    let faults_of = |files: &[(&str, &str)]| {
        let empty = ["low", "low/a", "low/b", "high"].map(|path| (path, ""));
        let source = |(path, text): &(&str, &str)| (path.split('/').map(str::to_owned).collect(), text.to_string());
        faults(&empty.iter().chain(files).map(source).collect(), &["low", "high"])
    };
    let (a_uses_b, b_uses_a) = (("low/a", "use super::{b::{B}, b};"), ("low/b", "fn f() { crate::low::a::f(); }"));

    assert!(faults_of(&[a_uses_b, ("low", "pub use a::A;"), ("high", "use crate::low::A;")]).is_empty());
    assert_eq!(faults_of(&[a_uses_b, b_uses_a]), [r#"a cycle in low/: {"a": {"b"}, "b": {"a"}}"#]);
    assert_eq!(faults_of(&[("low", "pub use a::A;"), ("low/a", "use super::Item;")]).len(), 1);
    assert_eq!(faults_of(&[("low/a", "use crate::{high::H};")]), ["low imports high, which is above it"]);
    assert_eq!(faults_of(&[("stray", "")]), ["stray is in no layer"]);
}
