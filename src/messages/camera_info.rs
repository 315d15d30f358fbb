//! `sensor_msgs/CameraInfo`.

use super::{Result, cdr};
use crate::types::{CameraInfo, CameraModel, Header, PinholeIntrinsics, Size};

pub fn decode_camera_info(message: &[u8]) -> Result<CameraInfo> {
    let mut reader = cdr::CdrReader::new(message)?;
    reader.read_header()?;
    let (height, width) = (reader.read_u32()?, reader.read_u32()?);
    let distortion_model = reader.read_str()?.to_owned();
    let d = (0..reader.read_u32()?).map(|_| reader.read_f64s().map(|[x]| x));
    let d = d.collect::<Result<_>>()?;
    let (k, r, p) = (reader.read_f64s()?, reader.read_f64s()?, reader.read_f64s()?);
    let binning = Size::new(reader.read_u32()?, reader.read_u32()?);
    let corner = [reader.read_u32()?, reader.read_u32()?];
    let (roi_height, roi_width) = (reader.read_u32()?, reader.read_u32()?);
    let roi = (corner, Size::new(roi_width, roi_height));
    Ok(CameraInfo { size: Size::new(width, height), distortion_model, d, k, r, p, binning, roi })
}

pub fn encode_camera_info(header: &Header, info: &CameraInfo) -> Vec<u8> {
    let CameraInfo { size, distortion_model, d, k, r, p, binning, roi: (corner, roi) } = info;
    let mut message = cdr::CdrWriter::new(header);
    message.write_u32s(&[size.height, size.width]).write_str(distortion_model);
    message.write_u32(d.len() as u32).write_f64s(d).write_f64s(k).write_f64s(r).write_f64s(p);
    message.write_u32s(&[binning.width, binning.height]);
    message.write_u32s(corner).write_u32s(&[roi.height, roi.width]).write_le_bytes([0]);
    message.finish()
}

/// Encodes a rectified pinhole camera, `offset` metres to the right of the stereo rig's origin.
pub fn encode_pinhole_camera(header: &Header, camera: &PinholeIntrinsics, offset: f32) -> Vec<u8> {
    encode_camera_info(header, &(&CameraModel::pinhole(*camera, offset)).into())
}
