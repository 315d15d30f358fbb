//! Class lists: names and colours, indexed by id.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// The class id of a pixel that is unlabelled or has no prediction.
pub const UNKNOWN: u8 = 255;

/// Minimum Euclidean RGB distance at which two colours are distinguishable in an overlay.
const MIN_COLOUR_DISTANCE: u32 = 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    pub colour: [u8; 3],
}

/// 1 to 255 classes with distinct names. A class's id is its index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Class>")]
pub struct Classes(Vec<Class>);

impl Classes {
    /// Assigns each class a colour that is distinct from those of adjacent ids.
    pub fn from_names(names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let class = |(id, name)| Class { name, colour: generate_colour(id) };
        names.into_iter().map(Into::into).enumerate().map(class).collect::<Vec<_>>().try_into()
    }

    /// Keeps each preferred colour that is distinguishable from the earlier ones. Every other class
    /// gets the generated colour that is farthest from those in use, so no two colours are equal.
    pub fn from_preferred_colours(entries: &[(&str, Option<[u8; 3]>)]) -> Result<Self> {
        let Self(mut classes) = Self::from_names(entries.iter().map(|&(name, _)| name))?;
        let (mut used_colours, mut unassigned) = (Vec::new(), Vec::new());
        for (class, &(_, preferred)) in classes.iter_mut().zip(entries) {
            let is_distinct = |colour: &[u8; 3]| {
                compute_min_squared_distance(colour, &used_colours) >= MIN_COLOUR_DISTANCE.pow(2)
            };
            match preferred.filter(is_distinct) {
                Some(colour) => {
                    class.colour = colour;
                    used_colours.push(colour);
                }
                None => unassigned.push(class),
            }
        }
        for class in unassigned {
            let candidates = (0..usize::from(UNKNOWN)).map(generate_colour);
            class.colour = candidates
                .max_by_key(|colour| compute_min_squared_distance(colour, &used_colours))
                .expect("the range is not empty");
            used_colours.push(class.colour);
        }
        Ok(Self(classes))
    }

    /// Like [`Self::from_names`], but keeps only the first of duplicate names.
    pub fn from_names_dedup<'a>(names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut seen = HashSet::new();
        Self::from_names(names.filter(|name| seen.insert(normalize_name(name))))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|class| class.name.as_str())
    }

    /// (id, name) pairs, in the form that a bag stores.
    pub fn to_id_names(&self) -> Vec<(u16, String)> {
        (0..).zip(self.iter().map(|class| class.name.clone())).collect()
    }

    /// Whether both lists have the same names in the same order.
    pub fn has_same_ids(&self, other: &Self) -> bool {
        self.names().map(normalize_name).eq(other.names().map(normalize_name))
    }

    /// Looks up `name`, ignoring case and treating `_` and any whitespace as a space.
    pub fn find_id(&self, name: &str) -> Option<u8> {
        let normalized = normalize_name(name);
        self.names().position(|name| normalize_name(name) == normalized).map(|id| id as u8)
    }
}

impl std::ops::Deref for Classes {
    type Target = [Class];

    fn deref(&self) -> &[Class] {
        &self.0
    }
}

impl TryFrom<Vec<Class>> for Classes {
    type Error = anyhow::Error;

    fn try_from(classes: Vec<Class>) -> Result<Self> {
        let count = classes.len();
        ensure!((1..=255).contains(&count), "expected 1 to 255 classes, but found {count}");
        let mut seen = HashSet::new();
        for Class { name, .. } in &classes {
            ensure!(seen.insert(normalize_name(name)), "the class '{name}' is listed twice");
        }
        Ok(Self(classes))
    }
}

pub fn is_same_name(a: &str, b: &str) -> bool {
    normalize_name(a) == normalize_name(b)
}

/// The candidate with the smallest edit distance to `name`.
pub fn find_closest_name<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> &'a str {
    let name = normalize_name(name);
    let distance = |other: &&str| strsim::damerau_levenshtein(&normalize_name(other), &name);
    candidates.min_by_key(distance).unwrap_or_default()
}

fn normalize_name(name: &str) -> String {
    name.replace(|c: char| c == '_' || c.is_whitespace(), " ").trim().to_lowercase()
}

fn compute_min_squared_distance(colour: &[u8; 3], others: &[[u8; 3]]) -> u32 {
    let compute_distance = |other: &[u8; 3]| {
        colour.iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum()
    };
    others.iter().map(compute_distance).min().unwrap_or(u32::MAX)
}

/// Advances the hue by the golden angle per id, and cycles through four saturation/value pairs.
fn generate_colour(id: usize) -> [u8; 3] {
    let hue = (0.58 + id as f32 * 0.618_034).fract() * 6.0;
    let (saturation, value) = [(0.45, 0.9), (0.9, 0.7), (0.85, 1.0), (0.6, 0.5)][id % 4];
    [5.0, 3.0, 1.0].map(|offset: f32| {
        let sector = (hue + offset) % 6.0;
        (255.0 * value * (1.0 - saturation * sector.min(4.0 - sector).clamp(0.0, 1.0))) as u8
    })
}
