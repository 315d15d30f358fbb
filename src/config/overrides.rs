//! Selects a node's parameters from parameter files, command-line rules and launch arguments.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;

use super::ParameterMap;
use crate::{types::find_closest_name, util::files};

/// The package's launch files pass their arguments under this prefix. That distinguishes them from
/// the parameters that an enclosing launch file sets for all of its nodes.
const LAUNCH_PREFIX: &str = "launch.";
/// The launch argument that lists parameter files.
const LAUNCH_CONFIG: &str = "launch.config";

/// An ignored name within this edit distance of a parameter is reported as a likely misspelling.
const MAX_MISSPELLING_DISTANCE: usize = 2;

/// A parameter file, or one `-p` rule.
pub struct ParameterSource {
    /// The file's path, or the rule's text.
    pub name: String,
    pub is_file: bool,
    /// Each node key, such as `/**`, with its parameters.
    pub sections: Vec<(String, ParameterMap)>,
}

#[derive(Default)]
pub struct ParameterOverrides {
    pub values: ParameterMap,
    /// The names that may be meant for other nodes, each with the name of its source.
    shared_names: HashMap<String, String>,
}

impl ParameterOverrides {
    /// Merges what applies to the fully qualified `node_name`. In increasing precedence, that is the
    /// files of the launch argument `config`, `sources` in order, and the other launch arguments.
    pub fn resolve(
        node_name: &str,
        sources: &[ParameterSource],
        read_file: impl Fn(PathBuf) -> Result<ParameterSource>,
    ) -> Result<Self> {
        let sections = sources.iter().flat_map(|source| &source.sections);
        let mut launch_arguments: ParameterMap = sections
            .filter(|(key, _)| matches_node(key, node_name))
            .flat_map(|(_, values)| values.clone())
            .filter(|(name, _)| name.starts_with(LAUNCH_PREFIX))
            .collect();
        let config = launch_arguments.remove(LAUNCH_CONFIG);
        let mut overrides = Self::default();
        for path in split_paths(config.as_ref().and_then(Value::as_str).unwrap_or_default()) {
            overrides.add_source(node_name, &read_file(path)?, false)?;
        }
        for source in sources {
            overrides.add_source(node_name, source, config.is_some())?;
        }
        for (name, value) in launch_arguments.into_iter().filter(|(_, value)| value != "") {
            overrides.insert(&name[LAUNCH_PREFIX.len()..], value, None);
        }
        Ok(overrides)
    }

    /// `is_global` means that a launch file passes `source` to all of its nodes.
    fn add_source(
        &mut self,
        node_name: &str,
        source: &ParameterSource,
        is_global: bool,
    ) -> Result<()> {
        let (matching, others): (Vec<_>, Vec<_>) =
            source.sections.iter().partition(|(key, _)| matches_node(key, node_name));
        let base_name = get_base_name(node_name);
        let hint = format!("the key /**/{base_name} matches it in every namespace");
        if matching.is_empty() && !is_global {
            let keys = Vec::from_iter(others.iter().map(|(key, _)| key.as_str())).join(", ");
            let found =
                if keys.is_empty() { "it is empty".into() } else { format!("found {keys}") };
            bail!("{} has no key for the node {node_name} ({found}): {hint}", source.name);
        }
        let is_named = |key: &str| get_base_name(key) == base_name;
        if !matching.iter().any(|(key, _)| is_named(key))
            && let Some((key, _)) = others.iter().find(|(key, _)| is_named(key))
        {
            log::warn!("the key {key} in {} does not match {node_name}: {hint}", source.name);
        }
        for (key, values) in matching {
            let is_shared = !is_named(key) && (source.is_file || is_global);
            for (name, value) in values.iter().filter(|(name, _)| !name.starts_with(LAUNCH_PREFIX))
            {
                self.insert(name, value.clone(), is_shared.then_some(&source.name));
            }
        }
        Ok(())
    }

    /// A name stays shared only while every source that sets it is shared.
    fn insert(&mut self, name: &str, value: Value, shared_source: Option<&String>) {
        let is_new = self.values.insert(name.to_owned(), value).is_none();
        match shared_source {
            Some(source) if is_new => self.shared_names.insert(name.to_owned(), source.clone()),
            Some(_) => None,
            None => self.shared_names.remove(name),
        };
    }

    /// Returns the values without other nodes' parameters: the shared names that are not in
    /// `known_names`. Other unknown names are kept, for the caller to refuse.
    pub fn into_node_parameters(mut self, known_names: &[String]) -> ParameterMap {
        let mut ignored_names = Vec::new();
        self.values.retain(|name, _| {
            let source = self.shared_names.get(name).filter(|_| !known_names.contains(name));
            let Some(source) = source else { return true };
            let closest = find_closest_name(name, known_names.iter().map(String::as_str));
            let distance = strsim::damerau_levenshtein(closest, &name.to_lowercase());
            if distance <= MAX_MISSPELLING_DISTANCE {
                log::warn!(
                    "ignoring the parameter '{name}' of {source}: did you mean '{closest}'?"
                );
            } else {
                ignored_names.push(name.clone());
            }
            false
        });
        if !ignored_names.is_empty() {
            log::info!("ignoring other nodes' parameters: {}", ignored_names.join(", "));
        }
        self.values
    }
}

/// Splits a comma-separated list, optionally in brackets, unless it is the path of a file.
fn split_paths(list: &str) -> Vec<PathBuf> {
    let path = files::expand_home(list);
    if path.is_file() {
        return vec![path];
    }
    let items = list.trim().trim_matches(['[', ']']).split(',');
    let items = items.map(|item| item.trim().trim_matches(['\'', '"']));
    items.filter(|item| !item.is_empty()).map(files::expand_home).collect()
}

fn get_base_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// As in rclcpp, a key is absolute even without a leading slash. `*` matches one segment of the
/// fully qualified `node_name`, and `**` any number of segments.
pub fn matches_node(key: &str, node_name: &str) -> bool {
    let split_name = |name| str::split(name, '/').filter(|segment| !segment.is_empty());
    let segments = Vec::from_iter(split_name(node_name));
    // The numbers of leading segments that the patterns so far can match, in increasing order.
    let mut counts = vec![0];
    for pattern in split_name(key) {
        let matches = |segment: &&str| pattern == "*" || pattern == *segment;
        counts = match counts.first() {
            Some(&first) if pattern == "**" => (first..=segments.len()).collect(),
            _ => (counts.iter().filter(|&&count| segments.get(count).is_some_and(matches)))
                .map(|count| count + 1)
                .collect(),
        };
    }
    counts.contains(&segments.len())
}
