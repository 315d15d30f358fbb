//! Procedural colours of outdoor surfaces, in linear RGB. Sub-pixel detail fades to its mean
//! (antialiasing), so textures are consistent between stereo images and between frames.

use crate::synth::{
    Vector,
    pattern::{
        decode_rgb, fade_detail, fast_floor, hash_to_unit, mix_rgb, sample_band, sample_noise,
        sample_noise_3d, sample_stripes, smoothstep,
    },
};

/// Colours are gamma-encoded `0xRRGGBB`.
#[derive(Clone, Copy)]
pub enum StreetMaterial {
    /// With lane markings that run along y.
    Asphalt,
    /// Slabs or tiles of this size along x and y.
    Paving(u32, [f32; 2]),
    /// A wall with rows of windows.
    Facade(u32),
    Rough(u32),
    Leaves(u32),
    CarPaint(u32),
    /// A car's windows, between pillars and a roof of this colour.
    Cabin(u32),
    Tyre,
    Plate,
    /// Rim, background and symbol colours, on the face normal to z.
    Sign(u32, u32, u32),
}

/// The surface point that a pixel samples, in the primitive's local frame.
pub struct SurfacePoint {
    pub point: Vector,
    pub normal: Vector,
    /// Half-size of the primitive.
    pub half_size: Vector,
    /// Size of the pixel's footprint on the surface along each axis, in metres.
    pub footprint: Vector,
}

impl StreetMaterial {
    /// Returns the linear colour and the reflectivity (0 to 1).
    pub fn sample_surface(self, surface: &SurfacePoint) -> (Vector, f32) {
        let &SurfacePoint { point: p, half_size: half, footprint: blur, .. } = surface;
        match self {
            Self::Asphalt => (sample_asphalt(surface), 0.0),
            Self::Paving(colour, [size_x, size_y]) => {
                let joints = sample_stripes(p.x, size_x, 0.025, blur.x)
                    .max(sample_stripes(p.y, size_y, 0.025, blur.y));
                let slab = hash_to_unit(fast_floor(p.x / size_x), fast_floor(p.y / size_y)) - 0.5;
                let tone = 1.0 + 0.3 * slab * fade_detail((blur.x / size_x).max(blur.y / size_y));
                (decode_rgb(colour) * tone * (1.0 - 0.5 * joints) * surface.sample_dirt(0.3), 0.0)
            }
            Self::Facade(colour) => sample_facade(colour, surface),
            Self::Rough(colour) => (decode_rgb(colour) * surface.sample_dirt(0.4), 0.0),
            Self::Leaves(colour) => {
                let octave = |scale: f32| {
                    (sample_noise_3d(p * scale) - 0.5) * fade_detail(0.6 * blur.max() * scale)
                };
                let light = 1.0 + octave(1.7) + 1.2 * octave(5.0) + 1.6 * octave(14.0);
                let colour = decode_rgb(colour);
                (colour.lerp(&(colour * light.max(0.0)), 0.92) * light.clamp(0.6, 1.3), 0.0)
            }
            Self::CarPaint(colour) => {
                let crease = sample_band(p.z, [0.1, 0.125], blur.z);
                let doors = sample_stripes(p.y + 0.2, 1.05, 0.015, blur.y)
                    * sample_band(p.y, [-1.3, 0.9], blur.y);
                let paint = decode_rgb(colour) * surface.sample_dirt(0.16);
                (paint * (1.0 - 0.5 * crease.max(doors)), 0.7)
            }
            Self::Cabin(colour) => {
                let facing = surface.normal.xy().abs();
                let corner = smoothstep(0.1, 0.25, facing.min());
                let pillar = sample_band(p.y, [-0.12, 0.0], blur.y);
                let glass = sample_band(p.z, [0.16 - half.z, half.z - 0.08], blur.z)
                    * (1.0 - corner.max(pillar));
                let inside = decode_rgb(0x242c30) * surface.sample_dirt(1.5);
                (decode_rgb(colour).lerp(&inside, glass), 0.7 + 0.3 * glass)
            }
            Self::Tyre => {
                let hub = sample_band(p.yz().norm(), [-1.0, 0.2], blur.y.max(blur.z));
                let spokes = smoothstep(-0.6, 0.2, (5.0 * p.y.atan2(p.z)).sin());
                (mix_rgb(0x222224, 0xa8acb0, hub * (0.25 + 0.75 * spokes)), 0.0)
            }
            Self::Plate => {
                let letters = sample_stripes(p.x, 0.065, 0.035, blur.x)
                    * sample_band(p.x, [-0.21, 0.23], blur.x);
                let line = sample_band(p.z, [-0.035, 0.035], blur.z);
                (decode_rgb(0xe8e8e0) * (1.0 - 0.9 * letters * line), 0.0)
            }
            Self::Sign(rim, background, symbol) => {
                let inside = sample_band(p.xy().norm(), [-1.0, 0.75 * half.x], blur.max());
                let mark = sample_band(p.x.abs(), [0.03, 0.14], blur.x)
                    * sample_band(p.y, [-0.12, 0.12], blur.y);
                (mix_rgb(rim, background, inside).lerp(&decode_rgb(symbol), mark), 0.0)
            }
        }
    }
}

impl SurfacePoint {
    /// The two axes closest to the tangent plane. On a wall, the second is vertical.
    fn get_tangent_axes(&self) -> [usize; 2] {
        [[1, 2], [0, 2], [0, 1]][self.normal.iamax()]
    }

    /// Zero-mean filtered noise with these frequencies, per metre, along the two tangent axes.
    #[inline]
    fn sample_octave(&self, [freq_u, freq_v]: [f32; 2]) -> f32 {
        let [u, v] = self.get_tangent_axes();
        let contrast = fade_detail((self.footprint[u] * freq_u).max(self.footprint[v] * freq_v));
        let noise = || sample_noise(self.point[u] * freq_u, self.point[v] * freq_v);
        if contrast == 0.0 { 0.0 } else { contrast * (noise() - 0.5) }
    }

    /// Brightness factor with mean 1, from three octaves of noise.
    fn sample_dirt(&self, strength: f32) -> f32 {
        let octave = |frequency| self.sample_octave([frequency; 2]);
        1.0 + strength * (octave(0.9) + octave(3.7) + octave(13.0))
    }
}

fn sample_asphalt(surface: &SurfacePoint) -> Vector {
    let &SurfacePoint { point: p, footprint: blur, .. } = surface;
    // Coarser octaves are stretched along the road, where distant pixel footprints are longest.
    let scales = [[30.0, 16.0], [12.0, 4.5], [5.0, 1.3], [2.2, 0.3], [0.6, 0.12]];
    let wear: f32 = scales.iter().map(|&scale| surface.sample_octave(scale)).sum();
    let line = |x: f32| sample_band(p.x, [x - 0.07, x + 0.07], blur.x);
    let paint = line(-1.6) * sample_stripes(p.y, 9.0, 3.0, blur.y)
        + line(-4.8)
        + line(1.6) * sample_stripes(p.y, 2.0, 1.0, blur.y);
    (decode_rgb(0x707072) * (1.0 + 0.34 * wear))
        .lerp(&decode_rgb(0xdcdcd4), paint * (0.8 + 0.2 * wear))
}

fn sample_facade(colour: u32, surface: &SurfacePoint) -> (Vector, f32) {
    const STOREY_HEIGHT: f32 = 3.0;
    let &SurfacePoint { point: p, half_size: half, footprint: blur, .. } = surface;
    let [axis, _] = surface.get_tangent_axes();
    // Five bays, so that the middle one holds the door.
    let bay = 2.0 * half[axis] / 5.0;
    let (u, v) = (p[axis] + half[axis], p.z + half.z);
    // Coverage of a rectangle that repeats in each bay of each storey.
    let rect = |width: f32, [low, high]: [f32; 2]| {
        sample_stripes(u - (bay - width) / 2.0, bay, width, blur[axis])
            * sample_stripes(v - low, STOREY_HEIGHT, high - low, blur.z)
    };
    let courses = sample_stripes(v, 0.2, 0.025, blur.z) * f32::from(decode_rgb(colour).y < 0.3);
    let wall = decode_rgb(colour)
        * surface.sample_dirt(0.25)
        * (1.0 + 0.5 * courses - 0.55 * rect(1.45, [0.98, 1.08]));
    let frame = rect(1.32, [1.08, 2.78]);
    if frame < 1e-3 {
        return (wall, 0.0);
    }
    let glass = rect(1.1, [1.2, 2.68]) - rect(0.08, [1.2, 2.68]) - 0.9 * rect(1.1, [2.2, 2.26]);
    let window = hash_to_unit((u / bay) as i32 + (colour % 89) as i32, (v / STOREY_HEIGHT) as i32);
    let curtain = rect(1.1, [1.2, 2.5]) - rect(1.1 * (0.3 + window).min(1.0), [1.2, 2.5]);
    let inside = mix_rgb(0x202428, 0x8c8880, curtain) * (0.5 + window);
    let framed = wall.lerp(&decode_rgb(0xe0e0dc), frame);
    (framed.lerp(&inside, glass.max(0.0)), 0.5 * glass.max(0.0))
}
