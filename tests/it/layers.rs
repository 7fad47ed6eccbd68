//! Which files of the source may import which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// From the bottom up. The modules of one layer may use each other.
const LAYERS: [&[&str]; 9] = [
    &["objects", "diagnostics"],
    &["cluster", "cloud"],
    &["controllers"],
    &["sim"],
    &["input"],
    &["study"],
    &["report"],
    &["tui"],
    &["cli"],
];

/// The names below `crate` that lead to a module or an item.
type ItemPath = Vec<String>;

/// For each file but tests, by the path of its module, all paths that its code names.
struct Imports(BTreeMap<ItemPath, Vec<ItemPath>>);

/// Adds the paths that begin at the head of `code`, with any braces of a `use` written out. Returns the rest.
fn read_paths<'a>(code: &'a str, mut path: ItemPath, found: &mut Vec<ItemPath>) -> &'a str {
    let code = code.trim_start();
    if let Some(mut rest) = code.strip_prefix('{') {
        loop {
            let after = read_paths(rest, path.clone(), found);
            let end = after.find([',', '}']).unwrap();
            rest = &after[end + 1..];
            if after[end..].starts_with('}') {
                return rest;
            }
        }
    }
    let (name, rest) = code.split_at(code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len()));
    match name {
        "crate" => path.clear(),
        "super" => _ = path.pop(),
        "self" => {}
        "" if !rest.starts_with('*') => return rest,
        _ => path.push(name.into()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => read_paths(rest, path, found),
        None => {
            found.push(path);
            rest
        }
    }
}

fn paths_in(text: &str, module: &ItemPath) -> Vec<ItemPath> {
    let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Vec::from_iter(product.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    let (mut rest, mut found) = (code.as_str(), Vec::new());
    while let Some(colons) = rest.find("::") {
        let word_length = rest[..colons].bytes().rev().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_').count();
        rest = read_paths(&rest[colons - word_length..], module.clone(), &mut found).trim_start_matches(':');
    }
    found
}

impl Imports {
    fn of_source() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut imports = BTreeMap::new();
        for entry in walkdir::WalkDir::new(&root) {
            let file = entry.unwrap().into_path();
            let stem = file.strip_prefix(&root).unwrap().with_extension("");
            let names = stem.iter().map(|name| name.to_str().unwrap().to_owned());
            let module: ItemPath = names.filter(|name| name != "mod").collect();
            if file.extension().is_some_and(|ending| ending == "rs") && !module.contains(&"tests".into()) {
                let paths = paths_in(&fs::read_to_string(&file).unwrap(), &module);
                imports.insert(module, paths);
            }
        }
        Self(imports)
    }

    /// The file that `path` leads into, and the one that this file in turn takes the item from.
    fn files_of<'a>(&'a self, path: &'a [String]) -> Vec<&'a [String]> {
        let file_of =
            |path: &'a [String]| (1..=path.len()).rev().map(|end| &path[..end]).find(|&own| self.0.contains_key(own));
        let Some(file) = file_of(path) else { return Vec::new() };
        let item = path.get(file.len());
        let origins = self.0[file].iter().filter(|taken| item.is_some() && taken.last() == item);
        origins.filter_map(|taken| file_of(taken)).chain([file]).collect()
    }

    fn between_files(&self) -> BTreeSet<(&[String], &[String])> {
        let mut edges = BTreeSet::new();
        for (file, paths) in &self.0 {
            let others = paths.iter().flat_map(|path| self.files_of(path)).filter(|other| other != file);
            edges.extend(others.map(|other| (file.as_slice(), other)));
        }
        edges
    }
}

#[test]
fn no_import_points_up_the_layers() {
    let imports = Imports::of_source();
    let layer = |file: &[String]| LAYERS.iter().position(|layer| layer.contains(&file[0].as_str()));
    let edges = imports.between_files();
    assert!(edges.iter().any(|(from, to)| from[0] == "cli" && to[0] == "input"), "the imports were not found");
    let upward = edges.iter().filter(|(from, to)| layer(from).is_some_and(|own| layer(to).is_none_or(|it| it > own)));
    let upward: Vec<_> = upward.map(|(from, to)| format!("{} uses {}", from.join("/"), to.join("/"))).collect();
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_two_files_of_cli_or_input_import_each_other() {
    let imports = Imports::of_source();
    let edges = imports.between_files();
    let mutual = edges.iter().filter(|&&(from, to)| from < to && edges.contains(&(to, from)));
    let mutual = mutual.filter(|(from, _)| ["cli", "input"].contains(&from[0].as_str()));
    let mutual: Vec<_> = mutual.map(|(from, to)| format!("{} and {}", from.join("/"), to.join("/"))).collect();
    assert!(mutual.is_empty(), "{mutual:#?}");
}
