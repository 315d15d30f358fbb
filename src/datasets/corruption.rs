//! Degrades colour images as a camera does in poor light or fast motion.

use anyhow::Result;
use image::Rgb32FImage;
use opencv::{core, imgproc};
use rand::Rng;
use rand_distr::{Distribution, Poisson, StandardNormal};

use crate::types::{RgbImage, as_mat, as_mat_mut};

const GAMMA: f32 = 2.2;
/// The standard deviation of the sensor's read noise, in electrons.
const READ_NOISE: f32 = 2.0;

/// The named conditions of `eval --corruption`.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Condition {
    Dim,
    Dark,
    Unlit,
    Blur,
    Glare,
}

/// Each acts on linear light.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Corruption {
    /// Shot and read noise. White yields `exposure * full_scale` electrons, and `full_scale`
    /// electrons are displayed as `gain`.
    SensorNoise { exposure: f32, full_scale: f32, gain: f32 },
    /// The mean along a line of `length` pixels.
    MotionBlur { length: u32, degrees: f32 },
    /// Multiplies the light by this factor, and clips it.
    Overexposure(f32),
}

impl From<Condition> for Corruption {
    fn from(condition: Condition) -> Self {
        match condition {
            Condition::Dim => Self::SensorNoise { exposure: 1.0, full_scale: 20.0, gain: 1.0 },
            Condition::Dark => Self::SensorNoise { exposure: 1.0, full_scale: 4.0, gain: 0.25 },
            Condition::Unlit => Self::SensorNoise { exposure: 0.0, full_scale: 4.0, gain: 0.02 },
            Condition::Blur => Self::MotionBlur { length: 31, degrees: 17.0 },
            Condition::Glare => Self::Overexposure(8.0),
        }
    }
}

impl Corruption {
    /// Whether nothing of the scene remains.
    pub fn is_unlit(self) -> bool {
        matches!(self, Self::SensorNoise { exposure: 0.0, .. })
    }

    /// For training: continuous ranges around the named conditions.
    pub fn random(rng: &mut impl Rng) -> Self {
        let kind = rng.random_range(0..10);
        let mut log_uniform = |low: f32, high: f32| rng.random_range(low.ln()..high.ln()).exp();
        match kind {
            0..4 => {
                let full_scale = log_uniform(2.0, 40.0);
                let gain = log_uniform(0.1, 1.0).max(full_scale / 40.0);
                Self::SensorNoise { exposure: 1.0, full_scale, gain }
            }
            4..7 => {
                Self::SensorNoise { exposure: 0.0, full_scale: 4.0, gain: log_uniform(0.002, 0.1) }
            }
            7..9 => {
                let length = log_uniform(9.0, 45.0) as u32 | 1;
                Self::MotionBlur { length, degrees: rng.random_range(0.0..180.0) }
            }
            _ => Self::Overexposure(log_uniform(2.0, 14.0)),
        }
    }

    pub fn apply(self, image: &mut RgbImage, rng: &mut impl Rng) -> Result<()> {
        let linear: [f32; 256] = std::array::from_fn(|level| (level as f32 / 255.0).powf(GAMMA));
        let encode = |light: f32| (255.0 * light.clamp(0.0, 1.0).powf(GAMMA.recip())).round() as u8;
        match self {
            Self::SensorNoise { exposure, full_scale, gain } => {
                // A mean of 0 is not a valid Poisson distribution.
                let shots = linear.map(|light| Poisson::new(light * exposure * full_scale).ok());
                for level in image.iter_mut() {
                    let shot = shots[usize::from(*level)].map_or(0.0, |shot| shot.sample(rng));
                    let electrons = shot + READ_NOISE * rng.sample::<f32, _>(StandardNormal);
                    *level = encode(electrons * gain / full_scale);
                }
            }
            Self::MotionBlur { length, degrees } => {
                let light = image.iter().map(|&level| linear[usize::from(level)]).collect();
                let light = Rgb32FImage::from_raw(image.width(), image.height(), light);
                let blurred = blur_along_line(&light.expect("the sizes match"), length, degrees)?;
                image.iter_mut().zip(blurred.iter()).for_each(|(level, &x)| *level = encode(x));
            }
            Self::Overexposure(factor) => {
                let levels = linear.map(|light| encode(light * factor));
                image.iter_mut().for_each(|level| *level = levels[usize::from(*level)]);
            }
        }
        Ok(())
    }
}

/// `length` is odd.
fn blur_along_line(image: &Rgb32FImage, length: u32, degrees: f32) -> Result<Rgb32FImage> {
    let (side, (sin, cos)) = (length as i32, degrees.to_radians().sin_cos());
    let mut kernel = vec![0f32; (side * side) as usize];
    for offset in -side / 2..=side / 2 {
        let [x, y] = [cos, -sin].map(|step| side / 2 + (offset as f32 * step).round() as i32);
        kernel[(y * side + x) as usize] += 1.0 / length as f32;
    }
    let (kernel, mut blurred) =
        (core::Mat::new_rows_cols_with_data(side, side, &kernel)?, image.clone());
    imgproc::filter_2d_def(&as_mat(image)?, &mut as_mat_mut(&mut blurred)?, -1, &kernel)?;
    Ok(blurred)
}
