//! Chooses the pinhole camera that an unrectified image is remapped to.

use anyhow::{Result, ensure};
use nalgebra::Matrix3;
use opencv::{
    calib3d,
    core::{self, Mat, Point2f, TermCriteria, Vector},
};

use crate::types::{CameraModel, Distortion, PinholeIntrinsics, Size};

/// Tangent of the maximum horizontal and vertical half field of view (60 degrees). A wider pinhole
/// image would consist mostly of stretched periphery.
const MAX_HALF_FOV_TAN: f32 = 1.73;

/// A mapping to a pinhole camera with the same centre. `rotation` maps source to target rays.
#[derive(Clone, Debug, PartialEq)]
pub struct Rectification {
    pub source: CameraModel,
    pub target: PinholeIntrinsics,
    pub rotation: Matrix3<f64>,
}

impl Rectification {
    /// Targets a pinhole camera that covers the whole source image, with the same pixel count.
    pub fn from_full_view(lens: &CameraModel) -> Result<Self> {
        let mut plan =
            Self { source: lens.clone(), target: lens.intrinsics, rotation: Matrix3::identity() };
        if lens.distortion == Distortion::None {
            return Ok(plan);
        }
        let PinholeIntrinsics { size, fx, fy, .. } = lens.intrinsics;
        let to_pixel = |i: u32, side: u32| (i * side) as f32 / 16.0 - 0.5;
        let grid = (0..17 * 17)
            .map(|i| Point2f::new(to_pixel(i % 17, size.width), to_pixel(i / 17, size.height)));
        plan.target = PinholeIntrinsics { size, fx: 1.0, fy: 1.0, cx: 0.0, cy: 0.0 };
        let rays = plan.undistort_points(grid.collect())?;
        let span = |axis: fn(Point2f) -> f32| {
            let tangents = rays.iter().map(axis).filter(|x| x.abs() < 1e3);
            let limit = MAX_HALF_FOV_TAN;
            let clamped = tangents.map(|x| x.clamp(-limit, limit));
            let [min, max] = clamped.fold([limit, -limit], |[a, b], x| [a.min(x), b.max(x)]);
            [min, max - min]
        };
        let ([left, width], [top, height]) = (span(|ray| ray.x), span(|ray| ray.y));
        let native_size = Size::new((width * fx) as u32, (height * fy) as u32);
        ensure!(
            native_size.width > size.width / 4 && native_size.height > size.height / 4,
            "the distortion coefficients D are implausible for a real lens"
        );
        let size = native_size.with_area(size.area());
        let (fx, fy) = (size.width as f32 / width, size.height as f32 / height);
        plan.target = PinholeIntrinsics { size, fx, fy, cx: -left * fx - 0.5, cy: -top * fy - 0.5 };
        Ok(plan)
    }

    /// Targets the calibration's rectified camera (R and P), in which stereo rows are aligned.
    pub fn from_calibration(lens: &CameraModel) -> Self {
        Self { source: lens.clone(), target: lens.rectified.0, rotation: lens.rectified.1 }
    }

    /// The same mapping for a source image of resolution `size`.
    pub fn resized(&self, size: Size) -> Self {
        let is_same_size = self.target.size == self.source.intrinsics.size;
        let target_size = if is_same_size { size } else { self.target.size.with_area(size.area()) };
        let target = self.target.resized(target_size);
        Self { source: self.source.resized(size), target, ..*self }
    }

    pub fn is_identity(&self) -> bool {
        self.source.distortion == Distortion::None
            && self.source.intrinsics == self.target
            && self.rotation == Matrix3::identity()
    }

    /// K, D, R and P for OpenCV.
    pub(super) fn to_matrices(&self) -> Result<[Mat; 4]> {
        let intrinsics = |PinholeIntrinsics { fx, fy, cx, cy, .. }| {
            [[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]].map(|row| row.map(f64::from))
        };
        let d: &[f64] = match &self.source.distortion {
            Distortion::None => &[0.0; 4],
            Distortion::Polynomial(d) => d,
            Distortion::Equidistant(d) => d,
        };
        let rotation: [[f64; 3]; 3] = self.rotation.transpose().into();
        let [k, r, p] = [intrinsics(self.source.intrinsics), rotation, intrinsics(self.target)]
            .map(|rows| Mat::from_slice_2d(&rows));
        Ok([k?, Mat::from_slice_2d(&[d])?, r?, p?])
    }

    pub(super) fn is_fisheye(&self) -> bool {
        matches!(self.source.distortion, Distortion::Equidistant(_))
    }

    /// Maps source `pixels` to target image coordinates.
    pub(super) fn undistort_points(&self, pixels: Vector<Point2f>) -> Result<Vector<Point2f>> {
        let ([k, d, r, p], mut undistorted) = (self.to_matrices()?, Vector::new());
        if self.is_fisheye() {
            // The overload that takes R and P has different signatures in OpenCV 4.5 and 4.6.
            let mut rays = Vector::<Point2f>::new();
            calib3d::fisheye_undistort_points_def(&pixels, &mut rays, &k, &d)?;
            core::perspective_transform(&rays, &mut undistorted, &(p * r).into_result()?)?;
        } else {
            let criteria = TermCriteria::new(3, 50, 0.02)?;
            calib3d::undistort_points_iter(&pixels, &mut undistorted, &k, &d, &r, &p, criteria)?;
        }
        Ok(undistorted)
    }
}
