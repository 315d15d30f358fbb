//! Camera simulation: one ray per pixel, supersampling at edges, then lens blur and sensor noise.

use image::{Luma, Rgb};
use rayon::prelude::*;

use super::{ScenePose, Vector, World, pattern::hash_to_unit, shape::Ray, tracer::RayTracer};
use crate::types::{Depth, Frame, Header, Mask, RgbImage, Size, Stamp};

/// Offsets from the pixel centre, in pixels, of the additional samples at edges.
const EXTRA_SAMPLES: [(f32, f32); 2] = [(-0.33, -0.25), (0.33, 0.25)];
/// Peak-to-peak amplitude of the uniform sensor noise, in 8-bit levels.
const NOISE_AMPLITUDE: f32 = 5.0;

struct RaySample {
    colour: Vector,
    depth: f32,
    label: u8,
}

/// Renders world `W` at time `seconds` from `pose`. `stamp` seeds the sensor noise.
pub fn render_scene<W: World>(seconds: f64, stamp: Stamp, size: Size, pose: &ScenePose) -> Frame {
    let (scene, camera) = (W::build_scene(seconds), W::get_intrinsics(size));
    let (width, height) = (camera.size.width, camera.size.height);
    let pixels = || (0..width * height).into_par_iter().map(|i| (i % width, i / width));
    let index = |x: u32, y: u32| (y.min(height - 1) * width + x.min(width - 1)) as usize;
    let neighbours = |x: u32, y: u32| {
        let (left, up) = (x.saturating_sub(1), y.saturating_sub(1));
        [index(left, y), index(x + 1, y), index(x, up), index(x, y + 1)]
    };
    let tracer = RayTracer::new(&scene);
    let sample = |u: f32, v: f32| {
        let direction = camera.unproject(u, v).normalize();
        let ray = Ray::new(pose.translation.vector, pose * direction);
        let hit = tracer.trace(&ray);
        let radiance = W::shade(&tracer, &ray, hit.as_ref(), direction.z / camera.fx);
        let (distance, label) =
            hit.map_or((0.0, W::BACKGROUND_LABEL), |hit| (hit.distance, hit.primitive.label));
        RaySample { colour: tone_map(radiance, direction.z), depth: distance * direction.z, label }
    };

    let centres: Vec<RaySample> = pixels().map(|(x, y)| sample(x as f32, y as f32)).collect();
    let antialias = |(x, y)| {
        let centre = centres[index(x, y)].colour;
        if neighbours(x, y).iter().all(|&i| (centres[i].colour - centre).norm() < 40.0) {
            return centre;
        }
        let extra = EXTRA_SAMPLES.map(|(du, dv)| sample(x as f32 + du, y as f32 + dv).colour);
        (centre + extra.iter().sum::<Vector>()) / (1 + extra.len()) as f32
    };
    let colours: Vec<Vector> = pixels().map(antialias).collect();

    let seed = (stamp.0 / 1000) as i32;
    let colour = RgbImage::from_fn(width, height, |x, y| {
        let adjacent_sum: Vector = neighbours(x, y).iter().map(|&i| colours[i]).sum();
        let blurred = colours[index(x, y)] * 0.6 + adjacent_sum * 0.1;
        let noise = |channel| hash_to_unit((3 * index(x, y) + channel) as i32, seed) - 0.5;
        Rgb([0, 1, 2].map(|channel| (blurred[channel] + NOISE_AMPLITUDE * noise(channel)) as u8))
    });
    let depth = Depth::from_fn(width, height, |x, y| Luma([centres[index(x, y)].depth]));
    let labels = Mask::from_fn(width, height, |x, y| Luma([centres[index(x, y)].label]));
    let frame = Frame::new(Header::from_stamp(stamp), colour, camera);
    Frame { depth: Some(depth), labels: Some(labels), ..frame }
}

/// Maps linear `radiance` to 8-bit levels: vignetting by the `cosine` of the angle to the optical
/// axis, highlight compression, and a gamma of 2.
fn tone_map(radiance: Vector, cosine: f32) -> Vector {
    (radiance * cosine).map(|level| 255.0 * (1.3 * level / (1.0 + 0.6 * level)).min(1.0).sqrt())
}
