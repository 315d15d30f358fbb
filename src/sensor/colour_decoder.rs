//! Decodes one camera's colour images, with the bit depth of their stream.
//!
//! ROS has no encodings for 10, 12 or 14 bits, so drivers publish them in the low-order bits of a
//! 16-bit encoding. A bright image proves a high bit depth, but a dark one does not prove a low one.

use std::sync::Mutex;

use super::StampedMessage;
use crate::{
    messages::{PixelBuffer, topic},
    types::{Diagnostic, DiagnosticCheck::Encoding, RgbImage, Size},
};

const BIT_DEPTHS: [u32; 4] = [10, 12, 14, 16];
const SAMPLE_COUNT: usize = 20_000;
/// This fraction of the values may exceed the bit depth: hot pixels, and embedded metadata.
const OUTLIER_FRACTION: f64 = 0.005;
/// A larger increase needs two consecutive images, so that one corrupt image cannot cause it.
const MAX_UNCONFIRMED_INCREASE: u32 = 2;

/// A stereo pair shares one decoder, so that both images have the same brightness.
#[derive(Default)]
pub struct ColourDecoder(Mutex<Option<StreamBitDepth>>);

struct StreamBitDepth {
    /// The encoding and the image size. A change of either starts a new stream.
    format: (String, Size),
    bit_depth: u32,
    /// The bit depth that the previous image required.
    previous_bit_depth: u32,
}

impl ColourDecoder {
    /// Returns the image, and a warning if its colours are missing or assumed.
    pub fn decode_colour<T: AsRef<[u8]>>(
        &self,
        message: &StampedMessage<T>,
    ) -> Result<(RgbImage, Option<Diagnostic>), Diagnostic> {
        let (name, to_error) = (&message.topic.name, |error| message.make_error(Encoding, error));
        let mut pixels = message.topic.decode_pixels(message.data.as_ref()).map_err(to_error)?;
        if pixels.encoding == "16UC1" && topic::is_named_depth(name) {
            let text = "the encoding is '16UC1', which is depth, but expected a colour image";
            return Err(message.make_error(Encoding, text));
        }
        pixels.bit_depth = self.update_bit_depth(&pixels).unwrap_or(pixels.bit_depth);
        let warning =
            pixels.get_colour_warning().map(|text| Encoding.warning(format!("{name}: {text}")));
        Ok((pixels.to_rgb().map_err(to_error)?, warning))
    }

    /// Adds `pixels` to the stream, and returns their bit depth. `None` for an 8-bit encoding.
    pub fn update_bit_depth(&self, pixels: &PixelBuffer) -> Option<u32> {
        let required = measure_bit_depth(pixels)?;
        let format = (pixels.encoding.to_string(), pixels.size);
        let mut state = self.0.lock().expect("nothing panics under this lock");
        let current = state.take().filter(|stream| stream.format == format);
        let bit_depth = current.map_or(required, |stream| {
            let is_small_increase = required <= stream.bit_depth + MAX_UNCONFIRMED_INCREASE;
            let confirmed =
                if is_small_increase { required } else { required.min(stream.previous_bit_depth) };
            stream.bit_depth.max(confirmed)
        });
        *state = Some(StreamBitDepth { format, bit_depth, previous_bit_depth: required });
        Some(bit_depth.max(required))
    }
}

/// The lowest bit depth that holds the image's values. 65535 is ignored: it also marks bad pixels.
fn measure_bit_depth(pixels: &PixelBuffer) -> Option<u32> {
    let values = pixels.sample_16bit_values(SAMPLE_COUNT)?;
    let max_outlier_count = (values.len() as f64 * OUTLIER_FRACTION) as usize;
    BIT_DEPTHS.into_iter().find(|bit_depth| {
        let is_outlier = |&&value: &&u16| value != u16::MAX && u32::from(value) >> bit_depth != 0;
        values.iter().filter(is_outlier).count() <= max_outlier_count
    })
}
