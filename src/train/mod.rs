//! Trains a model from bags.

mod config;
mod curves;
mod data;
mod initialisation;
mod input_digests;
mod loss;
mod monitor;
mod optimiser;
mod options;
mod run_directory;
mod schedule;
mod supervised;
mod trainer;
mod training_loop;
mod validation;
mod video;

pub use self::{
    config::TrainingConfig,
    data::split::ValidationSplit,
    monitor::{ProgressUpdate, TrainingInterrupted, TrainingMonitor, TrainingResult},
    options::TrainingOptions,
    schedule::TrainingSchedule,
};
