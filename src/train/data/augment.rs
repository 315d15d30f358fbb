//! Data augmentation for clips: zoom, crop, roll, horizontal flip, colour jitter and depth noise.
//! The intrinsics are transformed with the images, so the HHA encoding stays metrically correct.

use anyhow::Result;
use nalgebra::{Matrix3, Rotation2, Vector3};
use opencv::{
    core,
    imgproc::{self, INTER_LINEAR, INTER_NEAREST},
};
use rand::Rng;

use super::depth_noise::add_sensor_noise;
use crate::{
    geometry::{GroundPlane, GroundTracker},
    types::{
        Clip, Frame, Image, MatPixel, PinholeIntrinsics, RgbImage, RightView, Size, UNKNOWN,
        as_mat, as_mat_mut, box_blur,
    },
};

pub struct AugmentationConfig {
    /// The aspect ratio of the output images. Their area equals that of the source.
    pub aspect_ratio: Size,
    /// The probability that the clip's depth images are removed.
    pub depth_dropout: f64,
    /// Whether to keep the right image. Disables roll and flip, which would break rectification.
    pub keep_stereo: bool,
    /// The probability of imitating another camera height: the scene is scaled about the camera,
    /// and half of the time the view is also cropped to its lower part, which is mostly floor.
    pub height_changes: Option<f64>,
}

/// Applies one random augmentation to all frames of `clip`. Also returns the last frame's ground
/// plane, which is estimated before cropping.
pub fn augment_clip(
    clip: Clip,
    config: &AugmentationConfig,
    rng: &mut impl Rng,
) -> Result<(Clip, Option<GroundPlane>)> {
    let &AugmentationConfig { aspect_ratio, depth_dropout, keep_stereo, height_changes } = config;
    let is_stereo = clip.last.right.is_some();
    let can_rotate = !(is_stereo && keep_stereo);
    let mut view = VirtualCamera::random(clip.last.camera, aspect_ratio, can_rotate, rng);
    let mut scale = 1.0;
    if !is_stereo && height_changes.is_some_and(|fraction| rng.random_bool(fraction)) {
        scale = rng.random_range(0.15f32.ln()..1.5f32.ln()).exp();
        if rng.random() {
            view.zoom_on_bottom(rng.random_range(1.3..2.5), rng.random());
        }
    }
    let jitter = ColorJitter::random(rng);
    let ground = GroundTracker::default().update(&clip.last);
    let ground = ground.map(|GroundPlane { gravity, camera_height }| GroundPlane {
        gravity: view.ray_transform * gravity,
        camera_height: camera_height * scale,
    });
    let keep_depth = !rng.random_bool(depth_dropout);
    let mut augment_frame = |frame: Frame| {
        let camera = &frame.camera;
        let augment_image =
            |image: &RgbImage| jitter.apply(view.warp_image(image, camera, INTER_LINEAR, 115)?);
        let right_view = |right: &RightView| {
            let cx = view.camera.cx + (right.cx - camera.cx) * view.camera.fx / camera.fx;
            anyhow::Ok(RightView { image: augment_image(&right.image)?, cx, ..*right })
        };
        // Stereo depth already has real matching errors, so no synthetic noise is added.
        let depth = frame.depth.filter(|_| keep_depth);
        let mut depth =
            depth.map(|depth| if is_stereo { depth } else { add_sensor_noise(depth, rng) });
        depth.iter_mut().flat_map(|depth| depth.iter_mut()).for_each(|z| *z *= scale);
        let depth = depth.map(|depth| view.warp_image(&depth, camera, INTER_NEAREST, 0));
        let labels = frame.labels.map(|ids| view.warp_image(&ids, camera, INTER_NEAREST, UNKNOWN));
        let ignored =
            frame.ignore_mask.map(|flags| view.warp_image(&flags, camera, INTER_NEAREST, 1));
        anyhow::Ok(Frame {
            ignore_mask: ignored.transpose()?,
            right: frame.right.as_ref().filter(|_| keep_stereo).map(right_view).transpose()?,
            depth: depth.transpose()?,
            labels: labels.transpose()?,
            ..Frame::new(frame.header, augment_image(&frame.colour)?, view.camera)
        })
    };
    let history = clip.history.into_iter().map(&mut augment_frame).collect::<Result<_>>()?;
    Ok((Clip { history, last: augment_frame(clip.last)? }, ground))
}

/// A camera with the same optical centre as the source camera, but other intrinsics and roll.
struct VirtualCamera {
    camera: PinholeIntrinsics,
    /// Maps source camera rays to this camera's rays: a roll and an optional horizontal flip.
    ray_transform: Matrix3<f32>,
}

impl VirtualCamera {
    fn random(
        source: PinholeIntrinsics,
        aspect_ratio: Size,
        can_rotate: bool,
        rng: &mut impl Rng,
    ) -> Self {
        let has_roll = can_rotate && rng.random_bool(0.3);
        let roll = if has_roll { rng.random_range(-0.15..0.15) } else { 0.0 };
        let flip_sign = if can_rotate && rng.random() { -1.0 } else { 1.0 };
        let ray_transform = Rotation2::new(roll).to_homogeneous()
            * Matrix3::from_diagonal(&Vector3::new(flip_sign, 1.0, 1.0));

        let size = aspect_ratio.with_area(source.size.area());
        let [width, height] = [size.width as f32, size.height as f32];
        let [source_width, source_height] = [source.size.width as f32, source.size.height as f32];
        let cover_scale = (width / source_width).max(height / source_height);
        let zoom = cover_scale * rng.random_range(-0.12f32..0.4).exp();
        let anisotropy = rng.random_range(-0.06f32..0.06).exp();
        let (scale_x, scale_y) = (zoom * anisotropy, zoom / anisotropy);
        let source_cx = if flip_sign < 0.0 { source_width - 1.0 - source.cx } else { source.cx };
        let camera = PinholeIntrinsics {
            size,
            fx: source.fx * scale_x,
            fy: source.fy * scale_y,
            cx: source_cx * scale_x - rng.random::<f32>() * (source_width * scale_x - width),
            cy: source.cy * scale_y - rng.random::<f32>() * (source_height * scale_y - height),
        };
        Self { camera, ray_transform }
    }

    /// Magnifies the view about a point on its bottom edge, at the fraction `x` of its width.
    fn zoom_on_bottom(&mut self, zoom: f32, x: f32) {
        let camera = &mut self.camera;
        let (u, v) = (x * camera.size.width as f32, camera.size.height as f32);
        (camera.fx, camera.fy) = (camera.fx * zoom, camera.fy * zoom);
        (camera.cx, camera.cy) = (u + (camera.cx - u) * zoom, v + (camera.cy - v) * zoom);
    }

    /// `image` has any resolution and `source`'s field of view. Pixels outside it get `fill`.
    fn warp_image<P: MatPixel>(
        &self,
        image: &Image<P>,
        source: &PinholeIntrinsics,
        interpolation: i32,
        fill: u8,
    ) -> Result<Image<P>> {
        let matrix =
            |c: &PinholeIntrinsics| Matrix3::new(c.fx, 0.0, c.cx, 0.0, c.fy, c.cy, 0.0, 0.0, 1.0);
        let to_rays =
            matrix(&source.resized(Size::from_image(image))).try_inverse().expect("calibrated");
        let affine_rows = (matrix(&self.camera) * self.ray_transform * to_rays).transpose();
        let Size { width, height } = self.camera.size;
        let mut warped = Image::new(width, height);
        imgproc::warp_affine(
            &as_mat(image)?,
            &mut as_mat_mut(&mut warped)?,
            &core::Mat::new_rows_cols_with_data(2, 3, &affine_rows.as_slice()[..6])?,
            core::Size::new(width as i32, height as i32),
            interpolation,
            core::BORDER_CONSTANT,
            core::Scalar::all(fill.into()),
        )?;
        Ok(warped)
    }
}

/// A random change of exposure, gamma, white balance, saturation and blur.
struct ColorJitter {
    tone_curves: [[u8; 256]; 3],
    saturation: f32,
    /// The box filter's kernel size, in pixels.
    blur_size: Option<i32>,
}

impl ColorJitter {
    fn random(rng: &mut impl Rng) -> Self {
        let mut random_factor = |log_range: f32| rng.random_range(-log_range..log_range).exp();
        let (exposure, gamma, saturation) =
            (random_factor(0.25), random_factor(0.25), random_factor(0.35));
        let tone_curves = [(); 3].map(|()| {
            let gain = 255.0 * exposure * random_factor(0.08);
            std::array::from_fn(|level| (gain * (level as f32 / 255.0).powf(gamma)).round() as u8)
        });
        let saturation = if rng.random_bool(0.03) { 0.0 } else { saturation };
        let blur_size = rng.random_bool(0.1).then(|| 2 * rng.random_range(1..4) + 1);
        Self { tone_curves, saturation, blur_size }
    }

    fn apply(&self, mut image: RgbImage) -> Result<RgbImage> {
        let saturation = (self.saturation * 256.0) as i32;
        for pixel in image.as_chunks_mut::<3>().0 {
            let [r, g, b] = pixel.map(i32::from);
            let grey = (r + 2 * g + b) / 4;
            for (level, curve) in pixel.iter_mut().zip(&self.tone_curves) {
                let saturated = grey + (i32::from(*level) - grey) * saturation / 256;
                *level = curve[saturated.clamp(0, 255) as usize];
            }
        }
        self.blur_size.map(|kernel_size| box_blur(&image, kernel_size)).unwrap_or(Ok(image))
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::synth::RoomVideo;

    #[test]
    fn augmented_floor_pixels_stay_at_camera_height() {
        let room = RoomVideo::new();
        let view = room.render_frame(0.0, Size::new(320, 240));
        let floor_id = room.classes().find_id("floor").unwrap();
        let mut checked_count = 0;
        for seed in 0..20 {
            let clip = Clip { history: Vec::new(), last: view.frame.clone() };
            let rng = &mut rand_chacha::ChaCha8Rng::seed_from_u64(seed);
            let aspect_ratio = Size::new(4, 3);
            let (keep_stereo, height_changes) = (false, Some(0.5));
            let config = AugmentationConfig {
                aspect_ratio,
                depth_dropout: 0.0,
                keep_stereo,
                height_changes,
            };
            let (Clip { last: frame, .. }, ground) = augment_clip(clip, &config, rng).unwrap();
            let GroundPlane { gravity, camera_height } = ground.unwrap();
            let (depth, labels) = (frame.depth.unwrap(), frame.labels.unwrap());
            let heights: Vec<f32> = (depth.enumerate_pixels())
                .filter(|&(u, v, z)| z[0] > 0.0 && labels[(u, v)][0] == floor_id)
                .map(|(u, v, z)| z[0] * frame.camera.unproject(u as f32, v as f32).dot(&gravity))
                .collect();
            if heights.len() > 1000 {
                let is_inlier = |height: &&f32| (*height / camera_height - 1.0).abs() < 0.08;
                assert!(
                    heights.iter().filter(is_inlier).count() * 100 > heights.len() * 95,
                    "seed {seed}"
                );
                checked_count += 1;
            }
        }
        assert!(checked_count >= 10, "the floor was visible for only {checked_count} seeds");
    }
}
