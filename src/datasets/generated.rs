//! Renders a synthetic scene to a bag at 10 Hz.

use anyhow::Result;

use crate::{
    bag::BagWriter,
    messages::{self, MessageType, topic},
    synth::{RenderedFrame, SyntheticVideo, World},
    types::Size,
    util::{files, interrupt, progress},
};

const FRAME_RATE: f64 = 10.0;

/// Frame count for one camera sweep over all the room's furniture, or for 35 m of the street.
pub const SWEEP_FRAMES: usize = 40;

/// With `stereo`, writes a right image instead of depth. Returns `frame_count`.
pub fn render_to_bag(
    video: &SyntheticVideo<impl World>,
    frame_count: usize,
    size: Size,
    stereo: bool,
    bag: &mut BagWriter,
) -> Result<usize> {
    files::check_image_size(size.width, size.height)?;
    for index in progress::create_step_bar("rendering", frame_count).wrap_iter(0..frame_count) {
        interrupt::check_interrupt()?;
        let seconds = index as f64 / FRAME_RATE;
        let RenderedFrame { mut frame, gravity, .. } = video.render_frame(seconds, size);
        if stereo {
            (frame.depth, frame.right) = (None, Some(video.render_right_view(seconds, size)));
        }
        if index == 0 {
            bag.write_classes(&frame.header, &video.classes())?;
        }
        bag.write_frame(&frame)?;
        let gravity = messages::encode_vector(&frame.header, gravity.into());
        bag.write(topic::GROUND_TRUTH_GRAVITY, MessageType::Vector, frame.header.stamp, &gravity)?;
    }
    Ok(frame_count)
}
