//! The `doctor` command, which diagnoses a live camera or a bag.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::{OutputFormat, options::TopicArgs};
use crate::{
    bag::{Bag, Recording, ScanExtent},
    camera_pipeline::{CameraPipeline, check_recording},
    config::Config,
    sensor::CameraRig,
    startup,
    types::{Diagnostic, DiagnosticCheck, DiagnosticLevel, Frame},
};

/// The number of frame sequences to decode, spread over the bag.
const SAMPLED_SEQUENCES: usize = 10;

#[derive(Args)]
pub struct DoctorArgs {
    /// A bag to check [default: the running nodes, or the live topics if no node is running]
    bag: Option<PathBuf>,
    /// Check a live stereo camera
    #[arg(long, conflicts_with = "bag")]
    stereo: bool,
    /// Check this driver's live topics: realsense, zed, zed4, oak or orbbec
    #[arg(long, conflicts_with = "bag", value_name = "NAME")]
    driver: Option<String>,
    #[command(flatten)]
    report: OutputFormat,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    topics: TopicArgs,
}

/// The diagnostics and, unless they came from running nodes, the camera type and a sample frame.
type InspectionResult = (Vec<Diagnostic>, Option<(CameraRig, Option<Frame>)>);

impl DoctorArgs {
    pub fn run(self) -> Result<()> {
        self.config.validate()?;
        let (mut diagnostics, camera) = match &self.bag {
            Some(path) => self.inspect_bag(path),
            None => self.inspect_graph()?,
        };
        if let Some((rig, frame)) = camera {
            let config = self.config.with_default_model(rig.default_model());
            let checked = check_model(&config, frame);
            diagnostics.extend(
                checked
                    .unwrap_or_else(|error| vec![DiagnosticCheck::Device.diagnose_error(&error)]),
            );
        }
        diagnostics.sort_by_key(|diagnostic| diagnostic.level);
        let lines: Vec<_> = diagnostics.iter().map(Diagnostic::format_line).collect();
        self.report.print_result(&json!({ "findings": diagnostics }), lines.join("\n"))?;
        ensure!(
            diagnostics.iter().all(|diagnostic| diagnostic.level < DiagnosticLevel::Error),
            "the errors above prevent usable masks"
        );
        Ok(())
    }

    fn inspect_bag(&self, path: &Path) -> InspectionResult {
        // Suppress logged warnings: they are reported as diagnostics.
        log::set_max_level(log::LevelFilter::Error);
        let bag = match Bag::open(path) {
            Ok(bag) => std::sync::Arc::new(bag),
            Err(error) => return (vec![DiagnosticCheck::Bag.diagnose_error(&error)], None),
        };
        let topics = self.topics.clone().into();
        let recording = Recording::new(bag.clone(), &self.config.sensor, &topics, ScanExtent::Full);
        let (mut diagnostics, camera) = match recording {
            Ok(recording) => {
                let (mut diagnostics, frame) = check_recording(&recording, SAMPLED_SEQUENCES);
                let inputs = recording.get_input_topics().join(", ");
                let text = format!("{} frames on {inputs}", recording.frame_count());
                diagnostics.insert(0, DiagnosticCheck::Topic.ok(text));
                (diagnostics, (recording.rig, frame))
            }
            Err(error) => {
                (vec![DiagnosticCheck::Topic.diagnose_error(&error)], (CameraRig::Rgbd, None))
            }
        };
        diagnostics.extend(
            bag.get_data_losses().into_iter().map(|loss| DiagnosticCheck::Bag.warning(loss)),
        );
        (diagnostics, Some(camera))
    }

    #[cfg(feature = "ros")]
    fn inspect_graph(&self) -> Result<InspectionResult> {
        use crate::{bag::TopicOverrides, sensor::TopicRole};

        let topics = TopicOverrides::from(self.topics.clone());
        let is_stereo = self.stereo || topics.right_topic.is_some();
        let rig = if is_stereo { CameraRig::Stereo } else { CameraRig::Rgbd };
        let overrides = [
            (rig.get_default_topic(TopicRole::Colour).1, topics.colour_topic),
            (rig.get_default_topic(TopicRole::CameraInfo).1, topics.camera_info_topic),
            ("depth_topic", topics.depth_topic),
            ("depth_info_topic", topics.depth_info_topic),
            ("right_topic", topics.right_topic),
            ("right_info_topic", topics.right_info_topic),
            ("imu_topic", topics.imu_topic),
            ("driver", self.driver.clone()),
        ];
        let has_overrides = self.stereo || overrides.iter().any(|(_, value)| value.is_some());
        let mut parameters = self.config.to_parameters();
        for (key, value) in overrides {
            parameters.extend(value.map(|value| (key.into(), value.into())));
        }
        let config = crate::config::NodeConfig::from_parameters(parameters)?;
        let mut probe = crate::ros::GraphProbe::new()?;
        let reported = if has_overrides { Vec::new() } else { probe.collect_node_diagnostics()? };
        if !reported.is_empty() {
            return Ok((reported, None));
        }
        let (diagnostics, frame) = probe.probe_inputs(rig, config)?;
        Ok((diagnostics, Some((rig, frame))))
    }

    #[cfg(not(feature = "ros"))]
    fn inspect_graph(&self) -> Result<InspectionResult> {
        anyhow::bail!("this build has no ROS support, so doctor requires a BAG argument")
    }
}

/// Loads the model, and checks the rotation of `frame` as a node would.
fn check_model(config: &Config, frame: Option<Frame>) -> Result<Vec<Diagnostic>> {
    let model = startup::load_model(config)?;
    let mut pipeline = CameraPipeline::new(&model, config.get_segmenter_config())?;
    let (name, hardware) = (&model.metadata.design.name, model.hardware);
    let device = DiagnosticCheck::Device.ok(format!("the model {name} runs on {hardware}"));
    let processed = frame.map(|frame| pipeline.process_frame(frame, &Default::default()));
    let diagnostics =
        processed.transpose()?.into_iter().flat_map(|processed| processed.diagnostics);
    let rotation = diagnostics.filter(|diagnostic| diagnostic.check == DiagnosticCheck::Rotation);
    Ok([device].into_iter().chain(rotation).collect())
}
