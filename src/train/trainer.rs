//! Runs the stages of a training config, initialising each stage from the previous one.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

use super::{
    TrainingConfig, TrainingMonitor, TrainingOptions, TrainingResult, TrainingSchedule,
    data::{batches::BatchLoader, dataset::TrainingDataset, video_dataset::VideoDataset},
    initialisation,
    input_digests::{InputDigests, digest_models, digest_recordings},
    run_directory::read_initial_steps,
    supervised::train_supervised,
    training_loop::TrainingLoop,
    video::VideoObjective,
};
use crate::{
    backend::Hardware,
    datasets::LabelledBagArgs,
    model::{Model, ModelConfig, ModelFile, ModelMetadata, TrainingMetadata},
    nn::{papers::PaperNetConfig, temporal::VideoHead},
};

/// A training run with its config, dataset and teacher loaded.
struct Trainer<'a> {
    options: &'a TrainingOptions,
    config: TrainingConfig,
    dataset: TrainingDataset,
    /// The digests of the dataset and the teacher.
    digests: InputDigests,
    teacher: Option<Model>,
    hardware: Hardware,
    monitor: &'a TrainingMonitor<'a>,
}

impl TrainingOptions {
    /// Trains and saves the model, resuming from any checkpoints in `out`.
    pub fn run_training(&self, monitor: &TrainingMonitor) -> Result<TrainingResult> {
        let find = |name: &String| {
            ModelFile::find(name).with_context(|| format!("cannot start from the model '{name}'"))
        };
        let init = self.init.as_ref().map(find).transpose()?;
        let config = self.resolve_config(init.as_ref().map(|init| &init.metadata.design))?;
        let (hardware, encoder_dir) =
            (crate::startup::initialize_compute(&self.compute)?, self.compute.encoder_dir());
        let load = |name: &String| Model::load(name, hardware, encoder_dir.as_deref());
        let teacher = self.teacher.as_ref().map(load).transpose()?;

        let recordings = self.bag_options.open_all(&self.bags, &self.sensor)?;
        recordings.iter().for_each(crate::camera_pipeline::log_frame_faults);
        let mut digests = digest_recordings(&recordings, &self.sensor)?;
        let metadata = teacher.as_ref().map(|teacher| &teacher.metadata);
        let weights = teacher.as_ref().map(Model::get_weights);
        digests.insert("teacher".into(), digest_models(metadata.zip(weights.as_ref()))?);
        let dataset = TrainingDataset::new(
            recordings,
            &self.sensor,
            &config.model,
            metadata,
            self.validation,
        )?;
        match dataset.validation_count() {
            0 if self.validation > 0.0 => {
                log::warn!("too few labelled frames to hold out a time range for validation")
            }
            0 => {}
            count => log::info!("{count} frames are held out for validation"),
        }
        Trainer { options: self, config, dataset, digests, teacher, hardware, monitor }
            .run_stages(init.as_ref())
    }
}

impl Trainer<'_> {
    fn run_stages(&self, init: Option<&ModelFile>) -> Result<TrainingResult> {
        let (config, out) = (&self.config.model, &self.options.out);
        let mut init_models = Vec::from_iter(init);
        if let Some(schedule) = &self.config.video_schedule {
            let (videos, digests) = self.open_video_dataset()?;
            let single_frame = ModelConfig { video: None, window: None, ..config.clone() };
            let first = self.train_first_stage(single_frame, "frame", &init_models)?;
            init_models.push(&first);
            return self.train_video_stage(schedule, &videos, digests, &init_models);
        }
        if let Some(paper @ PaperNetConfig { predictor: Some(_), cipnet: Some(_), .. }) =
            &config.paper
            && init.is_none()
        {
            let paper = Some(PaperNetConfig { cipnet: None, ..paper.clone() });
            let predictor_only = ModelConfig { paper, encoder: None, ..config.clone() };
            let first = self.train_first_stage(predictor_only, "rppnet", &[])?;
            return self.train_label_stage(config.clone(), &self.config.schedule, &[&first], out);
        }
        self.train_label_stage(config.clone(), &self.config.schedule, &init_models, out)
    }

    /// Once the second stage has a checkpoint, this stage's step count ignores --steps.
    fn train_first_stage(
        &self,
        config: ModelConfig,
        subdirectory: &str,
        init_models: &[&ModelFile],
    ) -> Result<ModelFile> {
        let mut schedule = self.config.schedule.clone();
        schedule.steps = read_initial_steps(&self.options.out)?.unwrap_or(schedule.steps);
        let out = self.options.out.join(subdirectory);
        ModelFile::read(&self.train_label_stage(config, &schedule, init_models, &out)?.model)
    }

    fn train_label_stage(
        &self,
        config: ModelConfig,
        schedule: &TrainingSchedule,
        init_models: &[&ModelFile],
        out: &Path,
    ) -> Result<TrainingResult> {
        let Self { options, dataset, teacher, monitor, .. } = self;
        let teacher_config = teacher.as_ref().map(|teacher| &teacher.metadata.design);
        let mut training =
            build_metadata(&options.bags, dataset.sample_count(), &dataset.sha256, schedule)?;
        training.input_digests = self.digests.clone();
        training.teacher = teacher_config.map(|config| config.name.clone());
        let model = self.initialise_model(config, training, schedule, init_models)?;
        let model_config = &model.metadata.design;
        let loader = BatchLoader { dataset, model_config, schedule, teacher_config };
        let training_loop =
            TrainingLoop::resume(&model, "", schedule, out, options.checkpoint_every, monitor)?;
        train_supervised(training_loop, &model, teacher.as_ref(), &loader)
    }

    fn get_video_bags(&self) -> &[PathBuf] {
        if self.options.videos.is_empty() { &self.options.bags } else { &self.options.videos }
    }

    fn open_video_dataset(&self) -> Result<(VideoDataset, InputDigests)> {
        let TrainingOptions { bag_options, videos, sensor, .. } = self.options;
        let labels = bag_options.labels.clone().filter(|_| videos.is_empty());
        let recordings = LabelledBagArgs { labels, ..bag_options.clone() }
            .open_all(self.get_video_bags(), sensor)?;
        let digests = match videos.is_empty() {
            true => self.digests.clone(),
            false => digest_recordings(&recordings, sensor)?,
        };
        let dataset = VideoDataset::new(recordings, sensor, &self.dataset.classes)?;
        ensure!(
            dataset.frame_count > 0,
            "'{}' trains on video, but no bag has 3 consecutive frames less than 1 s apart: \
             pass a video bag, labelled or not, with --video",
            self.config.model.name
        );
        Ok((dataset, digests))
    }

    /// The last of `init_models` is the single-frame network.
    fn train_video_stage(
        &self,
        schedule: &TrainingSchedule,
        videos: &VideoDataset,
        input_digests: InputDigests,
        init_models: &[&ModelFile],
    ) -> Result<TrainingResult> {
        let bags = self.get_video_bags();
        let training = build_metadata(bags, videos.frame_count, &videos.sha256, schedule)?;
        let training = TrainingMetadata { input_digests, ..training };
        let model =
            self.initialise_model(self.config.model.clone(), training, schedule, init_models)?;
        let mut objective = VideoObjective::new(&model, videos, schedule, self.monitor);
        let TrainingOptions { out, checkpoint_every, .. } = self.options;
        let prefix = VideoHead::VARIABLE_PATH;
        TrainingLoop::resume(&model, prefix, schedule, out, *checkpoint_every, self.monitor)?
            .run(|step| objective.compute_loss(step), || Ok(None))
    }

    /// Creates a model and loads the weights of each of `init_models` in order. Without --terms, it
    /// inherits the terms of use of the initial models or the teacher.
    fn initialise_model(
        &self,
        mut design: ModelConfig,
        mut training: TrainingMetadata,
        schedule: &TrainingSchedule,
        init_models: &[&ModelFile],
    ) -> Result<Arc<Model>> {
        training.start = init_models.last().map(|init| init.metadata.training.clone().into());
        let init_contents = init_models.iter().map(|init| (&init.metadata, &init.tensors));
        training.input_digests.insert("initial model".into(), digest_models(init_contents)?);
        let parents = init_models.iter().map(|init| &init.metadata);
        let mut parents = parents.chain(self.teacher.iter().map(|teacher| &teacher.metadata));
        let terms = self.options.terms.clone().or(parents.find_map(|parent| parent.terms.clone()));
        let has_corruptions =
            self.config.schedule.corruptions.is_some_and(|fraction| fraction > 0.0);
        design.depth_fallback = design.hha.is_some() && has_corruptions;
        let classes = self.dataset.classes.clone();
        let metadata = ModelMetadata { design, classes, training, terms, temperature: None };

        tch::manual_seed(schedule.seed.into());
        let encoder_dir = self.options.compute.encoder_dir();
        let model = Model::new_untrained(metadata, self.hardware, encoder_dir.as_deref())?;
        initialisation::load_pretrained_backbone(&model, encoder_dir.as_deref())?;
        for init_model in init_models {
            initialisation::transfer_weights(&model, init_model).with_context(|| {
                format!("cannot start from '{}'", init_model.metadata.design.name)
            })?;
        }
        Ok(model.into())
    }
}

fn build_metadata(
    bags: &[PathBuf],
    frames: usize,
    sha256: &str,
    schedule: &TrainingSchedule,
) -> Result<TrainingMetadata> {
    let names = bags.iter().filter_map(|bag| bag.file_name());
    Ok(TrainingMetadata {
        bags: names.map(|name| name.to_string_lossy().into()).collect(),
        frames,
        data_sha256: sha256.into(),
        schedule: serde_json::from_value(serde_json::to_value(schedule)?)?,
        ..TrainingMetadata::default()
    })
}
