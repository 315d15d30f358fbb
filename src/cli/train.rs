//! The `train` command.

use std::{
    num::NonZeroUsize,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use anyhow::Result;
use clap::Args;
use signal_hook::{consts, flag};

use super::{
    OutputFormat,
    options::{BagArgs, ComputeArgs, SensorArgs},
};
use crate::train::{TrainingMonitor, TrainingOptions};

#[derive(Args)]
pub struct TrainingArgs {
    /// Bags in which at least some frames are labelled. With --teacher, labels are optional
    #[arg(required = true, value_name = "BAG")]
    bags: Vec<PathBuf>,
    /// The output directory for the checkpoint, the curves and model.safetensors
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The initial model. Classes that are also in the labels keep their weights
    #[arg(long, value_name = "MODEL")]
    init: Option<String>,
    /// The training config: the name of a file in config/train, such as street, or a YAML path
    /// [default: a short fine-tuning with --init, otherwise indoor]
    #[arg(long)]
    preset: Option<String>,
    /// For street: a bag, labelled or not, that replaces the BAGs in the video stage; repeatable
    #[arg(long = "video", value_name = "BAG")]
    videos: Vec<PathBuf>,
    /// A model to distil, on labelled and unlabelled frames. Its classes must match the labels'
    #[arg(long, value_name = "MODEL")]
    teacher: Option<String>,
    /// The fraction of each bag's labelled frames to hold out, as contiguous time ranges
    #[arg(long, value_name = "FRACTION", default_value_t = TrainingOptions::DEFAULT_VALIDATION)]
    validation: f64,
    /// Training steps per stage; overrides the preset
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The random seed; overrides the preset
    #[arg(long, value_name = "S")]
    seed: Option<u32>,
    /// The number of input frames for a forecast; overrides the preset
    #[arg(long, value_name = "N")]
    window: Option<usize>,
    /// Steps between checkpoints
    #[arg(long, value_name = "N", default_value_t = TrainingOptions::DEFAULT_CHECKPOINT_EVERY)]
    checkpoint_every: NonZeroUsize,
    /// Terms of use to store in the model [default: those of --init or --teacher]
    #[arg(long, value_name = "TEXT")]
    terms: Option<String>,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    sensor: SensorArgs,
    #[command(flatten)]
    bag_options: BagArgs,
}

impl From<TrainingArgs> for TrainingOptions {
    fn from(args: TrainingArgs) -> Self {
        Self {
            bags: args.bags,
            out: args.out,
            init: args.init,
            preset: args.preset,
            videos: args.videos,
            teacher: args.teacher,
            validation: args.validation,
            steps: args.steps,
            seed: args.seed,
            window: args.window,
            checkpoint_every: args.checkpoint_every,
            terms: args.terms,
            compute: args.compute.into(),
            sensor: args.sensor.into(),
            bag_options: args.bag_options.into(),
        }
    }
}

#[derive(Args)]
pub struct TrainArgs {
    #[command(flatten)]
    report: OutputFormat,
    #[command(flatten)]
    training: TrainingArgs,
}

impl TrainArgs {
    /// SIGINT or SIGTERM saves a checkpoint and exits. A second signal terminates immediately.
    pub fn run(self) -> Result<()> {
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [consts::SIGINT, consts::SIGTERM] {
            flag::register_conditional_default(signal, stop.clone())?;
            flag::register(signal, stop.clone())?;
        }
        let monitor = TrainingMonitor { stop_requested: &stop, on_progress: &|_| {} };
        let result = TrainingOptions::from(self.training).run_training(&monitor)?;
        self.report.print_result(&result, result.to_string())
    }
}
