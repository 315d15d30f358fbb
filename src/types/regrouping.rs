//! Merges a model's classes into named groups. A group's probability is its members' sum.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::{Classes, LabelMapping, UNKNOWN, find_closest_name, is_same_name};
use crate::util::{files, yaml};

const PRESETS: [(&str, &str); 5] = [
    ("autoware", include_str!("../../config/regroup/autoware.yaml")),
    ("drivable", include_str!("../../config/regroup/drivable.yaml")),
    ("nyu13", include_str!("../../config/regroup/nyu13.yaml")),
    ("people", include_str!("../../config/regroup/people.yaml")),
    ("sidewalk", include_str!("../../config/regroup/sidewalk.yaml")),
];
const OTHERS: &str = "others";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RegroupingFile {
    /// A number, which may be quoted.
    min_confidence: Option<Value>,
    classes: IndexMap<String, Value>,
    /// The groups whose classes the model need not have.
    #[serde(default)]
    optional: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Regrouping {
    /// The groups. A group's id is its index in the file.
    pub classes: Classes,
    /// A pixel whose group probability is at most this value is unknown.
    pub min_confidence: f32,
    /// The model's classes, and the group id (or [`UNKNOWN`]) of each.
    model_classes: Classes,
    group_ids: Vec<u8>,
    /// The groups that are not optional, and that list only classes which the model lacks.
    unmatched_groups: Vec<String>,
}

impl Regrouping {
    /// Maps each class to its own group.
    pub fn identity(classes: &Classes) -> Self {
        let group_ids = (0..classes.len() as u8).collect();
        let (classes, model_classes) = (classes.clone(), classes.clone());
        Self { classes, min_confidence: 0.0, model_classes, group_ids, unmatched_groups: vec![] }
    }

    /// `name` is a preset name, a file path, or empty for the identity. Presets serve several
    /// models, so a class that the model lacks is an error only in a file.
    pub fn load(name: &str, classes: &Classes) -> Result<Self> {
        let read = || match PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name)) {
            Some((_, text)) => Self::parse(text, classes, false),
            None if name.is_empty() => Ok(Self::identity(classes)),
            None => {
                let path = files::expand_home(name);
                let presets = PRESETS.map(|(name, _)| name).join(", ");
                ensure!(path.is_file(), "it is neither a file nor a preset ({presets})");
                Self::parse(&files::read_text(&path)?, classes, true)
            }
        };
        read().with_context(|| format!("cannot use the regrouping '{name}'"))
    }

    fn parse(text: &str, model_classes: &Classes, is_strict: bool) -> Result<Self> {
        let RegroupingFile { min_confidence, classes: definitions, optional } =
            yaml::from_str_with_unique_keys(text)?;
        let min_confidence = min_confidence.as_ref().map_or(Ok(0.0), parse_min_confidence)?;
        let groups = Classes::from_names(definitions.keys())?;
        if let Some(name) = optional.iter().find(|name| groups.find_id(name).is_none()) {
            bail!("optional: '{name}' is not a group in `classes`");
        }
        let (mut group_ids, mut others_id) = (vec![UNKNOWN; model_classes.len()], UNKNOWN);
        let (mut colours, mut unmatched_groups) = (Vec::new(), Vec::new());
        for (group_id, (name, value)) in (0..).zip(&definitions) {
            let members = parse_members(value).with_context(|| format!("group '{name}'"))?;
            let is_optional = optional.iter().any(|other| is_same_name(other, name));
            // A group prefers the colour of its first class.
            let mut colour = None;
            for member in &members {
                let class_id = model_classes.find_id(member).map(usize::from);
                // If the model has a class with the keyword's name, only a list refers to that.
                if is_same_name(member, OTHERS) && (class_id.is_none() || *value == **member) {
                    ensure!(others_id == UNKNOWN, "`{OTHERS}` is listed twice");
                    others_id = group_id;
                } else if let Some(id) = class_id {
                    ensure!(group_ids[id] == UNKNOWN, "the class '{member}' is listed twice");
                    group_ids[id] = group_id;
                    colour.get_or_insert(model_classes[id].colour);
                } else if is_strict && !is_optional {
                    let closest = find_closest_name(member, model_classes.names().chain([OTHERS]));
                    bail!("{name}: the model has no class '{member}': did you mean '{closest}'?");
                }
            }
            if colour.is_none() && others_id != group_id && !members.is_empty() && !is_optional {
                unmatched_groups.push(format!("'{name}' ({})", members.join(", ")));
            }
            colours.push((name.as_str(), colour));
        }
        if group_ids.iter().any(|&id| id != UNKNOWN) {
            group_ids.iter_mut().filter(|id| **id == UNKNOWN).for_each(|id| *id = others_id);
        }
        let (classes, model_classes) =
            (Classes::from_preferred_colours(&colours)?, model_classes.clone());
        Ok(Self { classes, min_confidence, model_classes, group_ids, unmatched_groups })
    }

    /// Fails unless each group that requires a class has one, and at least one group does.
    pub fn ensure_any_match(&self, name: &str) -> Result<()> {
        let cause = if !self.unmatched_groups.is_empty() {
            format!(" in the group {}", self.unmatched_groups.join(", or "))
        } else if self.group_ids.iter().all(|&id| id == UNKNOWN) {
            String::new()
        } else {
            return Ok(());
        };
        bail!(
            "the regrouping '{name}' names none of the model's classes{cause}; give the path of a \
             file such as `classes: {{GROUP: [CLASS, CLASS], GROUP: {OTHERS}}}` instead. The \
             model's classes are: {}",
            self.model_classes.names().collect::<Vec<_>>().join(", ")
        )
    }

    pub fn is_identity(&self) -> bool {
        self.classes.len() == self.group_ids.len()
            && self.group_ids.iter().copied().eq(0..self.group_ids.len() as u8)
    }

    /// Adds one pixel's `probabilities` to `sums`: one per group, then one for ungrouped classes.
    pub fn accumulate_groups(&self, probabilities: &[f32], sums: &mut [f32]) {
        for (probability, &group) in probabilities.iter().zip(&self.group_ids) {
            sums[usize::from(group).min(self.classes.len())] += probability;
        }
    }

    /// The group name of class `name`, or `name` itself if it has no group.
    pub fn get_group_name<'a>(&'a self, name: &'a str) -> &'a str {
        let group_id = self.model_classes.find_id(name).map(|id| self.group_ids[usize::from(id)]);
        group_id.and_then(|id| self.classes.get(usize::from(id))).map_or(name, |group| &group.name)
    }

    /// Maps label ids to group ids. `names` may be model class names or group names.
    pub fn build_label_mapping(&self, names: &[(u16, String)]) -> LabelMapping {
        let renamed = |(id, name): &(u16, String)| (*id, self.get_group_name(name).to_owned());
        LabelMapping::new(&names.iter().map(renamed).collect::<Vec<_>>(), &self.classes)
    }

    /// Whether `name` is one of the model's classes, or a group.
    pub fn has_name(&self, name: &str) -> bool {
        self.model_classes.find_id(name).or(self.classes.find_id(name)).is_some()
    }
}

fn parse_min_confidence(value: &Value) -> Result<f32> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let number = number.map(|number| number as f32).filter(|number| (0.0..1.0).contains(number));
    number.with_context(|| format!("min_confidence must be from 0 to under 1, but is {value}"))
}

/// A group's class names, from a list or a comma-separated string. YAML reads `1` as a number.
fn parse_members(value: &Value) -> Result<Vec<String>> {
    let parse_name = |value: &Value| match value {
        Value::String(name) => Ok(name.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => bail!("expected class names, `{OTHERS}`, or `[]` for an unused id, but found {value}"),
    };
    match value {
        Value::Array(names) => names.iter().map(parse_name).collect(),
        _ => Ok(parse_name(value)?.split(',').map(|name| name.trim().to_owned()).collect()),
    }
}
