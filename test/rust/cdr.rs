//! An independent CDR serializer that follows the `.msg` definitions. It supports both byte orders
//! and writes non-zero padding bytes.

use scene_labeler::types::{Header, Stamp};

pub fn make_header() -> Header {
    Header { stamp: Stamp(1_700_000_000_000_000_123), frame_id: "head".into() }
}

pub struct CdrBuilder {
    pub bytes: Vec<u8>,
    big_endian: bool,
}

impl CdrBuilder {
    /// Starts a message with the header from [`make_header`].
    pub fn new(big_endian: bool) -> Self {
        let bytes = vec![0, u8::from(!big_endian), 0, 0];
        Self { bytes, big_endian }.push_u32s(&[1_700_000_000, 123]).push_string("head")
    }

    pub fn push_number<const N: usize>(mut self, mut little_endian: [u8; N]) -> Self {
        while !(self.bytes.len() - 4).is_multiple_of(N) {
            self.bytes.push(0xaa);
        }
        if self.big_endian {
            little_endian.reverse();
        }
        self.bytes.extend(little_endian);
        self
    }

    pub fn push_u32s(self, values: &[u32]) -> Self {
        values.iter().fold(self, |message, value| message.push_number(value.to_le_bytes()))
    }

    pub fn push_f64s(self, values: &[f64]) -> Self {
        values.iter().fold(self, |message, value| message.push_number(value.to_le_bytes()))
    }

    pub fn push_sequence(mut self, bytes: &[u8]) -> Self {
        self = self.push_u32s(&[bytes.len() as u32]);
        self.bytes.extend(bytes);
        self
    }

    pub fn push_string(self, text: &str) -> Self {
        self.push_sequence(format!("{text}\0").as_bytes())
    }

    /// Appends the remaining `sensor_msgs/Image` fields. `is_bigendian` follows the CDR byte order.
    pub fn finish_image(
        self,
        encoding: &str,
        [width, height, step]: [u32; 3],
        data: &[u8],
    ) -> Vec<u8> {
        let is_bigendian = u8::from(self.big_endian);
        let fields =
            self.push_u32s(&[height, width]).push_string(encoding).push_number([is_bigendian]);
        fields.push_u32s(&[step]).push_sequence(data).bytes
    }
}

/// `sensor_msgs/CameraInfo`. `k` and `p` are fx, fy, cx and cy.
#[derive(Clone, Copy, Default)]
pub struct CameraInfoFixture {
    pub width: u32,
    pub height: u32,
    pub k: [f64; 4],
    pub p: [f64; 4],
    pub binning: [u32; 2],
    /// x_offset, y_offset, height and width.
    pub roi: [u32; 4],
    pub big_endian: bool,
}

impl CameraInfoFixture {
    pub fn to_bytes(self) -> Vec<u8> {
        let Self { k, p, .. } = self;
        (CdrBuilder::new(self.big_endian).push_u32s(&[self.height, self.width]))
            .push_string("rational_polynomial")
            .push_u32s(&[8])
            .push_f64s(&[0.1; 8])
            .push_f64s(&[k[0], 0.0, k[2], 0.0, k[1], k[3], 0.0, 0.0, 1.0])
            .push_f64s(&[0.0; 9])
            .push_f64s(&[p[0], 0.0, p[2], 0.0, 0.0, p[1], p[3], 0.0, 0.0, 0.0, 1.0, 0.0])
            .push_u32s(&self.binning)
            .push_u32s(&self.roi)
            .push_number([0])
            .bytes
    }
}
