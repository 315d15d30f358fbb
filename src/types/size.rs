//! The width and height of an image or a grid.

use std::{fmt, str::FromStr};

use image::GenericImageView;
use serde::{Deserialize, Serialize};

use crate::util::limits::{MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE};

/// Parsed, displayed and serialized as `WIDTHxHEIGHT`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    pub fn from_image(image: &impl GenericImageView) -> Self {
        Self::new(image.width(), image.height())
    }

    pub fn area(self) -> usize {
        self.width as usize * self.height as usize
    }

    pub fn is_within_image_limits(self) -> bool {
        self.area() <= MAX_IMAGE_PIXELS && self.width.max(self.height) <= MAX_IMAGE_SIDE
    }

    pub fn scaled_by(self, factor: u32) -> Self {
        Self::new(self.width * factor, self.height * factor)
    }

    fn aspect_ratio(self) -> f64 {
        f64::from(self.width) / f64::from(self.height)
    }

    /// Whether the aspect ratios match within 2%, which allows for rounded dimensions.
    pub fn has_same_aspect(self, other: Self) -> bool {
        (self.aspect_ratio() / other.aspect_ratio() - 1.0).abs() < 0.02
    }

    /// This size, scaled down if it has more than `max_area` elements.
    pub fn limit_area(self, max_area: usize) -> Self {
        if self.area() > max_area { self.with_area(max_area) } else { self }
    }

    /// This size, with its longer side cut to at most `max_ratio` times the shorter one.
    pub fn limit_aspect_ratio(self, max_ratio: u32) -> Self {
        let max_side = self.width.min(self.height).saturating_mul(max_ratio);
        Self::new(self.width.min(max_side), self.height.min(max_side))
    }

    /// A size with approximately this aspect ratio and `area` elements.
    pub fn with_area(self, area: usize) -> Self {
        let area = area as f64;
        let height = (area / self.aspect_ratio()).sqrt().round().clamp(1.0, area);
        Self::new((area / height).round() as u32, height as u32)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse_side = |side: &str| side.trim().parse().ok().filter(|&pixels| pixels > 0);
        text.split_once(['x', 'X', '×'])
            .and_then(|(width, height)| Some(Self::new(parse_side(width)?, parse_side(height)?)))
            .ok_or_else(|| format!("expected WIDTHxHEIGHT, such as 336x252, but found '{text}'"))
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Size> for String {
    fn from(size: Size) -> Self {
        size.to_string()
    }
}
