//! Groups one camera's messages into frames, whether they come from topics or from a bag.

use std::collections::HashMap;

use super::{
    CameraRig, FrameMessages, FrameTiming, ImageTiming, Pairing, SensorConfig, StampMatcher,
    StampedMessage, TfBuffer,
    TopicRole::{self, CameraInfo, Colour, Secondary, SecondaryInfo},
    arrival_matcher::{ArrivalMatcher, StampHistory},
};
use crate::types::{Diagnostic, DiagnosticCheck, Remedy, Stamp};

/// The result for one colour image: its frame's messages, or the reason why it was dropped.
pub type SyncResult<T> = Result<FrameMessages<T>, Diagnostic>;

#[derive(Clone)]
struct ReceivedImage<T> {
    message: StampedMessage<T>,
    timing: ImageTiming,
}

pub struct FrameSynchronizer<T> {
    /// Receives TF and IMU messages in arrival order, interleaved with calls to [`Self::push`].
    pub tf_buffer: TfBuffer,
    rig: CameraRig,
    sensor: SensorConfig,
    /// Topic names, for diagnostics.
    topics: HashMap<TopicRole, String>,
    matcher: StampMatcher<ReceivedImage<T>>,
    /// Takes the place of `matcher` while either stream's stamps are unusable.
    arrival_matcher: ArrivalMatcher<ReceivedImage<T>>,
    /// Of the colour stream and the secondary stream.
    stamp_histories: [StampHistory; 2],
    /// The latest `CameraInfo` of each camera, cached because some drivers publish it only once.
    camera_infos: HashMap<TopicRole, StampedMessage<T>>,
    /// The newest colour and secondary images received before the first `CameraInfo`.
    pending_images: Option<(ReceivedImage<T>, Option<ReceivedImage<T>>)>,
}

impl<T: Clone> FrameSynchronizer<T> {
    pub fn new(rig: CameraRig, sensor: &SensorConfig, topics: HashMap<TopicRole, String>) -> Self {
        Self {
            tf_buffer: TfBuffer::default(),
            rig,
            sensor: sensor.clone(),
            topics,
            matcher: StampMatcher::new(rig.get_skew_limit(sensor).1),
            arrival_matcher: ArrivalMatcher::new(sensor.max_skew),
            stamp_histories: Default::default(),
            camera_infos: HashMap::new(),
            pending_images: None,
        }
    }

    pub fn update_config(&mut self, sensor: &SensorConfig) {
        self.matcher.max_skew = self.rig.get_skew_limit(sensor).1;
        self.sensor = sensor.clone();
    }

    /// Seconds between the last processed colour image and its nearest secondary image.
    pub fn get_skew(&self) -> Option<f64> {
        self.matcher.last_skew
    }

    /// `receive_time` is by the node's clock, or a bag's log time.
    pub fn push(
        &mut self,
        role: TopicRole,
        mut message: StampedMessage<T>,
        receive_time: Stamp,
    ) -> Vec<SyncResult<T>> {
        if role.is_calibration() {
            self.camera_infos.insert(role, message);
            let Some((colour, secondary)) = self.pending_images.take() else { return vec![] };
            return Vec::from_iter(self.assemble_frame(colour, secondary));
        }
        let history = &mut self.stamp_histories[usize::from(role == Secondary)];
        let timing = history.repair_stamp(&mut message.header.stamp, receive_time);
        history.interval.inspect(|&seconds| self.arrival_matcher.add_interval(seconds));
        let image = ReceivedImage { message, timing };
        if role == Colour && !self.sensor.use_depth {
            return Vec::from_iter(self.assemble_frame(image, None));
        }
        let pairings = self.match_image(role, image);
        self.assemble_frames(pairings)
    }

    fn match_image(
        &mut self,
        role: TopicRole,
        image: ReceivedImage<T>,
    ) -> Vec<Pairing<ReceivedImage<T>>> {
        let (stamp, receive_time) = (image.message.header.stamp, image.timing.receive_time);
        let [is_colour_usable, is_secondary_usable] = (self.stamp_histories.each_ref())
            .map(|history| history.last_timing.is_none_or(|last| last.replaced_stamp.is_none()));
        let mut pairings = Vec::new();
        if role == Colour {
            pairings.extend(self.arrival_matcher.flush());
            if is_colour_usable && is_secondary_usable {
                pairings.extend(self.matcher.push_colour(stamp, image));
            } else {
                pairings.extend(self.arrival_matcher.push_colour(receive_time, image));
            }
        } else {
            if is_secondary_usable {
                pairings.extend(self.matcher.push_secondary(stamp, image.clone()));
            }
            pairings.extend(self.arrival_matcher.push_secondary(receive_time, image));
        }
        pairings
    }

    /// Resolves all pending images, at the end of a bag or at node shutdown.
    pub fn flush(&mut self) -> Vec<SyncResult<T>> {
        let mut pairings = self.matcher.flush();
        pairings.extend(self.arrival_matcher.flush());
        let mut results = self.assemble_frames(pairings);
        results.extend(self.pending_images.take().and(self.check_camera_infos()).map(Err));
        results
    }

    fn check_camera_infos(&self) -> Option<Diagnostic> {
        let mut roles = self.rig.get_roles(&self.sensor);
        roles.retain(|&role| role.is_calibration() && self.rig.is_required(role));
        let role = roles.into_iter().find(|role| !self.camera_infos.contains_key(role))?;
        let topic = &self.topics[&role];
        let parameter = if role == CameraInfo { "calibration" } else { "right_calibration" };
        Some(DiagnosticCheck::Calibration.error(format!(
            "no message received on {topic}; set the parameter {parameter} to use a file instead"
        )))
    }

    fn assemble_frames(&mut self, pairings: Vec<Pairing<ReceivedImage<T>>>) -> Vec<SyncResult<T>> {
        let to_result = |pairing| match pairing {
            Pairing::Paired { colour, secondary } => self.assemble_frame(colour, Some(secondary)),
            Pairing::Unpaired { skew } => Some(Err(self.diagnose_unpaired(skew))),
        };
        pairings.into_iter().filter_map(to_result).collect()
    }

    fn diagnose_unpaired(&self, skew: Option<f64>) -> Diagnostic {
        let topic = &self.topics[&Secondary];
        let (parameter, limit) = self.rig.get_skew_limit(&self.sensor);
        let Some(skew) = skew else {
            return DiagnosticCheck::Topic.error(format!(
                "no message received on {topic}; set use_depth: false to segment from colour alone"
            ));
        };
        let new_limit = Some((skew * 100.0 + 1.0).floor() / 100.0).filter(|&seconds| seconds < 1.0);
        let advice = match new_limit {
            Some(seconds) => format!("synchronise them, or raise the limit to {seconds}"),
            None => "the topic has stopped, or uses another clock".into(),
        };
        let distance = format!("the nearest image on {topic} is {skew:.3} s away");
        let text = format!("{distance}, and {parameter} is {limit}: {advice}");
        let remedy = new_limit.map(match self.rig {
            CameraRig::Rgbd => Remedy::MaxSkew,
            CameraRig::Stereo => Remedy::MaxStereoSkew,
        });
        Diagnostic { remedy, ..DiagnosticCheck::Skew.error(text) }
    }

    fn assemble_frame(
        &mut self,
        colour: ReceivedImage<T>,
        secondary: Option<ReceivedImage<T>>,
    ) -> Option<SyncResult<T>> {
        if let Some(missing) = self.check_camera_infos() {
            return self.pending_images.replace((colour, secondary)).map(|_| Err(missing));
        }
        let secondary_timing = secondary.as_ref().map(|image| image.timing).unwrap_or_default();
        let timing = FrameTiming { colour: colour.timing, secondary: secondary_timing };
        let (colour, secondary) = (colour.message, secondary.map(|image| image.message));
        let depth = secondary.as_ref().map(|image| &image.header);
        let ground_frame = &self.sensor.ground_frame;
        Some(Ok(FrameMessages {
            extrinsics: self.tf_buffer.get_extrinsics(&colour.header, depth, ground_frame),
            colour,
            camera_info: self.camera_infos.get(&CameraInfo).cloned(),
            secondary,
            secondary_info: self.camera_infos.get(&SecondaryInfo).cloned(),
            labels: None,
            timing,
        }))
    }
}
