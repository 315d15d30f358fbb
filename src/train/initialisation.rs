//! Initialises a model's weights from a pretrained encoder or from another model.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tch::Tensor;

use crate::{
    model::{Model, ModelFile, TensorMap},
    nn::{
        papers::{MmrnnVgg, PaperNet},
        temporal::VideoHead,
    },
};

/// Initialises the networks with a trainable backbone from the config's pretrained `encoder`.
pub fn load_pretrained_backbone(model: &Model, encoder_dir: Option<&Path>) -> Result<()> {
    let config = &model.metadata.design;
    let (Some(source), None) = (&config.encoder, &config.architecture) else { return Ok(()) };
    let prefixes: &[&str] =
        if config.vgg.is_some() { &MmrnnVgg::STREAM_PATHS } else { &[PaperNet::BACKBONE_PATH] };
    let weights = source.load_weights(encoder_dir)?;
    prefixes.iter().try_for_each(|prefix| {
        let prefixed =
            weights.iter().map(|(name, value)| (format!("{prefix}.{name}"), value.shallow_clone()));
        (model.set_matching_weights(&prefixed.collect(), |name| name.starts_with(prefix)))
            .with_context(|| format!("{} does not match the model config", source.repository))
    })
}

/// Copies the layers that both models have. Per-class weights are matched by class name.
pub fn transfer_weights(model: &Model, source: &ModelFile) -> Result<()> {
    let (classes, old_classes) = (&model.metadata.classes, &source.metadata.classes);
    let is_relabelled = !classes.has_same_ids(old_classes);
    let old_ids: Vec<_> = classes.iter().map(|class| old_classes.find_id(&class.name)).collect();
    if is_relabelled {
        let shared_count = old_ids.iter().flatten().count();
        let (count, name) = (classes.len(), &source.metadata.design.name);
        log::info!("{shared_count} of the {count} classes are shared with the model {name}");
    }

    let mut transferred = TensorMap::new();
    for (name, initial) in model.get_weights() {
        let Some(old) = source.tensors.get(&name) else { continue };
        if is_relabelled && has_class_rows(&name) {
            let rows = copy_class_rows(&initial, old, &old_ids, old_classes.len() as i64)?;
            transferred.insert(name, rows);
        } else if !is_relabelled || !has_inner_class_axis(&name) {
            transferred.insert(name, old.shallow_clone());
        }
    }
    ensure!(!transferred.is_empty(), "the initial model shares no layer with the model config");
    model.set_matching_weights(&transferred, |name| transferred.contains_key(name))
}

/// Whether tensor `name` belongs to a layer whose first outputs are class logits.
fn has_class_rows(name: &str) -> bool {
    let is_classifier =
        |part| matches!(part, "coarse" | "correction" | "depth_classifier" | "decoder");
    name.split('.').any(is_classifier) && !has_inner_class_axis(name)
}

/// Whether tensor `name` has classes along an axis other than the first. It is reinitialised.
fn has_inner_class_axis(name: &str) -> bool {
    [VideoHead::VARIABLE_PATH, MmrnnVgg::CLASSIFIER_PATH].iter().any(|path| name.starts_with(path))
        || name.contains("doubling")
}

/// Returns `initial` with `old`'s rows for the shared classes, and all rows after the class rows.
fn copy_class_rows(
    initial: &Tensor,
    old: &Tensor,
    old_ids: &[Option<u8>],
    old_count: i64,
) -> Result<Tensor> {
    let (rows, count) = (initial.detach().copy(), old_ids.len() as i64);
    let classes = (0..).zip(old_ids).filter_map(|(row, id)| Some((row, i64::from((*id)?))));
    for (row, old_row) in classes.chain((count..rows.size()[0]).zip(old_count..)) {
        rows.get(row).f_copy_(&old.f_get(old_row)?).context("the layer shapes do not match")?;
    }
    Ok(rows)
}
