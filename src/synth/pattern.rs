//! Procedural texture primitives: colour decoding, smoothstep, noise and filtered stripes.

use super::Vector;

/// Converts `0xRRGGBB` to linear RGB with a gamma of 2.
pub fn decode_rgb(colour: u32) -> Vector {
    let [_, red, green, blue] = colour.to_be_bytes();
    Vector::from([red, green, blue].map(|level| (f32::from(level) / 255.0).powi(2)))
}

/// Interpolates between two `0xRRGGBB` colours in linear RGB.
#[inline]
pub fn mix_rgb(from: u32, to: u32, fraction: f32) -> Vector {
    decode_rgb(from).lerp(&decode_rgb(to), fraction)
}

/// Hermite interpolation from 0 at `from` to 1 at `to`.
pub fn smoothstep(from: f32, to: f32, x: f32) -> f32 {
    let t = ((x - from) / (to - from)).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}

/// Hashes two integers to a value in [0, 1).
pub fn hash_to_unit(x: i32, y: i32) -> f32 {
    let mix = |bits: u32| (bits ^ (bits >> 15)).wrapping_mul(0x85eb_ca6b);
    let bits = (x as u32).wrapping_mul(0x9e37_79b1) ^ (y as u32).wrapping_mul(0x27d4_eb2f);
    (mix(mix(bits)) >> 8) as f32 / (1 << 24) as f32
}

/// Approximate floor (negative integers give `x - 1`). Without SSE4, `f32::floor` is a slow call.
pub fn fast_floor(x: f32) -> i32 {
    x as i32 - i32::from(x < 0.0)
}

/// Smooth value noise from 0 to 1, with features one unit wide.
#[inline]
pub fn sample_noise(x: f32, y: f32) -> f32 {
    let split = |x: f32| {
        let cell = fast_floor(x);
        (cell, smoothstep(0.0, 1.0, x - cell as f32))
    };
    let ((column, tx), (row, ty)) = (split(x), split(y));
    let lerp_row =
        |row| hash_to_unit(column, row) * (1.0 - tx) + hash_to_unit(column + 1, row) * tx;
    lerp_row(row) * (1.0 - ty) + lerp_row(row + 1) * ty
}

pub fn sample_fbm(x: f32, y: f32) -> f32 {
    let octave = |frequency: f32| sample_noise(x * frequency, y * frequency);
    0.55 * sample_noise(x, y) + 0.3 * octave(2.3) + 0.15 * octave(5.1)
}

/// [`sample_noise`] in three dimensions.
pub fn sample_noise_3d(p: Vector) -> f32 {
    let level = fast_floor(p.z) as f32;
    let layer = |level: f32| sample_noise(p.x + 17.3 * level, p.y + 5.7 * level);
    let tz = smoothstep(0.0, 1.0, p.z - level);
    layer(level) * (1.0 - tz) + layer(level + 1.0) * tz
}

/// Remaining contrast (0 to 1) of unit-size features in a pixel that is `footprint` units wide.
pub fn fade_detail(footprint: f32) -> f32 {
    smoothstep(1.2, 0.4, footprint)
}

/// Fraction of a pixel, `footprint` wide and centred at `x`, that lies between `from` and `to`.
pub fn sample_band(x: f32, [from, to]: [f32; 2], footprint: f32) -> f32 {
    let radius = footprint / 2.0 + 1e-3;
    (((x + radius).min(to) - (x - radius).max(from)) / (2.0 * radius)).max(0.0)
}

/// Like [`sample_band`], for stripes of `width` that start at each multiple of `period`.
#[inline]
pub fn sample_stripes(x: f32, period: f32, width: f32, footprint: f32) -> f32 {
    let integral = |x: f32| {
        let periods = fast_floor(x / period) as f32;
        periods * width + (x - periods * period).min(width)
    };
    let radius = footprint / 2.0 + 1e-3;
    (integral(x + radius) - integral(x - radius)) / (2.0 * radius)
}

/// Selects an element of `choices` with a `fraction` in [0, 1).
pub fn choose_item<T: Copy>(choices: &[T], fraction: f32) -> T {
    choices[(fraction * choices.len() as f32) as usize]
}
