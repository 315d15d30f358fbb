//! A training run's output directory, which holds the checkpoint and the final model.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::optimiser::Optimiser;
use crate::{
    model::{Model, ModelFile, ModelMetadata},
    util::files,
};

const CHECKPOINT_FILE: &str = "checkpoint.safetensors";

pub struct RunDirectory {
    checkpoint_path: PathBuf,
    pub model_path: PathBuf,
    /// An exclusive lock on the directory, held for the duration of the run.
    _lock: File,
}

impl RunDirectory {
    pub fn open(path: &Path) -> Result<Self> {
        let lock = files::lock_directory(path)?;
        let (checkpoint, model) = (path.join(CHECKPOINT_FILE), path.join("model.safetensors"));
        ensure!(
            checkpoint.exists() || !model.exists(),
            "{} exists, with no checkpoint to resume from: use another --out",
            model.display()
        );
        Ok(Self { checkpoint_path: checkpoint, model_path: model, _lock: lock })
    }

    /// Restores the checkpoint, if one exists. Its config and data must match those of `model`,
    /// except for the number of steps.
    pub fn restore_checkpoint(&self, model: &Model, optimiser: &mut Optimiser) -> Result<()> {
        if !self.checkpoint_path.exists() {
            return Ok(());
        }
        let mut restore = || {
            let saved = ModelFile::read(&self.checkpoint_path)?;
            check_resumable(&saved.metadata, &model.metadata)?;
            model.set_weights(&saved.tensors)?;
            optimiser.restore_state(&saved.tensors)
        };
        restore().with_context(|| format!("cannot resume from {}", self.checkpoint_path.display()))
    }

    pub fn save_checkpoint(&self, model: &Model, optimiser: &Optimiser) -> Result<()> {
        let tensors = model.get_weights().into_iter().chain(optimiser.get_state()).collect();
        ModelFile { metadata: model.metadata.clone(), tensors }.write(&self.checkpoint_path)
    }
}

/// The step count of the initial model recorded in `directory`'s checkpoint, if there is one.
pub fn read_initial_steps(directory: &Path) -> Result<Option<usize>> {
    let path = directory.join(CHECKPOINT_FILE);
    let saved = path.exists().then(|| ModelFile::read(&path)).transpose();
    let saved = saved.with_context(|| format!("cannot resume from {}", path.display()))?;
    let initial = saved.and_then(|file| file.metadata.training.start);
    Ok(initial.and_then(|training| Some(training.schedule.get("steps")?.as_u64()? as usize)))
}

fn check_resumable(saved: &ModelMetadata, expected: &ModelMetadata) -> Result<()> {
    let (previous, current) = (&saved.training, &expected.training);
    let keys: BTreeSet<_> = previous.schedule.keys().chain(current.schedule.keys()).collect();
    let changed = |key: &&String| {
        *key != "steps" && previous.schedule.get(*key) != current.schedule.get(*key)
    };
    let comparisons = [
        ("model", saved.design == expected.design),
        ("data", saved.classes == expected.classes && previous.data_sha256 == current.data_sha256),
        ("teacher", previous.teacher == current.teacher),
        ("initial model", previous.start == current.start),
    ];
    // Only the digests that the checkpoint has are compared. An older checkpoint has none.
    let changed_inputs = (previous.input_digests.iter())
        .filter(|(name, digest)| current.input_digests.get(*name) != Some(digest));
    let changes: IndexSet<&str> = (keys.into_iter().filter(changed).map(String::as_str))
        .chain(comparisons.iter().filter(|(_, is_same)| !is_same).map(|(name, _)| *name))
        .chain(changed_inputs.map(|(name, _)| name.as_str()))
        .collect();
    ensure!(
        changes.is_empty(),
        "the checkpoint is from a run with different {}: use another --out",
        Vec::from_iter(changes).join(", ")
    );
    Ok(())
}
