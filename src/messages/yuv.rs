//! The conversion from YUV to RGB. OpenCV has only one matrix, no NV24, and rejects odd sizes.

/// The default is limited-range BT.601, as in cv_bridge.
#[derive(Clone, Copy, Default)]
pub struct YuvMatrix {
    pub is_bt709: bool,
    pub is_full_range: bool,
}

impl YuvMatrix {
    /// `sensor_msgs` has no field for the matrix, so decoded video appends it to the encoding.
    pub fn to_nv12_encoding(self) -> String {
        let standard = if self.is_bt709 { "bt709" } else { "bt601" };
        format!("nv12 {standard} {}", if self.is_full_range { "full" } else { "limited" })
    }

    pub fn from_encoding(encoding: &str) -> Self {
        Self { is_bt709: encoding.contains("bt709"), is_full_range: encoding.ends_with("full") }
    }

    /// Returns the function that converts Y, U and V to RGB.
    pub fn build_converter(self) -> impl Fn(u8, u8, u8) -> [u8; 3] {
        // In units of 1/256.
        let [red_v, green_u, green_v, blue_u] = match (self.is_bt709, self.is_full_range) {
            (false, false) => [409, 100, 208, 516],
            (false, true) => [359, 88, 183, 454],
            (true, false) => [459, 55, 136, 541],
            (true, true) => [403, 48, 120, 475],
        };
        let (gain, black_level) = if self.is_full_range { (256, 0) } else { (298, 16) };
        move |y, u, v| {
            let y = gain * (i32::from(y) - black_level) + 128;
            let (u, v) = (i32::from(u) - 128, i32::from(v) - 128);
            [y + red_v * v, y - green_u * u - green_v * v, y + blue_u * u]
                .map(|value| (value >> 8).clamp(0, 255) as u8)
        }
    }
}
