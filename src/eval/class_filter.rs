//! Selects the label classes whose pixels are scored.

use anyhow::{Result, bail, ensure};

use crate::types::{LabelMapping, Regrouping, is_same_name};

#[derive(Clone, Copy, Default)]
pub struct ClassFilter<'a> {
    /// The names in `--ignore`. Predicting such a class on other pixels still counts as an error.
    pub ignored: &'a [String],
    /// The classes of all models in a comparison. A class that one lacks is scored for none.
    pub compared: &'a [Regrouping],
}

pub struct ClassSelection {
    /// Maps label ids to the model's output ids, and every class that is not scored to `UNKNOWN`.
    pub mapping: LabelMapping,
    /// The output class of each scored label class.
    pub scored_ids: Vec<u8>,
    /// Label classes that this model has, but a compared model lacks.
    pub unshared: Vec<String>,
}

impl ClassFilter<'_> {
    /// `labels` are the (id, name) pairs of the ground truth, and `model` the classes to score.
    pub fn select_classes(
        &self,
        labels: &[(u16, String)],
        model: &Regrouping,
    ) -> Result<ClassSelection> {
        let models = || self.compared.iter().chain([model]);
        let is_unknown = |name: &&String| models().all(|model| !model.has_name(name));
        if let Some(name) = self.ignored.iter().find(is_unknown) {
            bail!("the model has no class '{name}' to ignore");
        }
        let is_ignored = |name: &str| {
            let mut aliases = models().map(|model| model.get_group_name(name)).chain([name]);
            aliases.any(|alias| self.ignored.iter().any(|x| is_same_name(x, alias)))
        };
        let find_id =
            |model: &Regrouping, name: &str| model.classes.find_id(model.get_group_name(name));

        let (mut names, mut scored_ids, mut unshared) = (Vec::new(), Vec::new(), Vec::new());
        for label @ (_, name) in labels.iter().filter(|(_, name)| !is_ignored(name)) {
            let id = find_id(model, name);
            if id.is_some() && self.compared.iter().any(|other| find_id(other, name).is_none()) {
                unshared.push(name.clone());
            } else {
                scored_ids.extend(id);
                names.push(label.clone());
            }
        }
        let mapping = model.build_label_mapping(&names);
        ensure!(
            !scored_ids.is_empty() || unshared.is_empty(),
            "the compared models share none of the bag's classes"
        );
        ensure!(
            !scored_ids.is_empty(),
            "the model has none of the bag's classes: {}",
            mapping.unmatched.join(", ")
        );
        Ok(ClassSelection { mapping, scored_ids, unshared })
    }
}
