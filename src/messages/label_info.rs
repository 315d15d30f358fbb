//! `vision_msgs/LabelInfo`.

use super::{Result, cdr};
use crate::types::{Classes, Header};

/// Returns (class id, name) pairs. Ids from other tools need not be consecutive.
pub fn decode_class_names(message: &[u8]) -> Result<Vec<(u16, String)>> {
    let mut reader = cdr::CdrReader::new(message)?;
    reader.read_header()?;
    let count = reader.read_u32()?;
    (0..count).map(|_| Ok((reader.read_u16()?, reader.read_str()?.to_owned()))).collect()
}

pub fn encode_classes(header: &Header, classes: &Classes) -> Vec<u8> {
    let mut message = cdr::CdrWriter::new(header);
    message.write_u32(classes.len() as u32);
    for (id, class) in (0u16..).zip(classes.iter()) {
        message.write_le_bytes(id.to_le_bytes()).write_str(&class.name);
    }
    let threshold = 0f32;
    message.write_le_bytes(threshold.to_le_bytes());
    message.finish()
}
