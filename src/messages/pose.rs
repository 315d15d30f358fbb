//! `tf2_msgs/TFMessage`, `geometry_msgs/Transform` and `sensor_msgs/Imu`.

use nalgebra::{Isometry3, Quaternion, UnitQuaternion, Vector3};

use super::{Result, cdr};
use crate::types::Header;

/// `pose` maps points from `child_frame_id` to `header.frame_id`.
pub struct StampedTransform {
    pub header: Header,
    pub child_frame_id: String,
    pub pose: Isometry3<f32>,
}

pub struct ImuMessage {
    pub header: Header,
    /// Rotation from the sensor frame to a z-up frame, if the sensor estimates it.
    pub orientation: Option<UnitQuaternion<f32>>,
    /// Linear acceleration in m/s². At rest it points up.
    pub acceleration: Vector3<f32>,
}

fn parse_rotation([x, y, z, w]: [f64; 4]) -> Option<UnitQuaternion<f32>> {
    let quaternion = Quaternion::new(w, x, y, z).cast::<f32>();
    ((quaternion.norm() - 1.0).abs() < 0.02).then(|| UnitQuaternion::from_quaternion(quaternion))
}

/// Parses `[x, y, z, qx, qy, qz, qw]`. `None` unless it is finite with a unit quaternion.
pub fn parse_pose([x, y, z, quaternion @ ..]: [f64; 7]) -> Option<Isometry3<f32>> {
    let translation = Vector3::new(x, y, z).cast::<f32>();
    let pose = Isometry3::from_parts(translation.into(), parse_rotation(quaternion)?);
    translation.norm().is_finite().then_some(pose)
}

/// Skips invalid transforms, as tf2 does.
pub fn decode_transforms(message: &[u8]) -> Result<Vec<StampedTransform>> {
    let (mut reader, mut transforms) = (cdr::CdrReader::new(message)?, Vec::new());
    for _ in 0..reader.read_u32()? {
        let (header, child_frame_id) = (reader.read_header()?, reader.read_str()?.to_owned());
        let pose = parse_pose(reader.read_f64s()?);
        transforms.extend(pose.map(|pose| StampedTransform { header, child_frame_id, pose }));
    }
    Ok(transforms)
}

pub fn decode_transform(message: &[u8]) -> Result<Option<Isometry3<f32>>> {
    cdr::CdrReader::new(message)?.read_f64s().map(parse_pose)
}

pub fn decode_imu(message: &[u8]) -> Result<ImuMessage> {
    let mut reader = cdr::CdrReader::new(message)?;
    let header = reader.read_header()?;
    let (quaternion, covariance) = (reader.read_f64s()?, reader.read_f64s::<9>()?);
    let _angular_velocity = reader.read_f64s::<12>()?;
    // A covariance of -1 means no orientation. Some drivers leave the identity quaternion instead.
    let has_orientation = covariance[0] >= 0.0 && quaternion != [0.0, 0.0, 0.0, 1.0];
    let acceleration = Vector3::from(reader.read_f64s::<3>()?).cast();
    let orientation = parse_rotation(quaternion).filter(|_| has_orientation);
    Ok(ImuMessage { header, orientation, acceleration })
}
