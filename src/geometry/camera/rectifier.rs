//! Undistorts and rectifies images, and computes the inverse pixel map.

use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use image::Luma;
use opencv::{
    calib3d,
    core::{self, Point2f, Scalar, Vector, VectorToVec},
    imgproc,
};
use rayon::prelude::*;

use crate::{
    geometry::Rectification,
    types::{Image, MatPixel, RgbImage, Size, as_mat, as_mat_mut},
};

/// Enough for the left colour image, the right or depth image, the labels and `ignore_mask`.
const CACHE_CAPACITY: usize = 4;
/// Maximum error, in pixels, of a point that is undistorted and then distorted again.
const MAX_ROUND_TRIP_ERROR: f32 = 4.0;
/// Undistorting points is slow, so it is done at this column spacing and interpolated linearly.
const KNOT_SPACING: u32 = 4;

type CoordinateMap = Image<Luma<f32>>;

/// One camera's most recently created rectifiers.
#[derive(Default)]
pub struct RectifierCache(Mutex<Vec<Arc<Rectifier>>>);

impl RectifierCache {
    /// Returns None if `plan` is the identity.
    pub fn get_or_create(&self, plan: &Rectification) -> Result<Option<Arc<Rectifier>>> {
        if plan.is_identity() {
            return Ok(None);
        }
        let lock_cache = || self.0.lock().expect("the mutex is not poisoned");
        if let Some(cached) = lock_cache().iter().find(|cached| cached.plan == *plan) {
            return Ok(Some(cached.clone()));
        }
        let (rectifier, mut cache) = (Arc::new(Rectifier::new(plan.clone())?), lock_cache());
        cache.truncate(CACHE_CAPACITY - 1);
        cache.insert(0, rectifier.clone());
        Ok(Some(rectifier))
    }
}

/// The per-pixel lookup maps of a [`Rectification`].
pub struct Rectifier {
    plan: Rectification,
    /// For each target pixel, its x and y coordinates in the source image.
    maps: [CoordinateMap; 2],
    inverse_map: OnceLock<Arc<[u32]>>,
}

impl Rectifier {
    fn new(plan: Rectification) -> Result<Self> {
        let (Size { width, height }, [k, d, r, p]) = (plan.target.size, plan.to_matrices()?);
        let size = core::Size::new(width as i32, height as i32);
        let [mut x, mut y] = [(); 2].map(|()| CoordinateMap::new(width, height));
        let (columns, rows) = (&mut as_mat_mut(&mut x)?, &mut as_mat_mut(&mut y)?);
        let init_maps = if plan.is_fisheye() {
            calib3d::fisheye_init_undistort_rectify_map
        } else {
            calib3d::init_undistort_rectify_map
        };
        init_maps(&k, &d, &r, &p, size, core::CV_32FC1, columns, rows)?;
        Ok(Self { plan, maps: [x, y], inverse_map: OnceLock::new() })
    }

    /// Bilinear interpolation. Pixels outside the source image replicate its border.
    pub fn remap_colour(&self, image: &RgbImage) -> Result<RgbImage> {
        self.remap(image, imgproc::INTER_LINEAR, core::BORDER_REPLICATE, 0)
    }

    /// For depth and class ids. Pixels outside the source image are set to `fill_value`.
    pub fn remap_nearest<P: MatPixel>(&self, image: &Image<P>, fill_value: u8) -> Result<Image<P>> {
        self.remap(image, imgproc::INTER_NEAREST, core::BORDER_CONSTANT, fill_value)
    }

    fn remap<P: MatPixel>(
        &self,
        image: &Image<P>,
        interpolation: i32,
        border: i32,
        fill_value: u8,
    ) -> Result<Image<P>> {
        let Size { width, height } = self.plan.target.size;
        let mut result = Image::new(width, height);
        let (x, y) = (as_mat(&self.maps[0])?, as_mat(&self.maps[1])?);
        let (source, fill) = (as_mat(image)?, Scalar::all(fill_value.into()));
        let mut output = as_mat_mut(&mut result)?;
        imgproc::remap(&source, &mut output, &x, &y, interpolation, border, fill)?;
        drop(output);
        Ok(result)
    }

    /// For each source pixel, its index in the target image, or `u32::MAX` if it is outside.
    pub fn get_inverse_map(&self) -> Result<Arc<[u32]>> {
        if let Some(cached) = self.inverse_map.get() {
            return Ok(cached.clone());
        }
        let (size, target) = (self.plan.source.intrinsics.size, self.plan.target.size);
        // Far from the centre the distortion polynomial is not monotonic, so check the round trip.
        let find_index = |pixel: Point2f, point: Point2f| {
            let to_pixel = |x: f32, side: u32| {
                (-1.0..=side as f32).contains(&x).then(|| ((x + 0.5) as u32).min(side - 1))
            };
            let (u, v) = (to_pixel(point.x, target.width)?, to_pixel(point.y, target.height)?);
            let [x, y] = self.maps.each_ref().map(|map| map[(u, v)][0]);
            ((x - pixel.x).powi(2) + (y - pixel.y).powi(2) < MAX_ROUND_TRIP_ERROR.powi(2))
                .then_some(v * target.width + u)
        };
        let map_row = |v: u32| {
            let pixel = |u: u32| Point2f::new(u as f32, v as f32);
            let knots = (0..size.width + KNOT_SPACING).step_by(KNOT_SPACING as usize).map(pixel);
            let knots = self.plan.undistort_points(knots.collect::<Vector<_>>())?.to_vec();
            let interpolate = |u: u32| {
                let index = (u / KNOT_SPACING) as usize;
                let [left, right] = [index, index + 1].map(|i| knots[i.min(knots.len() - 1)]);
                left + (right - left) * ((u % KNOT_SPACING) as f32 / KNOT_SPACING as f32)
            };
            let map_pixel = |u| find_index(pixel(u), interpolate(u)).unwrap_or(u32::MAX);
            Ok((0..size.width).map(map_pixel).collect())
        };
        let rows: Vec<Vec<u32>> =
            (0..size.height).into_par_iter().map(map_row).collect::<Result<_>>()?;
        Ok(self.inverse_map.get_or_init(|| rows.concat().into()).clone())
    }
}
