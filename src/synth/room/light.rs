//! Shading: soft shadows and ambient occlusion, both estimated from distances to boxes.

use super::{RoomHit, RoomPrimitive, RoomScene};
use crate::synth::{
    Vector,
    pattern::smoothstep,
    shape::{Ray, SdfShape, rounded_box_sdf},
};

struct PointLight {
    position: Vector,
    colour: Vector,
    /// Penumbra angle in radians. With `None`, the light casts no shadows.
    penumbra: Option<f32>,
}

impl PointLight {
    const fn new([x, y, z]: [f32; 3], [r, g, b]: [f32; 3], penumbra: Option<f32>) -> Self {
        Self { position: Vector::new(x, y, z), colour: Vector::new(r, g, b), penumbra }
    }
}

/// The ceiling light, the window and the bedside lamp.
const LIGHTS: [PointLight; 3] = [
    PointLight::new([2.7, 2.5, 2.25], [5.0, 4.5, 3.9], Some(0.13)),
    PointLight::new([3.9, 4.55, 1.55], [1.0, 1.15, 1.4], None),
    PointLight::new([1.0, 4.5, 1.12], [0.6, 0.42, 0.2], None),
];
const AMBIENT: Vector = Vector::new(0.42, 0.39, 0.36);
/// Maximum distance, in metres, at which a primitive contributes to ambient occlusion.
const OCCLUSION_RADIUS: f32 = 0.4;

/// Linear colour of the point where `ray` hits: diffuse plus Blinn-Phong specular.
pub fn shade(scene: &RoomScene, ray: &Ray, hit: &RoomHit) -> Vector {
    let (part, point) = (hit.primitive, ray.at(hit.distance));
    let local = part.to_local_point(point);
    let colour = part.material.sample_colour(local, part.half_size);
    if part.material.is_emissive() {
        return colour;
    }
    let normal = part.pose * part.shape.compute_normal(local, part.half_size);
    let pleat = match part.shape {
        SdfShape::Curtain => 0.75 + 0.35 * local.y / part.half_size.y,
        _ => 1.0,
    };
    let ambient = pleat * estimate_ambient(scene, part, point, normal);
    let mut diffuse = AMBIENT * ambient * (0.9 + 0.15 * normal.z);
    let mut specular = Vector::zeros();
    for light in &LIGHTS {
        let range = (light.position - point).norm();
        let to_light = Ray::new(point + normal * 0.003, (light.position - point) / range);
        let n_dot_l = normal.dot(&to_light.direction);
        if n_dot_l > 0.0 {
            let lit =
                light.penumbra.map_or(ambient, |a| trace_shadow(scene, part, &to_light, range, a));
            let incident = light.colour * lit / (1.0 + range * range);
            let n_dot_h = normal.dot(&(to_light.direction - ray.direction).normalize());
            diffuse += incident * n_dot_l;
            specular += incident * n_dot_h.max(0.5).powi(48) * 4.0 * n_dot_l.sqrt();
        }
    }
    colour.component_mul(&diffuse) + specular * part.material.get_specular()
}

/// Fraction of ambient light that reaches `point` on primitive `own`. Each nearby primitive
/// occludes more of it the larger and closer it is.
fn estimate_ambient(scene: &RoomScene, own: &RoomPrimitive, point: Vector, normal: Vector) -> f32 {
    let objects = scene.objects.iter();
    let near =
        objects.filter(|o| rounded_box_sdf(point - o.centre, o.half_size, 0.0) < OCCLUSION_RADIUS);
    let others = near.flat_map(|o| &o.primitives).filter(|part| !std::ptr::eq(*part, own));
    others.fold(1.0, |visibility, part| {
        let half = part.half_size;
        let median_side = half.x.min(half.y).max(half.x.max(half.y).min(half.z));
        let radius = (2.0 * median_side).min(OCCLUSION_RADIUS);
        let local = part.to_local_point(point);
        let distance = proxy_sdf(part, local);
        if distance >= radius {
            return visibility;
        }
        let normal = part.pose.inverse_transform_vector(&normal);
        let rise = normal.abs().dot(&half) - normal.dot(&local);
        let height = (rise / (distance.max(0.0) + 0.02)).clamp(0.0, 1.0);
        visibility * (1.0 - 0.5 * height * (1.0 - distance.max(0.0) / radius).powi(2))
    })
}

/// Visible fraction of a light at distance `range` along `ray`, which starts on primitive `own`.
fn trace_shadow(
    scene: &RoomScene,
    own: &RoomPrimitive,
    ray: &Ray,
    range: f32,
    penumbra: f32,
) -> f32 {
    let others = scene.find_near_ray(ray, 0.05).filter(|part| !std::ptr::eq(*part, own));
    others.fold(1.0, |visibility: f32, part| {
        let ray = part.to_local_ray(ray);
        let (t_near, t_far) = ray.intersect_box(Vector::zeros(), part.half_size.add_scalar(0.05));
        if t_near > t_far.min(range) {
            return visibility;
        }
        [0.25, 0.5, 0.75].into_iter().fold(visibility, |visibility, fraction| {
            let t = t_near + (t_far - t_near) * fraction;
            let blur = (penumbra * t).clamp(0.001, 0.05);
            visibility.min(smoothstep(-blur, blur, proxy_sdf(part, ray.at(t))))
        })
    })
}

/// Signed distance to a simplified proxy of the primitive.
fn proxy_sdf(part: &RoomPrimitive, local: Vector) -> f32 {
    match part.shape {
        SdfShape::Block(radius) => rounded_box_sdf(local, part.half_size, radius),
        SdfShape::Cloth(radius) => rounded_box_sdf(local, part.half_size, radius) + 0.03,
        SdfShape::Pillow | SdfShape::Curtain => {
            rounded_box_sdf(local, part.half_size, part.half_size.y) + 0.02
        }
        _ => part.shape.evaluate_sdf(local, part.half_size),
    }
}
