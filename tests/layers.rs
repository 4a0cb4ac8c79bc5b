//! Checks that each module of `src/` imports only what the architecture allows.

#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use std::path::{Path, PathBuf};

use regex::Regex;

/// Each top-level module, and the others that it may use.
const LAYERS: &[(&str, &str)] = &[
    ("text", ""),
    ("jsonl", ""),
    ("fleet", "text"),
    ("causes", "text fleet"),
    ("http", "text"),
    ("config", "text fleet http"),
    ("plan", "text fleet"),
    ("bucket", "text http config"),
    ("history", "text jsonl fleet"),
    ("journal", "text jsonl fleet plan http config bucket"),
    ("state", "text fleet plan history journal"),
    ("kube", "text fleet http config"),
    ("clouds", "text fleet causes http config kube plan bucket"),
    ("source", "text fleet http config kube plan state clouds"),
    ("paste", "text fleet causes clouds"),
    ("watch", "text fleet http config journal state clouds source"),
    ("planner", "text fleet http plan journal state clouds source watch"),
    ("exec", "text fleet http plan journal state clouds source planner"),
    (
        "engine",
        "text fleet causes http config kube plan journal state clouds source paste watch planner exec bucket",
    ),
    ("present", "text fleet plan journal watch exec engine"),
    ("tui", "text fleet config plan journal watch exec engine present"),
    ("cli", "text fleet config plan journal watch exec engine present tui"),
];

/// The folder of each kind of group, under `clouds/`.
const KINDS: &[&str] = &[
    "azure/scale_set",
    "azure/aks",
    "azure/vm",
    "gcp/mig",
    "gcp/template",
    "gcp/gke",
    "aws/asg",
    "aws/eks",
    "spot/ocean",
    "karpenter/node_pool",
];

/// The modules of such a folder. Each may use only those before it.
const KIND_LAYERS: &[&str] = &["wire", "api", "model", "action", "findings", "read", "plan", "steps"];

/// One path that one file names, with both made absolute.
struct Import {
    file: PathBuf,
    from: Vec<String>,
    to: Vec<String>,
}

#[test]
fn each_module_uses_only_the_layers_below_it() {
    assert_none(imports().iter().filter(|Import { from, to, .. }| {
        let (_, allowed) = LAYERS.iter().find(|(name, _)| *name == from[0]).unwrap_or(&("", ""));
        from[0] != to[0] && !allowed.split(' ').any(|name| name == to[0])
    }));
}

#[test]
fn no_cloud_uses_another() {
    let is_cloud = |path: &[String]| {
        path.len() > 1 && KINDS.iter().any(|kind| kind.starts_with(&format!("{}/", path[1])))
    };
    assert_none(imports().iter().filter(|Import { from, to, .. }| {
        from[0] == "clouds" && to[0] == "clouds" && is_cloud(to) && from.len() > 1 && from[1] != to[1]
    }));
}

#[test]
fn every_kind_of_group_has_the_same_shape() {
    for kind in KINDS {
        for entry in std::fs::read_dir(source_dir().join("clouds").join(kind)).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            assert!(
                name == "mod" || KIND_LAYERS.contains(&name),
                "{} is not one of {KIND_LAYERS:?}",
                path.display()
            );
        }
    }
    let rank = |path: &[String]| {
        KIND_LAYERS.iter().position(|layer| Some(*layer) == path.get(3).map(String::as_str))
    };
    assert_none(imports().iter().filter(|Import { from, to, .. }| {
        from[0] == "clouds" && from.get(..3) == to.get(..3) && rank(from).is_some() && rank(to) > rank(from)
    }));
}

#[test]
fn only_the_command_line_knows_of_the_simulator() {
    for (file, _, code) in product_files() {
        assert!(file.starts_with("cli") || !code.contains("rolltop_sim"), "{}", file.display());
    }
}

fn assert_none<'a>(violations: impl Iterator<Item = &'a Import>) {
    let lines: Vec<_> =
        violations.map(|it| format!("src/{} uses {}", it.file.display(), it.to.join("::"))).collect();
    assert!(lines.is_empty(), "see docs/dev/architecture.md:\n{}", lines.join("\n"));
}

fn source_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Returns each file's path, its module path, and its code without comments or unit tests.
fn product_files() -> Vec<(PathBuf, Vec<String>, String)> {
    let comments_and_tests = Regex::new(r"(?m)^\s*//.*|#\[cfg\(test\)\]\nmod tests \{(?s:.*)").unwrap();
    let (mut files, mut pending) = (Vec::new(), vec![source_dir()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let file = path.strip_prefix(source_dir()).unwrap().to_owned();
        let mut module: Vec<_> =
            file.with_extension("").iter().map(|part| part.to_str().unwrap().to_owned()).collect();
        module.retain(|part| part != "mod");
        let is_product =
            !module.iter().any(|part| part == "tests") && !["lib", "main"].contains(&module[0].as_str());
        if is_product && path.extension().is_some_and(|extension| extension == "rs") {
            let code = std::fs::read_to_string(&path).unwrap().replace('\r', "");
            files.push((file, module, comments_and_tests.replace_all(&code, "").into_owned()));
        }
    }
    files
}

fn imports() -> Vec<Import> {
    let paths = Regex::new(r"\b(?:crate|super)(?:::\w+)*::(?:\w+|\{[^;]*\})").unwrap();
    let mut imports = Vec::new();
    for (file, from, code) in product_files() {
        for path in paths.find_iter(&code).flat_map(|found| expand_braces(found.as_str())) {
            let mut to = from.clone();
            for segment in path.split("::") {
                match segment {
                    "crate" => to.clear(),
                    "super" => to.truncate(to.len() - 1),
                    name => to.push(name.to_owned()),
                }
            }
            imports.push(Import { file: file.clone(), from: from.clone(), to });
        }
    }
    assert!(imports.len() > 1000, "the imports were not parsed");
    imports
}

/// Expands `a::{b, c::{d, e}}` to `a::b`, `a::c::d` and `a::c::e`.
fn expand_braces(tree: &str) -> Vec<String> {
    let (mut paths, mut prefixes, mut current) = (Vec::new(), vec![String::new()], String::new());
    for character in tree.chars().chain([',']) {
        match character {
            '{' => {
                prefixes.push(format!("{}{}", prefixes.last().unwrap(), std::mem::take(&mut current).trim()))
            }
            ',' | '}' => {
                if let Some(name) = std::mem::take(&mut current).split_whitespace().next() {
                    paths.push(format!("{}{name}", prefixes.last().unwrap()));
                }
                if character == '}' {
                    prefixes.pop();
                }
            }
            _ => current.push(character),
        }
    }
    paths
}
