//! A pinhole camera, in the optical frame of REP 103: x right, y down, z forward.

use nalgebra::Vector3;

use super::Size;

/// Intrinsics of a rectified image of `size`. The centre of the first pixel is (0, 0).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PinholeIntrinsics {
    pub size: Size,
    pub fx: f32,
    pub fy: f32,
    pub cx: f32,
    pub cy: f32,
}

impl PinholeIntrinsics {
    /// Square pixels, and the principal point at the image centre.
    pub fn centred(size: Size, focal_length: f32) -> Self {
        let [cx, cy] = [size.width, size.height].map(|side| (side as f32 - 1.0) / 2.0);
        Self { size, fx: focal_length, fy: focal_length, cx, cy }
    }

    /// The same field of view at resolution `size`.
    pub fn resized(self, size: Size) -> Self {
        if size == self.size {
            return self;
        }
        let scale_x = size.width as f32 / self.size.width as f32;
        let scale_y = size.height as f32 / self.size.height as f32;
        let (cx, cy) = ((self.cx + 0.5) * scale_x - 0.5, (self.cy + 0.5) * scale_y - 0.5);
        Self { size, fx: self.fx * scale_x, fy: self.fy * scale_y, cx, cy }
    }

    /// The 3D point of pixel (`u`, `v`) at depth 1.
    pub fn unproject(&self, u: f32, v: f32) -> Vector3<f32> {
        Vector3::new((u - self.cx) / self.fx, (v - self.cy) / self.fy, 1.0)
    }

    pub fn is_calibrated(&self) -> bool {
        self.fx > 0.0 && self.fy > 0.0 && (self.fx + self.fy + self.cx + self.cy).is_finite()
    }
}
