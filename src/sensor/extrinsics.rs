//! A camera's pose from TF and an IMU: axis convention, depth-to-colour transform, gravity, height.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use nalgebra::{Isometry3, Quaternion, UnitQuaternion, Vector3};

use super::{
    TfBuffer,
    gravity_vote::{GravitySource, GravityVote, vote_on_gravity},
};
use crate::{
    geometry::GroundPlane,
    types::{Diagnostic, DiagnosticCheck, GroundPrior, Header},
};

/// Z-up frames (REP 105 and 120), most reliable first. The last two tilt with the vehicle.
const Z_UP_FRAMES: [&str; 5] = ["odom", "map", "world", FLOOR_FRAME, "base_link"];
const FLOOR_FRAME: &str = "base_footprint";
/// Maps an optical frame (x right, y down, z forward) to a body frame (x forward, y left, z up).
const OPTICAL_TO_BODY: UnitQuaternion<f32> =
    UnitQuaternion::new_unchecked(Quaternion::new(0.5, -0.5, 0.5, -0.5));
/// In radians: how far the rotation between two frames may be from [`OPTICAL_TO_BODY`].
const AXES_TOLERANCE: f32 = 0.5;

/// Everything is relative to the colour camera's optical axes, whatever its `frame_id`'s are.
#[derive(Clone, Copy, Debug, Default)]
pub struct CameraExtrinsics {
    /// From the depth camera's optical axes to the colour camera's.
    pub depth_to_colour: Option<Isometry3<f32>>,
    pub ground_prior: GroundPrior,
    /// The z = 0 plane of the ground frame, which on a slope is not normal to gravity.
    pub ground_plane: Option<GroundPlane>,
    /// Whether the colour image's `frame_id` is x-forward, as simulators publish it.
    pub is_body_frame: bool,
    pub odometry: Option<Odometry>,
    gravity_status: GravityStatus,
}

/// The camera's pose in `odom`; or else in the root of its TF tree, rotated by the IMU's orientation.
#[derive(Clone, Copy, Debug)]
pub struct Odometry {
    pub pose: Isometry3<f32>,
    /// Identifies the reference frame. Only poses with equal keys can be compared.
    pub reference_key: u64,
}

/// The source of the gravity direction, or the reason why it is estimated from the image.
#[derive(Clone, Copy, Debug, Default)]
enum GravityStatus {
    #[default]
    Image,
    Voted(GravityVote),
    NoGroundFrame,
    NoImuTransform,
    NotOptical,
}

fn is_optical_to_body(rotation: UnitQuaternion<f32>) -> bool {
    rotation.angle_to(&OPTICAL_TO_BODY) < AXES_TOLERANCE
}

impl TfBuffer {
    /// `ground_frame` is the parameter's value: `auto`, `none` or a frame id.
    pub fn get_extrinsics(
        &self,
        colour: &Header,
        depth: Option<&Header>,
        ground_frame: &str,
    ) -> CameraExtrinsics {
        let Header { stamp, frame_id } = colour;
        let (z_up_frames, floor_frame) = match ground_frame.to_lowercase().as_str() {
            "none" => (&[][..], None),
            "auto" => (&Z_UP_FRAMES[..], Some(FLOOR_FRAME)),
            _ => (&[ground_frame][..], Some(ground_frame)),
        };
        let to_frame = |source: &str| self.lookup_transform(source, frame_id, *stamp);
        let from_depth = depth.and_then(|depth| to_frame(&depth.frame_id));
        let from_imu = floor_frame.and_then(|_| to_frame(&self.imu_frame));
        let imu_orientation = self.lookup_imu_orientation(*stamp);
        let imu_to_frame = |gravity: Option<Vector3<f32>>| Some(from_imu? * gravity?);
        let gravities = [
            imu_to_frame(imu_orientation.map(|to_world| to_world.inverse() * -Vector3::z())),
            z_up_frames.iter().find_map(|frame| Some(to_frame(frame)? * -Vector3::z())),
            imu_to_frame(self.estimate_imu_gravity(*stamp)),
        ];

        let is_body_frame = self.is_body_frame(frame_id, from_depth, gravities[1].or(gravities[2]));
        let to_optical =
            if is_body_frame { OPTICAL_TO_BODY.inverse() } else { UnitQuaternion::identity() };
        let depth_to_colour = from_depth.map(|transform| match to_optical * transform {
            mixed if is_optical_to_body(mixed.rotation.inverse()) => mixed * OPTICAL_TO_BODY,
            transform => transform,
        });
        let [orientation, tf, acceleration] = gravities.map(|gravity| Some(to_optical * gravity?));
        let vote = vote_on_gravity(orientation, tf, acceleration);
        let from_floor = floor_frame.and_then(to_frame).map(|floor| to_optical * floor);
        let height = from_floor.map(|floor| floor.inverse().translation.z);
        let height = height.filter(|z| (0.01..1e3).contains(z));
        let gravity_status = match vote {
            _ if from_floor.is_none() && floor_frame == Some(ground_frame) => {
                GravityStatus::NoGroundFrame
            }
            Some(vote) if vote.gravity.z < -0.7 && !is_body_frame => GravityStatus::NotOptical,
            Some(vote) => GravityStatus::Voted(vote),
            None if floor_frame.is_some() && from_imu.is_none() && self.has_imu(*stamp) => {
                GravityStatus::NoImuTransform
            }
            None => GravityStatus::Image,
        };
        let vote = vote.filter(|_| matches!(gravity_status, GravityStatus::Voted(_)));
        let is_tf_valid = vote.is_some_and(|vote| {
            vote.overruled.is_none_or(|(source, _)| source != GravitySource::Tf)
        });
        let ground_plane =
            from_floor.zip(height).filter(|_| is_tf_valid).map(|(floor, camera_height)| {
                GroundPlane { gravity: floor * -Vector3::z(), camera_height }
            });
        CameraExtrinsics {
            depth_to_colour,
            ground_prior: GroundPrior { gravity: vote.map(|vote| vote.gravity), height },
            ground_plane,
            is_body_frame,
            odometry: self.lookup_odometry(colour, imu_orientation),
            gravity_status,
        }
    }

    /// `from_depth` and `gravity` are relative to `frame`.
    fn is_body_frame(
        &self,
        frame: &str,
        from_depth: Option<Isometry3<f32>>,
        gravity: Option<Vector3<f32>>,
    ) -> bool {
        let is_named_optical = |name: &str| name.to_lowercase().contains("optical");
        if is_named_optical(frame) {
            return false;
        }
        let is_optical_child = |(name, pose): (&str, Isometry3<f32>)| {
            is_named_optical(name) && is_optical_to_body(pose.rotation)
        };
        // Read as optical, a body frame that is not rolled looks up, and is on its side if pitched.
        // Only the name tells a steeply pitched one from an optical frame in portrait orientation.
        let max_z = if frame.contains("link") { 0.1 } else { -0.35 };
        let decide = || gravity.map(|gravity| gravity.y.abs() < 0.35 && gravity.z < max_z);
        from_depth.is_some_and(|transform| is_optical_to_body(transform.rotation))
            || self.get_or_decide_axes(frame, decide) == Some(true)
            || self.iter_static_children(frame).any(is_optical_child)
    }

    fn lookup_odometry(
        &self,
        Header { stamp, frame_id }: &Header,
        imu_orientation: Option<UnitQuaternion<f32>>,
    ) -> Option<Odometry> {
        // A pose in `map` jumps when the robot relocalises, even at rest.
        let ancestors = self.list_ancestors(frame_id, *stamp);
        let in_odom = ancestors.iter().find(|(name, _)| name.ends_with("odom"));
        let orientation = imu_orientation.filter(|_| in_odom.is_none());
        let (reference, pose) = in_odom.or(ancestors.last())?;
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let reference_key = hasher.hash_one((reference, orientation.is_some()));
        Some(Odometry { pose: orientation.unwrap_or_default() * pose, reference_key })
    }
}

impl CameraExtrinsics {
    /// Maps a vector from the optical axes to those of the colour image's `frame_id`.
    pub fn get_optical_to_frame(&self) -> UnitQuaternion<f32> {
        if self.is_body_frame { OPTICAL_TO_BODY } else { UnitQuaternion::identity() }
    }

    /// Reports the sources of gravity and camera height. `frame` is the colour image's `frame_id`.
    pub fn to_diagnostic(&self, frame: &str) -> Diagnostic {
        let height = self.ground_prior.height;
        let height = height.map_or("the image".into(), |metres| format!("TF ({metres:.2} m)"));
        let fallback = "so gravity is estimated from the image";
        let missing = format!("TF has no transform from '{frame}' to");
        let check = DiagnosticCheck::Tf;
        let mut diagnostic = match self.gravity_status {
            GravityStatus::Image => {
                check.ok(format!("gravity and the height of '{frame}' come from the image"))
            }
            GravityStatus::Voted(GravityVote { source, overruled: None, .. }) => check
                .ok(format!("gravity comes from {}, and the height from {height}", source.name())),
            GravityStatus::Voted(GravityVote {
                source, overruled: Some((other, degrees)), ..
            }) => check.warning(format!(
                "{} is overruled: its gravity is {degrees:.0} degrees from that of {}",
                other.name(),
                source.name()
            )),
            GravityStatus::NoGroundFrame => {
                check.warning(format!("{missing} ground_frame at the image's stamp, {fallback}"))
            }
            GravityStatus::NoImuTransform => {
                check.warning(format!("{missing} the IMU's frame, {fallback}"))
            }
            GravityStatus::NotOptical => check.warning(format!(
                "the z axis of '{frame}' points up, {fallback}: an optical frame has z forward \
                 (REP 103)"
            )),
        };
        if self.is_body_frame {
            diagnostic.text += &format!("; '{frame}' is a body frame, with x forward");
        }
        diagnostic
    }
}
