//! Holds the source to the map of layers in `ARCHITECTURE.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use only those before it.
const LAYERS: [&str; 13] = [
    "error", "report", "system", "model", "campaign", "ledger", "service", "standing", "plan",
    "recovery", "results", "run", "engine",
];

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|it| files(it.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|it| it == "rs")
                .then_some(path),
        ),
    }
}

/// Each line of a layer's code, without comments and tests, after its file and its number.
fn lines(layer: &str) -> Vec<(String, String)> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut lines = Vec::new();
    for path in [
        files(source.join(layer)),
        files(source.join(format!("{layer}.rs"))),
    ]
    .concat()
    {
        let name = path
            .strip_prefix(&source)
            .unwrap()
            .to_string_lossy()
            .replace('\\', "/");
        let text = fs::read_to_string(&path).unwrap();
        let code = (1..)
            .zip(text.lines())
            .take_while(|it| !it.1.starts_with("mod tests {"));
        let code =
            code.filter(|it| !name.contains("tests") && !it.1.trim_start().starts_with("//"));
        lines.extend(code.map(|(number, line)| (format!("{name}:{number}"), line.to_owned())));
    }
    assert!(!lines.is_empty(), "{layer} has no code");
    lines
}

/// Where, in any layer, a line `is_wrong`.
fn places(is_wrong: impl Fn(usize, &str, &str) -> bool) -> Vec<String> {
    let of_layer = |(rank, layer)| lines(layer).into_iter().map(move |line| (rank, line));
    let all = LAYERS.into_iter().enumerate().flat_map(of_layer);
    all.filter(|(rank, (place, line))| is_wrong(*rank, place, line))
        .map(|(_, (place, _))| place)
        .collect()
}

#[test]
fn each_layer_uses_only_those_above_it() {
    let wrong = places(|rank, place, line| {
        let is_allowed = |path: &str| {
            // The bracket ends a `pub(in crate::ledger)`.
            let layer = path.split([':', ';', ')']).next();
            layer.is_some_and(|layer| LAYERS[..=rank].contains(&layer))
        };
        line.split("crate::").skip(1).any(|path| !is_allowed(path))
            || (!place.contains('/') && line.contains("super::"))
    });
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn every_module_is_a_layer() {
    let root = include_str!("lib.rs").lines();
    let modules = root.filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
    let others: Vec<_> = modules.filter(|name| !LAYERS.contains(name)).collect();
    assert_eq!(others, ["layers", "simulation"]);
}

#[test]
fn only_the_submitter_builds_a_submit() {
    let builders = places(|_, _, line| line.contains("Request::submit"));
    assert!(
        matches!(&builders[..], [only] if only.starts_with("run/submitter.rs:")),
        "{builders:?}"
    );
}

#[test]
fn no_message_names_a_command_or_a_flag() {
    let names_flag = |line: &str| {
        let mut flags = [" --", "`--", "\"--"]
            .into_iter()
            .flat_map(|start| line.split(start).skip(1));
        flags.any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()))
    };
    // The comments in a new campaign file are addressed to the command's user.
    let wrong = places(|_, _, line| {
        let calls_git = line.contains("git.args(") || line.contains("git_prints(");
        (line.contains("`renderonce ") || (names_flag(line) && !calls_git))
            && !line.trim_start_matches([' ', '"']).starts_with("# ")
    });
    assert_eq!(wrong, [""; 0]);
}
