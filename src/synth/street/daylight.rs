//! Outdoor shading: sunlight with shadows, skylight, reflections and haze.

use super::{StreetHit, StreetTracer, material::SurfacePoint};
use crate::synth::{
    Vector,
    pattern::{decode_rgb, sample_fbm, sample_noise, smoothstep},
    shape::Ray,
};

/// Unit vector towards the sun, which is behind and to the right of the camera.
const SUN: Vector = Vector::new(0.48, -0.36, 0.8);
const SUNLIGHT: Vector = Vector::new(1.05, 0.97, 0.82);
const SKYLIGHT: Vector = Vector::new(0.4, 0.45, 0.54);
/// Indirect light reflected by the ground and the buildings.
const BOUNCE_LIGHT: Vector = Vector::new(0.36, 0.33, 0.28);
const HAZE: Vector = Vector::new(0.95, 1.08, 1.25);
/// Distance in metres at which haze makes up half of the colour.
const HAZE_DISTANCE: f32 = 2500.0;
/// Ground with an occluder, such as a car, within this height in metres gets 20% ambient light.
const OCCLUSION_HEIGHT: f32 = 0.45;

pub fn sample_sky(direction: Vector) -> Vector {
    let height = direction.z.max(0.0);
    let clear = HAZE.lerp(&Vector::new(0.3, 0.52, 1.05), smoothstep(-0.05, 0.4, height));
    let layer = direction.xy() * 2.2 / (height + 0.15);
    clear.lerp(&Vector::repeat(1.35), smoothstep(0.48, 0.78, sample_fbm(layer.x, layer.y)))
}

/// Linear colour of the point where `ray` hits, for a pixel that subtends `pixel_fov` radians.
pub fn shade(tracer: &StreetTracer, ray: &Ray, hit: &StreetHit, pixel_fov: f32) -> Vector {
    let point = ray.at(hit.distance);
    let surface = get_surface_point(ray, hit, pixel_fov);
    let (colour, gloss) = hit.primitive.material.sample_surface(&surface);
    let normal = hit.primitive.pose * surface.normal;
    let is_visible =
        |direction, range| !tracer.is_occluded(&Ray::new(point + normal * 0.01, direction), range);

    let mut light = BOUNCE_LIGHT.lerp(&SKYLIGHT, 0.55 + 0.45 * normal.z);
    if point.z < 0.01 && !is_visible(Vector::z(), OCCLUSION_HEIGHT) {
        light *= 0.2;
    }
    if normal.dot(&SUN) > 0.0 && is_visible(SUN, f32::MAX) {
        light += SUNLIGHT * normal.dot(&SUN);
    }
    let mut radiance = colour.component_mul(&light);
    if gloss > 0.0 {
        // Schlick's approximation of the Fresnel reflectance.
        let n_dot_v = -normal.dot(&ray.direction);
        let fresnel = gloss * (0.07 + 0.55 * (1.0 - n_dot_v).powi(5));
        radiance =
            radiance.lerp(&sample_environment(ray.direction + normal * 2.0 * n_dot_v), fresnel);
    }
    radiance.lerp(&HAZE, hit.distance / (hit.distance + HAZE_DISTANCE))
}

fn get_surface_point(ray: &Ray, hit: &StreetHit, pixel_fov: f32) -> SurfacePoint {
    let &StreetHit { primitive: part, distance } = hit;
    let point = part.to_local_point(ray.at(distance));
    let normal = part.shape.compute_normal(point, part.half_size);
    let direction = part.pose.inverse_transform_vector(&ray.direction);
    // Project the pixel's disc along the ray onto the surface.
    let slant = normal / direction.dot(&normal).min(-0.01);
    let scale =
        Vector::from_fn(|axis, _| (Vector::ith(axis, 1.0) - slant * direction[axis]).norm());
    let footprint = scale * distance * pixel_fov;
    SurfacePoint { point, normal, half_size: part.half_size, footprint }
}

/// Procedural environment map for reflections: the sky above a noisy skyline.
fn sample_environment(direction: Vector) -> Vector {
    let skyline =
        0.05 + 0.55 * direction.x.abs() * sample_noise(direction.y * 9.0, direction.x * 4.0);
    decode_rgb(0x605c54)
        .lerp(&sample_sky(direction), smoothstep(-0.04, 0.04, direction.z - skyline))
}
