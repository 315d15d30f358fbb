//! Procedural colours of indoor surfaces, in linear RGB.

use crate::synth::{
    Vector,
    pattern::{decode_rgb, hash_to_unit, mix_rgb, sample_fbm, sample_noise, smoothstep},
};

/// Colours are gamma-encoded `0xRRGGBB`.
#[derive(Clone, Copy)]
pub enum RoomMaterial {
    Paint(u32),
    Wood(u32),
    Planks(u32),
    Fabric(u32),
    /// Fabric with pale checks.
    Plaid(u32),
    BookSpine(u32),
    Landscape,
    /// An emissive lampshade.
    Lampshade,
    /// Overexposed sky and trees.
    Outdoors,
}

impl RoomMaterial {
    /// Linear colour at `p`, in the local frame of a primitive with half-size `half`.
    pub fn sample_colour(self, p: Vector, half: Vector) -> Vector {
        // Texture coordinates that vary across every face of a box.
        let (u, v) = (p.x + 0.6 * p.y, p.z + 0.8 * p.y);
        match self {
            Self::Paint(rgb) => decode_rgb(rgb) * (0.96 + 0.06 * sample_noise(u * 2.0, v * 2.0)),
            Self::Wood(rgb) if half.z > half.x => decode_rgb(rgb) * sample_grain(p.z, p.x + p.y),
            Self::Wood(rgb) => decode_rgb(rgb) * sample_grain(p.x + half.y * 90.0, p.y + p.z),
            Self::Planks(rgb) => {
                let row = p.x / 0.085;
                let along = p.y / 1.1 + hash_to_unit(row.floor() as i32, 0);
                let tone = hash_to_unit(row.floor() as i32, along.floor() as i32 + 50);
                let joint = ((row - row.round()) * 16.0).abs().min(1.0)
                    * ((along - along.round()) * 250.0).abs().min(1.0);
                let shade = (0.78 + 0.4 * tone) * (0.55 + 0.45 * joint);
                decode_rgb(rgb) * shade * sample_grain(p.y + tone * 40.0, p.x)
            }
            Self::Fabric(rgb) => {
                let mottling = sample_fbm(u * 7.0, v * 7.0);
                let weave = sample_noise(u * 110.0, v * 110.0);
                decode_rgb(rgb) * (0.78 + 0.3 * mottling + 0.14 * weave)
            }
            Self::Plaid(rgb) => {
                let stripe = |x: f32| smoothstep(0.1, 0.6, (x * 42.0).sin());
                let checks = stripe(p.x + 0.3 * p.z) + stripe(p.y - p.z);
                let fabric = Self::Fabric(rgb).sample_colour(p, half);
                fabric.lerp(&decode_rgb(0xd8d0bc), 0.13 * checks)
            }
            Self::BookSpine(rgb) => {
                let title = smoothstep(0.6, 0.4, (p.z / half.z).abs().max((p.x / half.x).abs()));
                let letters = smoothstep(0.4, 0.6, sample_noise(p.z * 70.0, (rgb % 97) as f32));
                mix_rgb(rgb, 0xc8c0a0, 0.7 * title * letters)
            }
            Self::Landscape => {
                let (x, y) = (p.x / half.x + half.z * 70.0, p.z / half.z);
                let sky = mix_rgb(0x6f9cc4, 0xf0e0c0, sample_fbm(x * 2.0, y * 5.0));
                let hills = mix_rgb(0x38465e, 0x8890a0, sample_fbm(x * 7.0, y * 5.0));
                let field = mix_rgb(0x1c3814, 0xb09838, sample_fbm(x * 8.0, y * 9.0));
                let far =
                    sky.lerp(&hills, smoothstep(0.0, 0.05, sample_fbm(x * 2.0, 3.0) - 0.15 - y));
                far.lerp(&field, smoothstep(0.0, 0.08, 0.5 * sample_fbm(x * 3.0, 8.0) - 0.45 - y))
            }
            Self::Lampshade => decode_rgb(0xffe2b0) * (1.5 - 0.7 * (p.z / half.z).powi(2)),
            Self::Outdoors => {
                let trees = smoothstep(0.1, 0.9, sample_fbm(p.x * 11.0, p.z * 11.0) - 0.4 * p.z);
                (decode_rgb(0xf0f6ff) * 2.0).lerp(&decode_rgb(0xb4c4ac), trees)
            }
        }
    }

    pub fn is_emissive(self) -> bool {
        matches!(self, Self::Lampshade | Self::Outdoors)
    }

    /// Specular coefficient.
    pub fn get_specular(self) -> f32 {
        match self {
            Self::Wood(_) | Self::Planks(_) => 0.16,
            Self::Paint(_) | Self::BookSpine(_) => 0.04,
            _ => 0.0,
        }
    }
}

fn sample_grain(along: f32, across: f32) -> f32 {
    let warp = 2.0 * sample_noise(along * 3.0, across * 6.0);
    0.7 + 0.6 * sample_fbm(along * 2.0, across * 35.0 + warp)
}
