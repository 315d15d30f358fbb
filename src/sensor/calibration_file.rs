//! Reads the calibration files of a camera rig, and selects a camera in a file that has several.

use anyhow::{Context, Result, bail, ensure};

use super::{
    CameraRig, SensorConfig,
    calibration_formats::{FileCamera, parse_calibration},
};
use crate::{geometry::rectify_stereo_pair, messages::topic, types::CameraInfo, util::files};

/// One camera, or the cameras of a Kalibr camera chain.
pub struct CalibrationFile(Vec<FileCamera>);

impl CalibrationFile {
    /// Reads the files of the colour camera and the secondary camera, where they are set.
    pub fn read_pair(rig: CameraRig, sensor: &SensorConfig) -> Result<[Option<Self>; 2]> {
        let urls = [&sensor.calibration, rig.get_secondary_calibration(sensor)];
        let mut pair = [Self::read(urls[0])?, Self::read(urls[1])?];
        if rig == CameraRig::Stereo {
            for (side, file) in pair.iter_mut().enumerate() {
                file.iter_mut().for_each(|file| file.retain_side(side));
            }
            if let [Some(left), Some(right)] = &mut pair
                && let ([left], [right]) = (&mut left.0[..], &mut right.0[..])
            {
                rectify_chain_pair(left, right)
                    .with_context(|| format!("cannot rectify {} with {}", urls[0], urls[1]))?;
            }
        }
        Ok(pair)
    }

    /// `url` is a path or a `file://` URL, as in camera drivers, with an optional `#camN` suffix.
    fn read(url: &str) -> Result<Option<Self>> {
        if url.is_empty() {
            return Ok(None);
        }
        let is_camera_name = |name: &str| name.trim_end_matches(char::is_numeric) == "cam";
        let parts = url.rsplit_once('#').filter(|(_, name)| is_camera_name(name));
        let path = parts.map_or(url, |(path, _)| path).trim_start_matches("file://");
        let path = files::expand_home(path);
        let mut cameras = parse_calibration(&files::read_text(&path)?).with_context(|| {
            format!("{} is not a ROS, OpenCV or Kalibr calibration file", path.display())
        })?;
        if let Some((_, name)) = parts {
            cameras.retain(|camera| camera.name == name);
            ensure!(!cameras.is_empty(), "{} has no camera '{name}'", path.display());
        }
        Ok(Some(Self(cameras)))
    }

    /// Of a chain of two cameras, keeps the left one if `side` is 0, and the right one if it is 1.
    fn retain_side(&mut self, side: usize) {
        if let [_, FileCamera { pose: Some(pose), .. }] = &self.0[..] {
            let is_reversed = pose.translation.x < 0.0;
            self.0 = vec![self.0.swap_remove(side ^ usize::from(is_reversed))];
        }
    }

    /// The only camera, or else the one whose `rostopic` is in the namespace of `image_topic`.
    pub fn select_camera(&self, image_topic: &str) -> Result<&CameraInfo> {
        let to_namespace = |name: &str| topic::derive_info_topic(name.trim_start_matches('/'));
        let filter_cameras = |to_key: &dyn Fn(&str) -> String| -> Vec<_> {
            self.0.iter().filter(|camera| to_key(&camera.topic) == to_key(image_topic)).collect()
        };
        let to_name = |name: &str| topic::strip_transport(name).trim_start_matches('/').to_owned();
        for matches in
            [self.0.iter().collect(), filter_cameras(&to_name), filter_cameras(&to_namespace)]
        {
            if let [camera] = matches[..] {
                return Ok(&camera.info);
            }
        }
        let cameras: Vec<_> =
            self.0.iter().map(|camera| format!("{} ({})", camera.name, camera.topic)).collect();
        bail!(
            "no rostopic of {} identifies this topic's camera: append its name to the path, as in camchain.yaml#cam0",
            cameras.join(", ")
        )
    }
}

/// Kalibr stores the cameras' poses instead of R and P.
fn rectify_chain_pair(left: &mut FileCamera, right: &mut FileCamera) -> Result<()> {
    let Some((left_pose, right_pose)) = left.pose.zip(right.pose) else { return Ok(()) };
    let pose = left_pose.inverse() * right_pose;
    if pose.translation.x != 0.0 {
        let to_model = |info: &CameraInfo| info.to_camera_model(info.size, false);
        let models = rectify_stereo_pair([to_model(&left.info)?, to_model(&right.info)?], &pose)?;
        [left.info, right.info] = models.each_ref().map(CameraInfo::from);
    }
    Ok(())
}
