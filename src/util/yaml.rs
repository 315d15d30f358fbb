//! The only user of `serde_yaml`, which is no longer maintained.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use libyaml::Event;
use serde::{Serialize, de::DeserializeOwned};

const MAX_DEPTH: usize = 64;
/// Limits what aliases add to a document, counted as one per node plus the length of each scalar.
const MAX_ALIAS_EXPANSION: usize = 1 << 20;

pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T> {
    check_limits(text.as_bytes())?;
    Ok(serde_yaml::from_str(text)?)
}

/// Rejects duplicate keys, which serde would silently overwrite in maps with user-defined keys.
pub fn from_str_with_unique_keys<T: DeserializeOwned>(text: &str) -> Result<T> {
    from_str::<serde_yaml::Value>(text).and_then(|_| from_str(text))
}

pub fn to_string(value: &impl Serialize) -> Result<String> {
    Ok(serde_yaml::to_string(value)?)
}

/// Rejects deep nesting, for which libyaml takes quadratic time, and aliases that expand without
/// bound. Syntax errors are left to the caller's parser, which is also libyaml, and stops at them.
pub fn check_limits(bytes: &[u8]) -> Result<()> {
    let (mut size, mut expansion) = (0, 0);
    // For each open collection, its anchor and the value of `size` at its start.
    let mut collections = Vec::new();
    let mut anchor_sizes = HashMap::new();
    for event in libyaml::Parser::new(bytes)?.into_iter().map_while(Result::ok) {
        match event {
            Event::SequenceStart { anchor, .. } | Event::MappingStart { anchor, .. } => {
                // An alias inside its own anchor's collection expands infinitely.
                anchor_sizes.extend(anchor.clone().map(|name| (name, MAX_ALIAS_EXPANSION + 1)));
                collections.push((anchor, size));
                size += 1;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                if let Some((Some(anchor), start)) = collections.pop() {
                    anchor_sizes.insert(anchor, size - start);
                }
            }
            Event::Scalar { anchor, value, .. } => {
                anchor_sizes.extend(anchor.map(|name| (name, 1 + value.len())));
                size += 1 + value.len();
            }
            Event::Alias { anchor } => {
                let anchor_size = anchor_sizes.get(&anchor).copied().unwrap_or_default();
                size += anchor_size;
                expansion += anchor_size;
            }
            _ => {}
        }
        ensure!(collections.len() <= MAX_DEPTH, "the YAML is nested over {MAX_DEPTH} levels deep");
        ensure!(
            expansion <= MAX_ALIAS_EXPANSION,
            "the YAML's aliases expand to over {MAX_ALIAS_EXPANSION} bytes"
        );
    }
    Ok(())
}
