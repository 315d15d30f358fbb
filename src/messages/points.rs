//! `sensor_msgs/PointCloud2`.

use image::Rgb32FImage;

use super::cdr;
use crate::types::{Header, Mask, RgbImage};

const UINT32: u8 = 6;
const FLOAT32: u8 = 7;
/// The fields of PCL's `PointXYZRGBL`, four bytes each.
const FIELDS: [(&str, u8); 5] =
    [("x", FLOAT32), ("y", FLOAT32), ("z", FLOAT32), ("rgb", FLOAT32), ("label", UINT32)];

/// Encodes an organized cloud, one point per pixel. The three images must have the same size.
pub fn encode_points(header: &Header, xyz: &Rgb32FImage, rgb: &RgbImage, mask: &Mask) -> Vec<u8> {
    let mut message = cdr::CdrWriter::new(header);
    message.write_u32(mask.height()).write_u32(mask.width()).write_u32(FIELDS.len() as u32);
    for (offset, (name, datatype)) in (0..).step_by(4).zip(FIELDS) {
        message.write_str(name).write_u32(offset).write_le_bytes([datatype]).write_u32(1);
    }
    let point_step = 4 * FIELDS.len() as u32;
    message.write_le_bytes([0]).write_u32(point_step).write_u32(point_step * mask.width());
    let pixels = xyz.as_chunks::<3>().0.iter().zip(rgb.as_chunks::<3>().0).zip(mask.iter());
    message.write_records(pixels.map(|((xyz, &[r, g, b]), &id)| {
        let [x, y, z] = xyz.map(f32::to_le_bytes);
        bytemuck::cast::<_, [u8; 20]>([x, y, z, [b, g, r, 0], [id, 0, 0, 0]])
    }));
    let is_dense = false;
    message.write_le_bytes([is_dense.into()]);
    message.finish()
}
