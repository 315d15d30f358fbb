//! The options of [`Config`], which a command includes with `#[command(flatten)]`.

use clap::{
    ArgMatches, Args, Command, FromArgMatches,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};

use super::SensorArgs;
use crate::{
    backend::DeviceChoice,
    config::{ComputeConfig, Config},
    types::InputSize,
};

#[derive(Args)]
struct ConfigArgs {
    /// A shipped model (indoor, indoor-large, street), or the path of a model file. The default is
    /// street for a stereo camera, and otherwise indoor
    #[arg(long, default_value_t = Config::default().model, hide_default_value = true)]
    model: String,
    /// Network input WIDTHxHEIGHT; another aspect ratio gets the same pixel count
    #[arg(long, default_value_t = Config::default().input_size)]
    input_size: InputSize,
    /// Pixels whose class probability is below this are labelled unknown (255)
    #[arg(long, default_value_t = Config::default().min_confidence, value_name = "0..1")]
    min_confidence: f64,
    /// Mapping that merges the model's classes: drivable, sidewalk, nyu13, people, autoware, or a YAML file
    #[arg(long, value_name = "GROUPS")]
    regroup: Option<String>,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    sensor: SensorArgs,
}

impl Args for Config {
    fn augment_args(command: Command) -> Command {
        ConfigArgs::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        ConfigArgs::augment_args_for_update(command)
    }
}

impl FromArgMatches for Config {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let args = ConfigArgs::from_arg_matches(matches)?;
        Ok(Self {
            model: args.model,
            input_size: args.input_size,
            min_confidence: args.min_confidence,
            regroup: args.regroup.unwrap_or_default(),
            compute: args.compute.into(),
            sensor: args.sensor.into(),
            ..Self::default()
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|config| *self = config)
    }
}

#[derive(Args)]
pub struct ComputeArgs {
    /// Device that runs the network
    #[arg(long, ignore_case = true, value_parser = create_device_parser(), default_value_t)]
    device: DeviceChoice,
    /// CPU threads; 0 uses every core
    #[arg(long, default_value_t = ComputeConfig::default().threads)]
    threads: u16,
    /// Directory that contains the encoder, which is otherwise downloaded on first use
    #[arg(long, value_name = "DIR")]
    encoder_dir: Option<String>,
}

impl From<ComputeArgs> for ComputeConfig {
    fn from(ComputeArgs { device, threads, encoder_dir }: ComputeArgs) -> Self {
        Self { device, threads, encoder_dir: encoder_dir.unwrap_or_default() }
    }
}

fn create_device_parser() -> impl TypedValueParser<Value = DeviceChoice> {
    let auto = PossibleValue::new("auto").help("CUDA if there is a GPU, and otherwise the CPU");
    PossibleValuesParser::new([auto, "cpu".into(), "cuda".into()]).try_map(|name| name.parse())
}
