//! Trains a network on labelled frames, while a background thread loads the batches.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, mpsc},
};

use anyhow::{Context, Result};
use tch::Tensor;

use super::{
    TrainingResult,
    data::batches::{BatchLoader, PARALLEL_BATCHES, TrainingBatch},
    loss::SegmentationLoss,
    training_loop::TrainingLoop,
    validation::validate_model,
};
use crate::model::{BatchFeatures, Model};

/// A batch with the outputs of the frozen encoder and of the teacher, which no step changes.
struct EncodedBatch {
    inputs: BatchFeatures,
    labels: Tensor,
    ignored: Option<Tensor>,
    teacher_logits: Option<Tensor>,
}

pub fn train_supervised(
    training_loop: TrainingLoop,
    model: &Arc<Model>,
    teacher: Option<&Model>,
    loader: &BatchLoader,
) -> Result<TrainingResult> {
    let schedule = loader.schedule;
    let loss = SegmentationLoss::new(schedule, &loader.dataset.pixel_counts, model.hardware.device);
    let batch_steps =
        || training_loop.get_remaining_steps().map(|step| (schedule.get_batch_index(step), step));
    let (last_steps, mut seen): (HashMap<_, _>, _) = (batch_steps().collect(), HashSet::new());
    let indices: Vec<_> =
        batch_steps().map(|(index, _)| index).filter(|&n| seen.insert(n)).collect();
    let teacher = teacher.zip(teacher.map(|teacher| map_teacher_ids(teacher, model)).transpose()?);
    let encode_batch = |TrainingBatch { inputs, teacher_inputs, labels, ignored }| {
        let run_teacher = |((teacher, ids), inputs): (&(&Model, Tensor), _)| {
            let _guard = tch::no_grad_guard();
            teacher.compute_logits(&teacher.encode_batch(inputs), None).fused.index_select(1, ids)
        };
        EncodedBatch {
            teacher_logits: teacher.as_ref().zip(teacher_inputs).map(run_teacher),
            inputs: model.encode_batch(inputs),
            labels,
            ignored,
        }
    };

    // Disable OpenCV's threading, because samples are already loaded in parallel.
    let threads = opencv::core::get_num_threads()?;
    opencv::core::set_num_threads(0)?;
    let result = std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(PARALLEL_BATCHES);
        let (mut batches, mut cache) = (loader.load_batches(&indices), HashMap::new());
        scope.spawn(move || batches.all(|batch| sender.send(batch).is_ok()));
        let compute_loss = move |step| {
            let index = schedule.get_batch_index(step);
            let batch = match cache.remove(&index) {
                Some(batch) => batch,
                None => encode_batch(receiver.recv().context("the batch loader exited early")??),
            };
            let logits = model.compute_logits(&batch.inputs, Some(schedule.dropout));
            let (teacher, ignored) = (batch.teacher_logits.as_ref(), batch.ignored.as_ref());
            let value = loss.compute_loss(&logits, &batch.labels, teacher, ignored);
            if last_steps[&index] > step {
                cache.insert(index, batch);
            }
            Ok(value)
        };
        training_loop.run(compute_loss, || validate_model(model, loader.dataset))
    });
    opencv::core::set_num_threads(threads)?;
    result
}

/// Returns the teacher's class id for each of the student's classes.
fn map_teacher_ids(teacher: &Model, student: &Model) -> Result<Tensor> {
    let (available, required) = (&teacher.metadata.classes, &student.metadata.classes);
    let ids = required.iter().map(|class| available.find_id(&class.name).map(i64::from));
    let ids = ids.collect::<Option<Vec<_>>>().filter(|ids| ids.len() == available.len());
    let ids = ids.context("the teacher's classes do not match the labels' classes")?;
    Ok(Tensor::from_slice(&ids).to(teacher.hardware.device))
}
