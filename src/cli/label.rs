//! The `label` command, which segments a bag's frames into PNG files or a new bag.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::{OutputFormat, options::TopicArgs};
use crate::{
    bag::{BagWriter, Recording},
    camera_pipeline::{CameraPipeline, ProcessedFrame, segment_recording},
    config::Config,
    datasets::MaskDirectoryWriter,
    eval::ForecastBuffer,
    messages::{self, MessageType, topic},
    pipeline::{LabelImages, ProbabilityMap},
    startup,
    types::{Classes, Frame, Header},
    util::{
        background,
        interrupt::{self, SignalGuard},
    },
};

#[derive(Args)]
pub struct LabelArgs {
    #[arg(value_name = "BAG")]
    input: PathBuf,
    /// The output directory for mask/<stamp in ns>.png, overlay/<stamp in ns>.png and classes.json.
    /// It must not contain the output of another run
    #[arg(long, value_name = "DIR", required_unless_present = "bag")]
    png: Option<PathBuf>,
    /// An output bag for the masks, their confidence and the class list, on the nodes' topics
    #[arg(long, value_name = "OUT")]
    bag: Option<PathBuf>,
    /// Also forecast this many frames ahead. Each forecast has its target frame's stamp
    #[arg(long, value_name = "FRAMES")]
    ahead: Option<NonZeroUsize>,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    report: OutputFormat,
    #[command(flatten)]
    topics: TopicArgs,
}

impl LabelArgs {
    pub fn run(self) -> Result<()> {
        interrupt::install_handlers()?;
        self.bag.as_deref().map(BagWriter::ensure_absent).transpose()?;
        let recording =
            Recording::open_with_topics(&self.input, &self.config.sensor, &self.topics.into())?;
        if let Some(stamp) = recording.find_duplicate_stamp().filter(|_| self.png.is_some()) {
            bail!(
                "two colour images have the stamp {stamp}, so their masks would share a file name"
            );
        }
        let lookahead =
            self.ahead.map(|steps| ForecastBuffer::<ProbabilityMap>::new(&recording, steps.get()));
        let mut lookahead = lookahead.transpose()?;
        let config = self.config.with_default_model(recording.rig.default_model());
        let metadata = config.read_metadata()?;
        ensure!(
            lookahead.is_none() || metadata.design.can_forecast(),
            "--ahead needs a model that forecasts, such as street, but '{}' does not",
            config.model
        );
        let png_writer = self.png.as_deref().map(MaskDirectoryWriter::open).transpose()?;
        let model = startup::load_model(&config)?;
        let mut pipeline = CameraPipeline::new(&model, config.get_segmenter_config())?;

        let classes = &model.regrouping.classes;
        let _signal_guard = SignalGuard::acquire();
        let mut bag = self.bag.as_deref().map(BagWriter::create).transpose()?;
        let (mut written_count, mut has_write_error, with_confidence) = (0, false, bag.is_some());
        let mut write_frame =
            |frame: Frame, current: LabelImages, forecast: Option<LabelImages>| {
                let new_classes = (written_count == 0).then_some(classes);
                if let Some(bag) = &mut bag {
                    write_messages(bag, &frame.header, new_classes, &current, forecast.as_ref())?;
                }
                if let Some(writer) = &png_writer {
                    new_classes.map(|classes| writer.write_classes(classes)).transpose()?;
                    let forecast = forecast.as_ref().map(|labels| &labels.mask);
                    writer.write_frame(&frame, classes, &current.mask, forecast)?;
                }
                written_count += 1;
                anyhow::Ok(())
            };
        let write = |(frame, current, forecast)| {
            write_frame(frame, current, forecast).inspect_err(|_| has_write_error = true)
        };
        let summary = background::write_in_background(write, |write| {
            segment_recording(&recording, &mut pipeline, |index, processed| {
                interrupt::check_interrupt()?;
                let ProcessedFrame { frame, output, .. } = processed;
                let forecast =
                    lookahead.as_mut().and_then(|pending| pending.advance_to(index, &frame));
                if let Some((pending, state)) = lookahead.as_mut().zip(output.forecast_state)
                    && let Some((target, seconds)) = pending.get_target(index)
                {
                    pending.push(target, state.predict_at_horizon(seconds)?);
                }
                let labels =
                    |scores: ProbabilityMap| scores.compute_source_labels(&frame, with_confidence);
                let (current, forecast) = (labels(output.probabilities), forecast.map(labels));
                write((frame, current, forecast))
            })
        });
        let destinations: Vec<_> =
            self.png.iter().chain(&self.bag).map(|path| path.display().to_string()).collect();
        let destinations = destinations.join(" and ");
        // After a signal, the finished frames are kept. After any other error, the bag is not.
        let is_interrupted = interrupt::is_signal_pending() && !has_write_error;
        if summary.is_ok() || (is_interrupted && written_count > 0) {
            bag.map(BagWriter::finish).transpose()?;
        }
        if is_interrupted {
            let total = recording.frame_count();
            log::warn!("interrupted: wrote {written_count} of {total} frames to {destinations}");
        }
        let summary = summary?;
        let (frames, dropped) = (summary.frames, summary.dropped);
        let text = format!("labelled {frames} frames ({dropped} dropped) into {destinations}");
        self.report.print_result(&summary, text)
    }
}

fn write_messages(
    bag: &mut BagWriter,
    header: &Header,
    classes: Option<&Classes>,
    current: &LabelImages,
    forecast: Option<&LabelImages>,
) -> Result<()> {
    if let Some(classes) = classes {
        let message = messages::encode_classes(header, classes);
        bag.write(topic::LABEL_INFO, MessageType::LabelInfo, header.stamp, &message)?;
    }
    let images = [
        (topic::MASK, Some(&current.mask)),
        (topic::CONFIDENCE, current.confidence.as_ref()),
        (topic::FORECAST_MASK, forecast.map(|labels| &labels.mask)),
        (topic::FORECAST_CONFIDENCE, forecast.and_then(|labels| labels.confidence.as_ref())),
    ];
    for (topic, image) in images.into_iter().filter_map(|(topic, image)| Some((topic, image?))) {
        bag.write(topic, MessageType::Image, header.stamp, &messages::encode_mono(header, image))?;
    }
    Ok(())
}
