//! Decodes serialized messages as the node does, without ROS.

use std::sync::Arc;

use scene_labeler::{
    config::Config,
    messages::{DecodeError, DepthScales, MessageType, PixelBuffer, Topic},
    sensor::{CameraRig, FrameDecoder, FrameMessages, StampedMessage},
    types::{Depth, Frame, Mask, RgbImage},
};

pub fn decode_raw_colour(message: &[u8]) -> Result<RgbImage, DecodeError> {
    PixelBuffer::from_raw(message)?.to_rgb()
}

pub fn decode_raw_depth(message: &[u8], integer_scale: f32) -> Result<Depth, DecodeError> {
    PixelBuffer::from_raw(message)?.to_depth(DepthScales { integer: integer_scale, float: 1.0 })
}

pub fn decode_raw_mask(message: &[u8]) -> Result<Mask, DecodeError> {
    PixelBuffer::from_raw(message)?.to_mask()
}

/// `parts` holds (topic, message) in this order: colour image, its `CameraInfo`, depth or right
/// image, its `CameraInfo`.
pub fn decode_test_frame(
    rig: CameraRig,
    parameters: serde_json::Value,
    parts: &[(&str, Vec<u8>)],
) -> anyhow::Result<Frame> {
    let get_message = |index: usize| {
        let (name, data) = parts.get(index)?;
        let message_type = [MessageType::Image, MessageType::CameraInfo][index % 2];
        Some(
            StampedMessage::new(&Arc::new(Topic::new(*name, message_type)), data, data.clone())
                .unwrap(),
        )
    };
    let messages = FrameMessages {
        colour: get_message(0).unwrap(),
        camera_info: get_message(1),
        secondary: get_message(2),
        secondary_info: get_message(3),
        labels: None,
        extrinsics: Default::default(),
        timing: Default::default(),
    };
    let sensor = Config::from_parameters(parameters.as_object().unwrap().clone())?.sensor;
    Ok(FrameDecoder::new(rig, &sensor)?.decode_frame(&messages)?.into_frame()?)
}
