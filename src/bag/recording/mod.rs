//! A bag as a list of frames, synchronised as in the live node and read on demand.

pub mod discovery;
pub mod frame_index;
mod image_topics;
mod stereo_topics;
mod topic_list;
mod video_track;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

use self::{discovery::discover_topics, frame_index::FrameIndex, video_track::VideoTrack};
use super::{Bag, MessageLocation, ScanExtent, TopicOverrides};
use crate::{
    messages::topic,
    sensor::{
        CameraExtrinsics, CameraRig, DecodedFrame, DepthTransform, FrameDecoder, FrameMessages,
        SensorConfig, StampedMessage,
        TopicRole::{self, CameraInfo, Colour, Secondary, SecondaryInfo},
        decoder::decode_image,
    },
    types::{Diagnostic, Frame, Mask, Size, Stamp},
};

const BIT_DEPTH_SAMPLE_COUNT: usize = 16;

/// Label files outside the bag, and the function that reads one.
struct LabelFiles {
    paths: HashMap<Stamp, PathBuf>,
    reader: Box<MaskReader>,
}

type FrameFilter = dyn Fn(usize, &mut Frame) -> Result<()> + Send + Sync;
type MaskReader = dyn Fn(&Path) -> Result<Mask> + Send + Sync;

pub struct Recording {
    pub bag: Arc<Bag>,
    decoder: FrameDecoder,
    pub rig: CameraRig,
    frames: Vec<FrameMessages<MessageLocation>>,
    video_tracks: HashMap<String, VideoTrack>,
    /// The bag's topic for each of the rig's roles, and for an IMU.
    pub topics: HashMap<TopicRole, String>,
    pub imu_topic: Option<String>,
    /// The class id and name of each label value.
    pub class_names: Vec<(u16, String)>,
    pub has_label_topics: bool,
    label_files: Option<LabelFiles>,
    /// Applied by [`Self::read_frame`], which passes the frame's index.
    pub frame_filter: Option<Box<FrameFilter>>,
    /// The number of colour images that are not in `frames`, and the first one's drop cause.
    pub dropped_count: usize,
    pub drop_cause: Option<Diagnostic>,
    /// The number of those images that had labels, from the label topic's message count.
    pub dropped_labelled_count: usize,
}

impl Recording {
    pub fn open(path: &Path, sensor: &SensorConfig) -> Result<Self> {
        Self::open_with_topics(path, sensor, &TopicOverrides::default())
    }

    pub fn open_with_topics(
        path: &Path,
        sensor: &SensorConfig,
        overrides: &TopicOverrides,
    ) -> Result<Self> {
        sensor.validate()?;
        Self::new(Bag::open(path)?.into(), sensor, overrides, ScanExtent::Full)
            .with_context(|| format!("cannot use the bag {}", path.display()))
    }

    pub fn new(
        bag: Arc<Bag>,
        sensor: &SensorConfig,
        overrides: &TopicOverrides,
        extent: ScanExtent,
    ) -> Result<Self> {
        let (discovered, mut sensor) = (discover_topics(&bag, overrides, sensor)?, sensor.clone());
        if sensor.use_depth && !discovered.topics.contains_key(&Secondary) {
            log::warn!("{} has no depth or right image: using colour alone", bag.path().display());
            sensor.use_depth = false;
        }
        if let (DepthTransform::Auto, Some(transform)) =
            (sensor.depth_transform, discovered.depth_transform)
        {
            sensor.depth_transform = DepthTransform::Given(transform);
        }
        let decoder = FrameDecoder::new(discovered.rig, &sensor)?;
        let FrameIndex { frames, video_tracks, class_names, dropped_count, drop_cause } =
            FrameIndex::new(&bag, &discovered, &sensor, extent)?;
        let is_mask_topic = |name: &String| discovered.masks.as_ref() == Some(name);
        let mask_topics = bag.topics().iter().filter(|(topic, _)| is_mask_topic(&topic.name));
        let mask_count: usize = mask_topics.map(|(_, &count)| count as usize).sum();
        let labelled_count = frames.iter().filter(|frame| frame.labels.is_some()).count();
        let recording = Self {
            dropped_labelled_count: mask_count.saturating_sub(labelled_count).min(dropped_count),
            bag,
            decoder,
            rig: discovered.rig,
            frames,
            video_tracks,
            topics: discovered.topics,
            imu_topic: discovered.imu,
            class_names,
            has_label_topics: discovered.masks.is_some() && discovered.label_info.is_some(),
            label_files: None,
            frame_filter: None,
            dropped_count,
            drop_cause,
        };
        recording.measure_bit_depth();
        let default_topic = recording.rig.get_default_topic(Colour).0;
        if !recording.topics[&Colour].ends_with(default_topic) {
            let topics = recording.get_input_topics().join(", ");
            log::info!("{}: using {topics}", recording.path().display());
        }
        Ok(recording)
    }

    /// Shows the decoder images from all over a 16-bit recording, so that their bit depth depends
    /// neither on a dark start nor on the order in which frames are read.
    fn measure_bit_depth(&self) {
        let stride = self.frames.len().div_ceil(BIT_DEPTH_SAMPLE_COUNT).max(1);
        // Consecutive pairs, because a large increase needs two images.
        let samples = self.frames.chunks(stride).flat_map(|chunk| chunk.iter().take(2));
        let samples =
            samples.filter(|frame| !self.video_tracks.contains_key(&frame.colour.topic.name));
        for FrameMessages { colour, .. } in samples {
            if let Ok(message) = self.bag.read(colour.data)
                && let Ok(pixels) = colour.topic.decode_pixels(&message)
                && self.decoder.colour_decoder.update_bit_depth(&pixels).is_none()
            {
                break;
            }
        }
    }

    /// The sensor configuration, with `use_depth` and `depth_transform` adapted to the bag.
    pub fn get_sensor_config(&self) -> &SensorConfig {
        &self.decoder.sensor
    }

    /// Image topics first, then camera info topics.
    pub fn get_input_topics(&self) -> Vec<&str> {
        let roles = [Colour, Secondary, CameraInfo, SecondaryInfo];
        roles.iter().filter_map(|role| self.topics.get(role)).map(String::as_str).collect()
    }

    pub fn get_extrinsics(&self, index: usize) -> CameraExtrinsics {
        self.frames[index].extrinsics
    }

    pub fn path(&self) -> &Path {
        self.bag.path()
    }

    pub fn frame_count(&self) -> usize {
        self.frames.len()
    }

    pub fn get_stamp(&self, index: usize) -> Stamp {
        self.frames[index].colour.header.stamp
    }

    pub fn find_duplicate_stamp(&self) -> Option<Stamp> {
        let mut seen = HashSet::new();
        (0..self.frames.len()).map(|index| self.get_stamp(index)).find(|&stamp| !seen.insert(stamp))
    }

    /// Whether any frame is identified by its receive time, because its own stamp is unusable.
    pub fn has_replaced_stamps(&self) -> bool {
        self.frames.iter().any(|frame| frame.timing.colour.replaced_stamp.is_some())
    }

    /// Whether the stamps of frames `first` to `last` increase without a gap.
    pub fn is_continuous(&self, first: usize, last: usize) -> bool {
        (first..last).all(|index| self.get_stamp(index + 1).is_successor_of(self.get_stamp(index)))
    }

    /// Replaces the bag's labels with the files in `paths`.
    pub fn set_label_files(
        &mut self,
        paths: HashMap<Stamp, PathBuf>,
        read: impl Fn(&Path) -> Result<Mask> + Send + Sync + 'static,
    ) {
        self.frames.iter_mut().for_each(|messages| messages.labels = None);
        self.label_files = Some(LabelFiles { paths, reader: Box::new(read) });
    }

    fn get_label_file(&self, index: usize) -> Option<(&Path, &MaskReader)> {
        let LabelFiles { paths, reader: read } = self.label_files.as_ref()?;
        Some((paths.get(&self.get_stamp(index))?, read))
    }

    pub fn has_labels(&self, index: usize) -> bool {
        self.frames[index].labels.is_some() || self.get_label_file(index).is_some()
    }

    /// Returns an error if no frame has labels, or if the labels have no class names.
    pub fn get_labelled_indices(&self) -> Result<Vec<usize>> {
        let labelled: Vec<usize> = (0..self.frames.len()).filter(|&i| self.has_labels(i)).collect();
        let path = self.path().display();
        ensure!(
            !labelled.is_empty(),
            "{path} has no labels with the stamp of a colour image, on {} or from --labels or --mask-topic",
            topic::GROUND_TRUTH_MASK
        );
        ensure!(
            !self.class_names.is_empty(),
            "{path} has no {} with the class names of its labels: pass --classes",
            topic::GROUND_TRUTH_LABEL_INFO
        );
        Ok(labelled)
    }

    pub fn read_frame(&self, index: usize) -> Result<Frame> {
        self.with_frame_context(index, || {
            let mut frame = self.decode_frame(index)?.into_frame()?;
            self.frame_filter.iter().try_for_each(|filter| filter(index, &mut frame))?;
            Ok(frame)
        })
    }

    /// Like [`Self::read_frame`], but skips stereo matching.
    pub fn read_images(&self, index: usize) -> Result<Frame> {
        self.with_frame_context(index, || Ok(self.decode_frame(index)?.into_unmatched_frame()))
    }

    fn decode_frame(&self, index: usize) -> Result<DecodedFrame> {
        let locations = &self.frames[index];
        let mut messages = locations.try_map(|&location| self.bag.read(location))?;
        messages.colour = self.decode_video(&locations.colour)?.unwrap_or(messages.colour);
        if let Some(secondary) = &locations.secondary {
            messages.secondary = self.decode_video(secondary)?.or(messages.secondary);
        }
        let mut decoded = self.decoder.decode_frame(&messages)?;
        if let Some((path, read)) = self.get_label_file(index) {
            let (labels, path) = (read(path)?, path.display());
            let label_size = Size::from_image(&labels);
            let size = Size::from_image(decoded.frame.source_image());
            ensure!(
                label_size.has_same_aspect(size),
                "{path} is {label_size}, but the image is {size}"
            );
            self.decoder.attach_labels(&mut decoded.frame, labels)?;
        }
        Ok(decoded)
    }

    /// Returns `None` if `message` is not a video packet.
    fn decode_video(
        &self,
        message: &StampedMessage<MessageLocation>,
    ) -> Result<Option<StampedMessage<Vec<u8>>>> {
        let track = self.video_tracks.get(&message.topic.name);
        let track = track.filter(|track| track.has_packet(message.data));
        track.map(|track| track.read_image(&self.bag, message)).transpose()
    }

    /// Reads only the labels of frame `index`, aligned with the source image.
    pub fn read_labels(&self, index: usize) -> Result<Mask> {
        let mut labels = self.with_frame_context(index, || {
            if let Some((path, read)) = self.get_label_file(index) {
                return read(path);
            }
            let message = self.frames[index].labels.as_ref().context("no labels")?;
            let message = message.try_map(|&location| self.bag.read(location))?;
            Ok(decode_image(&message, |pixels| pixels.to_mask())?)
        })?;
        self.decoder.clear_ignored_labels(&mut labels);
        Ok(labels)
    }

    fn with_frame_context<T>(&self, index: usize, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let path = self.path().display();
        read().with_context(|| format!("the frame at {} in {path}", self.get_stamp(index)))
    }
}
