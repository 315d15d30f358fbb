//! ROS camera calibration, and the camera model that it gives for a specific image size.

use anyhow::{Result, bail, ensure};
use nalgebra::{Matrix3, Vector2};

use super::{PinholeIntrinsics, Size};

/// `sensor_msgs/CameraInfo`. K and D describe the raw image, P the rectified one, and R rotates
/// rays from the raw frame to the rectified frame. Matrices are row-major.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CameraInfo {
    pub size: Size,
    pub distortion_model: String,
    pub d: Vec<f64>,
    pub k: [f64; 9],
    pub r: [f64; 9],
    pub p: [f64; 12],
    pub binning: Size,
    /// The region of interest's (x, y) offset and size, before binning.
    pub roi: ([u32; 2], Size),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Distortion {
    None,
    /// OpenCV's k1, k2, p1, p2, k3, k4, k5 and k6, of which `plumb_bob` has the first five.
    Polynomial([f64; 8]),
    Equidistant([f64; 4]),
}

/// The projection model of one image: intrinsics, distortion and rectification.
#[derive(Clone, Debug, PartialEq)]
pub struct CameraModel {
    pub intrinsics: PinholeIntrinsics,
    pub distortion: Distortion,
    /// The rectified intrinsics, and the rotation from the raw frame to the rectified frame.
    pub rectified: (PinholeIntrinsics, Matrix3<f64>),
    /// Offset along +x from the stereo rig's origin, in metres.
    pub stereo_offset: f32,
}

impl CameraModel {
    pub fn pinhole(intrinsics: PinholeIntrinsics, stereo_offset: f32) -> Self {
        let rectified = (intrinsics, Matrix3::identity());
        Self { intrinsics, distortion: Distortion::None, rectified, stereo_offset }
    }

    pub fn is_rectified(&self) -> bool {
        self.distortion == Distortion::None
            && self.rectified == (self.intrinsics, Matrix3::identity())
    }

    /// The same field of view at resolution `size`.
    pub fn resized(&self, size: Size) -> Self {
        let rectified = (self.rectified.0.resized(size), self.rectified.1);
        Self { intrinsics: self.intrinsics.resized(size), rectified, ..self.clone() }
    }
}

impl CameraInfo {
    /// The model for an image of `image_size`. Some drivers set only one of K and P. If
    /// `is_rectified` is `None`, the image is raw unless its size shows otherwise.
    pub fn to_camera_model(
        &self,
        image_size: Size,
        is_rectified: impl Into<Option<bool>>,
    ) -> Result<CameraModel> {
        let cropped_size = self.find_cropped_size(image_size);
        let is_rectified = is_rectified.into().unwrap_or(cropped_size.is_some());
        if let Some(size) = cropped_size.filter(|&size| is_rectified && size != self.size) {
            return Self { size, ..self.clone() }.to_camera_model(image_size, Some(true));
        }
        let Self { k, p, .. } = self;
        let (raw, rectified) = ([k[0], k[4], k[2], k[5]], [p[0], p[5], p[2], p[6]]);
        let has_p = p[0] != 0.0;
        let stereo_offset = if has_p { (-p[3] / p[0]) as f32 } else { 0.0 };
        let rectified = self.build_intrinsics(if has_p { rectified } else { raw }, image_size)?;
        if is_rectified || k[0] == 0.0 {
            return Ok(CameraModel::pinhole(rectified, stereo_offset));
        }
        let rotation = Some(Matrix3::from_row_slice(&self.r)).filter(|_| self.r != [0.0; 9]);
        let rotation = rotation.unwrap_or(Matrix3::identity());
        ensure!(rotation.is_special_orthogonal(1e-2), "R is not a rotation matrix");
        let intrinsics = self.build_intrinsics(raw, image_size)?;
        let distortion = self.parse_distortion()?;
        Ok(CameraModel { intrinsics, distortion, rectified: (rectified, rotation), stereo_offset })
    }

    /// Detects a rectified image that is a crop of the raw one, as KITTI's are: P's principal point
    /// is near its centre, whereas K's is that of a wider and taller image. Returns P's image size.
    fn find_cropped_size(&self, image_size: Size) -> Option<Size> {
        let size = if self.size.has_same_aspect(image_size) { self.size } else { image_size };
        let get_offset = |cx: f64, cy: f64| {
            Vector2::new(cx / f64::from(size.width) - 0.5, cy / f64::from(size.height) - 0.5)
        };
        let (raw, rectified) = (get_offset(self.k[2], self.k[5]), get_offset(self.p[2], self.p[6]));
        let is_raw_larger = raw.min() > 0.04 && raw.norm() > 0.1;
        let is_whole_image = self.roi.1.area() == 0;
        (is_raw_larger && rectified.norm() < 0.05 && is_whole_image).then_some(size)
    }

    fn build_intrinsics(&self, values: [f64; 4], image_size: Size) -> Result<PinholeIntrinsics> {
        let ([fx, fy, cx, cy], ([left, top], roi)) = (values.map(|x| x as f32), self.roi);
        let size = [roi, self.size].into_iter().find(|size| size.area() > 0).unwrap_or(image_size);
        let camera = PinholeIntrinsics { size, fx, fy, cx: cx - left as f32, cy: cy - top as f32 };
        ensure!(
            camera.is_calibrated(),
            "the camera is not calibrated: neither P nor K contains a focal length"
        );
        let Size { width: bin_x, height: bin_y } = self.binning;
        let binned_size = Size::new(size.width / bin_x.max(1), size.height / bin_y.max(1));
        ensure!(
            binned_size.has_same_aspect(image_size),
            "the calibration is for {binned_size} images, but the image is {image_size}"
        );

        let camera = camera.resized(image_size);
        let (width, height) = (image_size.width as f32, image_size.height as f32);
        let is_focal_valid =
            [camera.fx / width, camera.fy / height].iter().all(|f| (0.05..1e3).contains(f));
        let is_centred = [camera.cx / width, camera.cy / height].iter().all(|c| c.abs() < 50.0);
        ensure!(
            is_focal_valid && is_centred,
            "fx {fx}, fy {fy}, cx {cx} and cy {cy} are implausible pixel values for a {size} image"
        );
        Ok(camera)
    }

    fn parse_distortion(&self) -> Result<Distortion> {
        fn zero_pad<const N: usize>(d: &[f64]) -> Result<[f64; N]> {
            ensure!(d.iter().all(|x| x.is_finite()), "D contains a non-finite value");
            let has_extra = d.iter().skip(N).any(|&x| x != 0.0);
            ensure!(!has_extra, "D has {} values, but distortion_model has {N}", d.len());
            Ok(std::array::from_fn(|i| d.get(i).copied().unwrap_or(0.0)))
        }
        let Self { distortion_model, d, .. } = self;
        let name = distortion_model.to_lowercase().replace(['_', '-', ' '], "");
        Ok(match name.as_str() {
            _ if d.iter().all(|&x| x == 0.0) => Distortion::None,
            "plumbbob" | "rationalpolynomial" | "radtan" | "radialtangential" => {
                Distortion::Polynomial(zero_pad(d)?)
            }
            "equidistant" | "equi" | "fisheye" | "kannalabrandt" | "kannalabrandt4" => {
                Distortion::Equidistant(match d[..] {
                    // Orbbec keeps the polynomial layout: k1, k2, p1, p2, k3, k4, k5, k6.
                    [k1, k2, 0.0, 0.0, ref rest @ ..] => zero_pad(&[&[k1, k2], rest].concat())?,
                    _ => zero_pad(d)?,
                })
            }
            // The RealSense SDK's names, which its ROS driver publishes as plumb_bob.
            name if name.ends_with("brownconrady") => Distortion::Polynomial(zero_pad(d)?),
            _ => bail!(
                "the distortion model is '{distortion_model}', but expected plumb_bob, rational_polynomial or equidistant"
            ),
        })
    }
}

impl From<&CameraModel> for CameraInfo {
    fn from(model: &CameraModel) -> Self {
        let to_f64 = |PinholeIntrinsics { fx, fy, cx, cy, .. }| [fx, fy, cx, cy].map(f64::from);
        let (distortion_model, d) = match &model.distortion {
            Distortion::None => ("plumb_bob", vec![0.0; 5]),
            Distortion::Polynomial([d @ .., 0.0, 0.0, 0.0]) => ("plumb_bob", d.to_vec()),
            Distortion::Polynomial(d) => ("rational_polynomial", d.to_vec()),
            Distortion::Equidistant(d) => ("equidistant", d.to_vec()),
        };
        let [fx, fy, cx, cy] = to_f64(model.intrinsics);
        let k = [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0];
        let [fx, fy, cx, cy] = to_f64(model.rectified.0);
        let tx = 0.0 - fx * f64::from(model.stereo_offset);
        Self {
            size: model.intrinsics.size,
            distortion_model: distortion_model.into(),
            d,
            k,
            r: std::array::from_fn(|i| model.rectified.1[(i / 3, i % 3)]),
            p: [fx, 0.0, cx, tx, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
            ..Self::default()
        }
    }
}
