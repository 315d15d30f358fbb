//! The `extract` command, which selects frames for annotation and pre-labels them.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use super::{OutputFormat, options::TopicArgs};
use crate::{
    bag::Recording,
    camera_pipeline::{CameraPipeline, ProcessedFrame, segment_frames},
    config::Config,
    datasets::{
        frame_selection::select_diverse_frames,
        labels::{class_list, cvat::CvatWriter},
    },
    pipeline::Segmenter,
    startup,
    types::{Frame, LabelMapping, Mask},
    util::{background, files, interrupt},
};

#[derive(Args)]
pub struct ExtractArgs {
    #[arg(required = true, value_name = "BAG")]
    bags: Vec<PathBuf>,
    /// The output directory, which must not exist, for images/ and masks in CVAT's layout
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The number of frames to select
    #[arg(long, value_name = "N", default_value = "30")]
    count: NonZeroUsize,
    /// A custom class list. The masks then contain only the model's classes that it lists
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    report: OutputFormat,
    #[command(flatten)]
    topics: TopicArgs,
}

impl ExtractArgs {
    pub fn run(self) -> Result<()> {
        let out = self.out.display();
        ensure!(!self.out.exists(), "{out} exists already; labels are never overwritten");
        interrupt::install_handlers()?;
        let custom_classes = self.classes.as_deref().map(class_list::resolve_scheme).transpose()?;
        let topics = self.topics.into();
        let open = |bag: &PathBuf| Recording::open_with_topics(bag, &self.config.sensor, &topics);
        let recordings = self.bags.iter().map(open).collect::<Result<Vec<_>>>()?;
        let config = self.config.with_default_model(recordings[0].rig.default_model());
        let model = startup::load_model(&config)?;
        let classes =
            custom_classes.as_ref().map_or(&model.regrouping.classes, |scheme| &scheme.classes);
        let label_mapping = LabelMapping::new(&model.regrouping.classes.to_id_names(), classes);

        let selected = select_diverse_frames(&recordings, self.count.get())?;
        let (staging, mut names) = (files::create_staging_directory(&self.out)?, Vec::new());
        let mut annotations = CvatWriter::new(staging.path(), classes);
        let write = |(name, frame, mask): (String, Frame, Mask)| {
            let path = staging.path().join(format!("images/{name}.png"));
            files::write_png(&path, frame.source_image())?;
            annotations.write_mask(&name, &mask)
        };
        let segmenter_config = config.get_segmenter_config();
        background::write_in_background(write, |write| {
            let mut visit = |pipeline: &mut CameraPipeline, _, processed: ProcessedFrame| {
                interrupt::check_interrupt()?;
                // The selected frames are not a video, so no state carries over.
                pipeline.segmenter = Segmenter::new(&model, segmenter_config)?;
                let ProcessedFrame { frame, output, .. } = processed;
                let name = frame.header.stamp.0.to_string();
                ensure!(
                    !names.contains(&name),
                    "two frames have the stamp {name}: pass one bag at a time"
                );
                names.push(name.clone());
                let mask = output.probabilities.compute_source_labels(&frame, false).mask;
                write((name, frame, label_mapping.apply(mask)))
            };
            for group in selected.chunk_by(|a, b| a.0 == b.0) {
                let indices: Vec<_> = group.iter().map(|&(_, index)| index).collect();
                let mut pipeline = CameraPipeline::new(&model, segmenter_config)?;
                segment_frames(&recordings[group[0].0], &indices, &mut pipeline, &mut visit)?;
            }
            Ok(())
        })?;
        annotations.write_lists()?;
        std::fs::rename(staging.path(), &self.out)?;
        let frames = names.len();
        self.report
            .print_result(&json!({ "frames": frames }), format!("wrote {frames} frames to {out}"))
    }
}
