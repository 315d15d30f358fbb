//! The `scene_labeler` command: the only user of clap.

#[cfg(feature = "ros")]
mod command_nodes;
#[cfg(feature = "ros")]
mod demo;
mod doctor;
mod eval;
mod export;
mod extract;
mod hha;
mod import;
mod info;
mod label;
mod options;
#[cfg(feature = "ros")]
mod parameter_list;
#[cfg(feature = "ros")]
mod play;
#[cfg(feature = "ros")]
mod replay;
mod train;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use serde::Serialize;

#[cfg(feature = "ros")]
pub use self::command_nodes::{run_replay_node, run_train_node};

/// Per-pixel semantic labels for RGB-D and stereo cameras: import data, train, evaluate, label and replay.
#[derive(Parser)]
#[command(name = "scene_labeler", version)]
pub enum CliCommand {
    /// List a bag's topics, and suggest label and train commands for it
    Info(info::InfoArgs),
    /// Diagnose a live camera or a bag, and suggest fixes
    Doctor(doctor::DoctorArgs),
    /// Convert a public dataset, or a directory of images, to a rosbag
    Import(import::ImportArgs),
    /// Render a scene with exact depth, labels and gravity as a rosbag
    Synth(import::SynthArgs),
    /// Select diverse frames for annotation, and write them with the model's masks as pre-labels
    Extract(extract::ExtractArgs),
    /// Train a model from labelled bags, resuming from a checkpoint if one exists
    Train(train::TrainArgs),
    /// Evaluate a model against a bag's labels
    Eval(eval::EvalArgs),
    /// Write a model as one file with its encoder embedded, for offline machines
    Export(export::ExportArgs),
    /// Label a bag's frames, as PNG files or into a new bag
    Label(label::LabelArgs),
    /// Encode one depth image as HHA
    Hha(hha::HhaArgs),
    /// Publish a bag's messages
    #[cfg(feature = "ros")]
    Play(play::PlayArgs),
    /// Play a bag through the live node, and evaluate its output
    #[cfg(feature = "ros")]
    Replay(replay::ReplayArgs),
    /// Play a bag through the live node, and save images of its output
    #[cfg(feature = "ros")]
    Demo(demo::DemoArgs),
    /// Print a node's parameter names and descriptions as JSON
    #[cfg(feature = "ros")]
    #[command(hide = true)]
    Parameters(parameter_list::ParameterListArgs),
}

impl CliCommand {
    /// Installs the logger and runs the command. Call `ros::isolate_dds` before `Replay` or `Demo`.
    pub fn run(self) -> ExitCode {
        let environment = env_logger::Env::new().default_filter_or("warn,scene_labeler=info");
        env_logger::Builder::from_env(environment)
            .format(|out, record| match record.level() {
                log::Level::Warn => writeln!(out, "warning: {}", record.args()),
                _ => writeln!(out, "{}", record.args()),
            })
            .init();
        let result = match self {
            Self::Info(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Synth(command) => command.run(),
            Self::Extract(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Train(command) => command.run(),
            Self::Eval(command) => command.run(),
            Self::Label(command) => command.run(),
            Self::Hha(command) => command.run(),
            #[cfg(feature = "ros")]
            Self::Play(command) => command.run(),
            #[cfg(feature = "ros")]
            Self::Replay(command) => command.run(),
            #[cfg(feature = "ros")]
            Self::Demo(command) => command.run(),
            #[cfg(feature = "ros")]
            Self::Parameters(command) => command.run(),
        };
        match result {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            }
        }
    }
}

fn parse_intrinsics(text: &str) -> Result<[f32; 4], &'static str> {
    let numbers: Option<Vec<f32>> =
        text.split(',').map(|token| token.trim().parse().ok()).collect();
    numbers.and_then(|numbers| numbers.try_into().ok()).ok_or("expected four numbers: fx,fy,cx,cy")
}

#[derive(clap::Args)]
struct OutputFormat {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl OutputFormat {
    fn print_result(&self, result: &impl Serialize, text: String) -> Result<()> {
        let text = if self.json { serde_json::to_string_pretty(result)? } else { text };
        Ok(writeln!(std::io::stdout(), "{text}")?)
    }
}
