//! Rays, and signed distance functions (SDFs) of solids centred in a box of half-size `half`.

use super::{
    Vector,
    pattern::{sample_noise, sample_noise_3d},
};

/// Sphere tracing reports a hit within this distance of a surface, in metres.
const HIT_EPSILON: f32 = 1e-4;

pub struct Ray {
    pub origin: Vector,
    /// Unit vector.
    pub direction: Vector,
    inv_direction: Vector,
}

impl Ray {
    #[inline]
    pub fn new(origin: Vector, direction: Vector) -> Self {
        let inv_direction = direction.map(|step| step.recip().clamp(-1e20, 1e20));
        Self { origin, direction, inv_direction }
    }

    pub fn at(&self, distance: f32) -> Vector {
        self.origin + self.direction * distance
    }

    /// Entry and exit distances for an axis-aligned box. The ray misses if entry > exit.
    #[inline]
    pub fn intersect_box(&self, centre: Vector, half: Vector) -> (f32, f32) {
        let by_axis = |v: Vector| [[v.x], [v.y], [v.z]];
        let ([t_near], [t_far]) = self.intersect_boxes(&by_axis(centre), &by_axis(half), f32::MAX);
        (t_near, t_far)
    }

    /// [`Self::intersect_box`] up to distance `limit`, for `N` boxes in struct-of-arrays layout.
    #[inline(always)]
    pub fn intersect_boxes<const N: usize>(
        &self,
        centres: &[[f32; N]; 3],
        halves: &[[f32; N]; 3],
        limit: f32,
    ) -> ([f32; N], [f32; N]) {
        let (mut t_near, mut t_far) = ([0.0; N], [limit; N]);
        for axis in 0..3 {
            let (origin, reciprocal) = (self.origin[axis], self.inv_direction[axis]);
            for i in 0..N {
                let t_mid = (centres[axis][i] - origin) * reciprocal;
                let t_half = halves[axis][i] * reciprocal.abs();
                t_near[i] = fast_max(t_mid - t_half, t_near[i]);
                t_far[i] = fast_min(t_mid + t_half, t_far[i]);
            }
        }
        (t_near, t_far)
    }
}

#[derive(Clone, Copy)]
pub enum SdfShape {
    /// A box whose edges are rounded to this radius.
    Block(f32),
    /// A rounded box with creases on top and folds at the sides.
    Cloth(f32),
    /// Bulges along y and narrows to a seam at its perimeter.
    Pillow,
    /// A truncated cone along z, with this ratio of top radius to bottom radius.
    Cone(f32),
    /// A pleated sheet that faces along y.
    Curtain,
    /// A frustum with this edge radius and these ratios of top to base size along x and y.
    Tapered(f32, [f32; 2]),
    /// A cylinder along x. The value is hole radius / outer radius (negative for no hole).
    Wheel(f32),
    /// An ellipsoid of leaves with gaps between them.
    Foliage,
}

impl SdfShape {
    /// Signed distance, negative inside. Barely overestimates, so it is a safe sphere tracing step.
    pub fn evaluate_sdf(self, p: Vector, half: Vector) -> f32 {
        match self {
            Self::Block(radius) => rounded_box_sdf(p, half, radius),
            Self::Cloth(radius) => {
                let drape = ((half.z - p.z) * 3.0).clamp(0.0, 1.0);
                let warp = 2.5 * sample_noise(p.x * 2.5, p.y * 2.5);
                let crease = sample_noise(p.x * 3.5 + warp, (p.y + 0.5 * p.x) * 7.0 + warp);
                let fold = sample_noise(p.x * 11.0 + p.z, p.y * 11.0 + p.z);
                0.8 * (rounded_box_sdf(p, half, radius) + 0.03 * crease + 0.045 * drape * fold)
            }
            Self::Pillow => {
                let (u, v) = (p.x / half.x, p.z / half.z);
                let bulge = (1.0 - u * u).max(0.0) * (1.0 - v * v).max(0.0);
                let crease = 0.85 + 0.15 * sample_noise(u * 3.0 + v, v * 2.0);
                let face = p.y.abs() - half.y * crease * (bulge + 0.01).sqrt();
                let inset = 0.025 * (2.0 - u * u - v * v).min(1.0);
                (0.6 * face).max(rounded_box_sdf(p, half, 0.02) + inset)
            }
            Self::Cone(taper) => {
                let radius = half.x * (1.0 + (taper - 1.0) * (0.5 + 0.5 * p.z / half.z));
                (0.9 * (p.xy().norm() - radius)).max(p.z.abs() - half.z)
            }
            Self::Curtain => {
                let pleat = (p.x * 52.0 + 5.0 * sample_noise(p.x * 6.0, p.z * 0.9)).sin();
                let sheet = (p.y - 0.7 * half.y * pleat).abs() - 0.2 * half.y;
                (0.45 * sheet).max(rounded_box_sdf(p, half, 0.0))
            }
            Self::Tapered(radius, top) => {
                // Distance to each side face, measured along that face's normal.
                let side = |axis: usize| {
                    let slope = (1.0 - top[axis]) * half[axis] / (2.0 * half.z);
                    (p[axis].abs() - half[axis] + slope * (p.z + half.z))
                        / (1.0 + slope * slope).sqrt()
                };
                corner_sdf(Vector::new(side(0), side(1), p.z.abs() - half.z), radius)
            }
            Self::Wheel(hole) => {
                let radius = p.yz().norm();
                let rim = (radius - half.z).max(hole * half.z - radius);
                corner_sdf(Vector::new(p.x.abs() - half.x, rim, -1.0), 0.3 * half.x)
            }
            Self::Foliage => (p.component_div(&half).norm() - 1.0) * half.min(),
        }
    }

    /// Distance along `ray` to the surface, up to `limit`, by sphere tracing in the bounding box.
    pub fn intersect(self, ray: &Ray, half: Vector, limit: f32) -> Option<f32> {
        if let Self::Foliage = self {
            return intersect_foliage(ray, half).filter(|&t| t <= limit);
        }
        let (mut t, t_far) = ray.intersect_box(Vector::zeros(), half);
        let mut last = None;
        while t <= t_far.min(limit) {
            let sdf = match self {
                Self::Block(0.0) => 0.0,
                _ => self.evaluate_sdf(ray.at(t), half),
            };
            if sdf < HIT_EPSILON {
                return Some(t);
            }
            // The SDF is convex along the ray, so a secant step cannot overshoot the surface.
            let step = match (self, last) {
                (Self::Tapered(..), Some((prev, _))) if sdf >= prev => return None,
                (Self::Tapered(..), Some((prev, step))) => sdf.max(sdf * step / (prev - sdf)),
                _ => sdf,
            };
            last = Some((sdf, step));
            t += step;
        }
        None
    }

    pub fn compute_normal(self, p: Vector, half: Vector) -> Vector {
        match self {
            Self::Block(0.0) => {
                let axis = (p.abs() - half).imax();
                Vector::ith(axis, p[axis].signum())
            }
            Self::Foliage => p.component_div(&half).component_div(&half).normalize(),
            _ => self.estimate_normal(p, half),
        }
    }

    fn estimate_normal(self, p: Vector, half: Vector) -> Vector {
        let corners = [[1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0], [1.0; 3]];
        let sample = |corner: Vector| corner * self.evaluate_sdf(p + corner * 5e-4, half);
        let gradient: Vector = corners.into_iter().map(Vector::from).map(sample).sum();
        gradient.try_normalize(0.0).unwrap_or_else(Vector::z)
    }
}

/// Intersects foliage: noise patches on nested ellipsoid shells, denser on the inner shells.
fn intersect_foliage(ray: &Ray, half: Vector) -> Option<f32> {
    let (origin, step) = (ray.origin.component_div(&half), ray.direction.component_div(&half));
    let t_closest = -origin.dot(&step) / step.norm_squared();
    let offset_sq = (origin + step * t_closest).norm_squared();
    let shells = [(1.0, 0.27), (0.82, 0.45), (0.6, 0.75)].into_iter();
    shells.take_while(|(radius, _)| radius * radius > offset_sq).find_map(|(radius, density)| {
        let t = t_closest - ((radius * radius - offset_sq) / step.norm_squared()).sqrt();
        (t > 0.0 && sample_noise_3d(ray.at(t) * 6.0 + half * 90.0) < density).then_some(t)
    })
}

#[inline]
pub fn rounded_box_sdf(p: Vector, half: Vector, radius: f32) -> f32 {
    corner_sdf(p.abs() - half, radius)
}

/// Signed distance to a corner rounded by `radius`, given the distances to its three `faces`.
#[inline]
fn corner_sdf(faces: Vector, radius: f32) -> f32 {
    let q = faces.add_scalar(radius);
    q.map(|side| fast_max(side, 0.0)).norm() - fast_max(-max_component(q), 0.0) - radius
}

/// The AABB of `boxes`. All boxes are (centre, half-size).
pub fn merge_boxes(boxes: impl Iterator<Item = (Vector, Vector)>) -> (Vector, Vector) {
    let (mut low, mut high) = (Vector::repeat(f32::MAX), Vector::repeat(f32::MIN));
    for (centre, half) in boxes {
        (low, high) = (low.inf(&(centre - half)), high.sup(&(centre + half)));
    }
    ((low + high) / 2.0, (high - low) / 2.0)
}

/// Compiles to one instruction, whereas `f32::max` needs several to handle NaN.
fn fast_max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

fn fast_min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

fn max_component(v: Vector) -> f32 {
    fast_max(fast_max(v.x, v.y), v.z)
}
