//! Gravity as the axis most parallel or orthogonal to normals (Gupta, Arbeláez and Malik, 2013).

use multiversion::multiversion;
use nalgebra::{Matrix3, Vector3};

/// Per-iteration angle threshold, in degrees, for classifying a normal as floor or wall.
const ANGLE_THRESHOLDS: [f32; 10] = [45.0, 45.0, 45.0, 45.0, 45.0, 15.0, 15.0, 15.0, 15.0, 15.0];

const LANES: usize = 8;

/// Refines `initial`. `prior_weight`, as a fraction of the normals, pulls each iteration towards
/// the previous one. It fixes directions that the scene leaves unconstrained, as with one wall.
pub fn estimate_gravity(
    normals: &[Vector3<f32>],
    initial: Vector3<f32>,
    prior_weight: f64,
) -> Vector3<f32> {
    let valid: Vec<_> = normals.iter().filter(|normal| normal.x.is_finite()).collect();
    if valid.is_empty() {
        return initial;
    }
    let pack = |group: &[&Vector3<f32>]| {
        [0, 1, 2].map(|axis| std::array::from_fn(|i| group.get(i).map_or(0.0, |n| n[axis])))
    };
    let packed: Vec<[[f32; LANES]; 3]> = valid.chunks(LANES).map(pack).collect();

    ANGLE_THRESHOLDS.iter().fold(initial, |gravity, threshold| {
        let previous = gravity.cast::<f64>();
        let cost = compute_scatter(&packed, gravity, threshold.to_radians()) / valid.len() as f64
            - prior_weight * previous * previous.transpose();
        let eigen = cost.symmetric_eigen();
        let best = eigen.eigenvectors.column(eigen.eigenvalues.imin());
        (best * best.dot(&previous).signum()).cast()
    })
}

/// The sum of N N' over wall normals, minus the sum over floor normals.
#[multiversion(targets("x86_64+avx2+fma"))]
fn compute_scatter(
    normals: &[[[f32; LANES]; 3]],
    gravity: Vector3<f32>,
    threshold: f32,
) -> Matrix3<f64> {
    let (wall, floor) = threshold.sin_cos();
    let mut sums = [[0f32; LANES]; 6];
    for [x, y, z] in normals {
        for i in 0..LANES {
            let cosine = (x[i] * gravity.x + y[i] * gravity.y + z[i] * gravity.z).abs();
            let sign =
                if cosine < wall { 1.0 } else { 0.0 } - if cosine > floor { 1.0 } else { 0.0 };
            sums[0][i] += sign * x[i] * x[i];
            sums[1][i] += sign * x[i] * y[i];
            sums[2][i] += sign * x[i] * z[i];
            sums[3][i] += sign * y[i] * y[i];
            sums[4][i] += sign * y[i] * z[i];
            sums[5][i] += sign * z[i] * z[i];
        }
    }
    let [xx, xy, xz, yy, yz, zz] = sums.map(|lanes| lanes.map(f64::from).iter().sum());
    Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz)
}
