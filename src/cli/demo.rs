//! The `demo` command, which plays a bag through the live node and saves images of its output.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};

use super::{import::SceneKind, options::TopicArgs};
use crate::{
    bag::{BagWriter, Recording},
    config::Config,
    datasets::generated,
    eval::ConfusionMatrix,
    messages::{PixelBuffer, topic},
    ros::{LivePlayback, ReceivedOutput, run_interruptible},
    types::{Regrouping, Size, Stamp, overlay},
    util::files,
};

/// Minimum interval between saved images, in nanoseconds of bag time.
const IMAGE_INTERVAL_NS: i64 = Stamp::NANOS_PER_SECOND / 5;

/// The first three are published for every frame; the forecast overlay is optional.
const DEMO_TOPICS: [&str; 4] = [topic::MASK, topic::HHA, topic::OVERLAY, topic::FORECAST_OVERLAY];

/// The messages received on [`DEMO_TOPICS`], by frame stamp.
type DemoMessages = BTreeMap<Stamp, [Option<Vec<u8>>; 4]>;

#[derive(clap::Args)]
pub struct DemoArgs {
    /// An RGB-D or stereo bag [default: a synthetic room]
    bag: Option<PathBuf>,
    /// Render a synthetic stereo street instead, and segment it with stereo_node
    #[arg(long, conflicts_with = "bag")]
    stereo: bool,
    /// Output directory for the images
    #[arg(long, default_value = "demo_output", value_name = "DIR")]
    out: PathBuf,
    /// Seconds of the bag to play
    #[arg(long, default_value_t = 20)]
    seconds: u64,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    topics: TopicArgs,
}

impl DemoArgs {
    pub fn run(mut self) -> Result<()> {
        run_interruptible(move |stop| {
            let temp_directory = tempfile::tempdir()?;
            let path = match &self.bag {
                Some(path) => path.clone(),
                None => generate_scene(temp_directory.path(), self.stereo)?,
            };
            let topics = self.topics.clone().into();
            let recording = Recording::open_with_topics(&path, &self.config.sensor, &topics)?;
            self.config = self.config.with_default_model(recording.rig.default_model());
            let metadata = self.config.read_metadata()?;
            let class_mapping = self.config.load_class_mapping(&metadata.classes)?;
            let published =
                self.play_through_node(&recording, metadata.design.can_forecast(), stop)?;
            if stop.load(Ordering::Relaxed) {
                return Ok(());
            }
            self.write_images(&recording, &published, &class_mapping)
        })
    }

    fn play_through_node(
        &self,
        recording: &Recording,
        has_forecast: bool,
        stop: &AtomicBool,
    ) -> Result<DemoMessages> {
        let topics = &DEMO_TOPICS[..if has_forecast { 4 } else { 3 }];
        let (config, max_seconds) = (&self.config, self.seconds as f64);
        let mut published = DemoMessages::new();
        let playback = LivePlayback { recording, config, topics, rate: 1.0, max_seconds };
        playback.run(stop, |ReceivedOutput { topic_index, stamp, message, .. }| {
            let is_due = (published.last_key_value())
                .is_none_or(|(last, _)| stamp.0 - last.0 >= IMAGE_INTERVAL_NS);
            if is_due || published.contains_key(&stamp) {
                published.entry(stamp).or_default()[topic_index] = Some(message);
            }
            Ok(())
        })?;
        Ok(published)
    }

    fn write_images(
        &self,
        recording: &Recording,
        published: &DemoMessages,
        class_mapping: &Regrouping,
    ) -> Result<()> {
        let classes = &class_mapping.classes;
        let label_mapping = class_mapping.build_label_mapping(&recording.class_names);
        let (mut confusion, mut image_count) = (ConfusionMatrix::new(classes), 0);
        for index in 0..recording.frame_count() {
            let stamp = recording.get_stamp(index);
            let Some([Some(mask), Some(hha), Some(overlay), forecast]) = published.get(&stamp)
            else {
                continue;
            };
            let frame = recording.read_frame(index)?;
            let mask = PixelBuffer::from_raw(mask)?.to_mask()?;
            let outputs = [hha, overlay].into_iter().chain(forecast);
            let outputs = outputs.map(|image| PixelBuffer::from_raw(image)?.to_rgb());
            let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
            let panels: Vec<_> = [frame.source_image()].into_iter().chain(&outputs).collect();
            let image = overlay::render_with_legend(&panels, &mask, classes)?;
            files::write_png(&self.out.join(format!("{}.png", stamp.0)), &image)?;
            if let Some(labels) = frame.source_labels()
                && Size::from_image(labels) == Size::from_image(&mask)
            {
                confusion.add_frame(&label_mapping.apply(labels.clone()), &mask);
            }
            image_count += 1;
        }
        ensure!(image_count > 0, "the node published no mask: see its log above for the cause");
        let has_forecast = published.values().any(|[.., forecast]| forecast.is_some());
        let last_panels = if has_forecast { "labels and their forecast" } else { "and labels" };
        let out = self.out.display();
        println!("{image_count} images of colour, HHA, {last_panels} are in {out}");
        if let Some(accuracy) = confusion.compute_metrics().map(|metrics| metrics.pixel_accuracy) {
            println!("the node's masks match the bag's labels on {accuracy:.1}% of pixels");
        }
        Ok(())
    }
}

fn generate_scene(directory: &Path, stereo: bool) -> Result<PathBuf> {
    let (scene, name) =
        if stereo { (SceneKind::Street, "street") } else { (SceneKind::Room, "room") };
    log::info!("rendering a {name}");
    let path = directory.join(name);
    let mut bag = BagWriter::create(&path)?;
    scene.render(generated::SWEEP_FRAMES, None, false, &mut bag)?;
    bag.finish()?;
    Ok(path)
}
