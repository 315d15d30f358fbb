//! Maps a rectified, upright frame back to the source image that the camera published.

use std::sync::Arc;

use super::{
    CameraModel, Diagnostic, Frame, IgnoreMask, Image, Mask, MatPixel, RgbImage, Rotation90, Size,
    Stamp,
};

#[derive(Clone, Debug)]
pub struct SourceImage {
    pub camera_model: CameraModel,
    /// The colour image and labels as received. None if the frame holds them unchanged.
    pub images: Option<(RgbImage, Option<Mask>)>,
    pub rotation: Rotation90,
    /// Whether the parameter `rotation` is set, so that it is not checked.
    pub is_rotation_configured: bool,
    /// For each pixel of an unrectified image, its index in the rectified image before rotation.
    /// An out-of-range index marks a pixel outside the rectified field of view.
    pub inverse_map: Option<Arc<[u32]>>,
    /// Human-readable description of the preprocessing applied after decoding.
    pub preprocessing: Option<String>,
    /// Faults that the decoder found, but that do not prevent a mask.
    pub diagnostics: Vec<Diagnostic>,
    /// False if `camera_model` is a placeholder, because the calibration is empty or wrong.
    pub is_calibrated: bool,
    /// The stamp of the depth or right image, even if that image is not used.
    pub secondary_stamp: Option<Stamp>,
    /// The parameter `check_depth_range`.
    pub check_depth_range: bool,
    pub ignore_mask: Option<IgnoreMask>,
}

impl SourceImage {
    /// Describes an image that has not been changed.
    pub fn new(camera_model: CameraModel) -> Self {
        Self {
            camera_model,
            images: None,
            rotation: Rotation90::IDENTITY,
            is_rotation_configured: false,
            inverse_map: None,
            preprocessing: None,
            diagnostics: Vec::new(),
            is_calibrated: true,
            secondary_stamp: None,
            check_depth_range: true,
            ignore_mask: None,
        }
    }
}

impl Frame {
    /// The colour image as the camera published it. Every output is pixel-aligned with it.
    pub fn source_image(&self) -> &RgbImage {
        self.unprocessed_images().map_or(&self.colour, |(colour, _)| colour)
    }

    /// The labels aligned with [`Frame::source_image`].
    pub fn source_labels(&self) -> Option<&Mask> {
        self.unprocessed_images().map_or(&self.labels, |(_, labels)| labels).as_ref()
    }

    pub fn source_camera_model(&self) -> CameraModel {
        let model = self.source.as_ref().map(|source| source.camera_model.clone());
        model.unwrap_or(CameraModel::pinhole(self.camera, 0.0))
    }

    pub fn rotation(&self) -> Rotation90 {
        self.source.as_ref().map_or(Rotation90::IDENTITY, |source| source.rotation)
    }

    pub fn is_calibrated(&self) -> bool {
        self.source.as_ref().is_none_or(|source| source.is_calibrated)
    }

    /// Like [`Frame::map_to_source`], and also fills the pixels that show the robot itself.
    pub fn map_to_output<P: MatPixel>(&self, image: Image<P>, fill_value: P) -> Image<P> {
        let mut mapped = self.map_to_source(image, fill_value);
        if let Some(SourceImage { ignore_mask: Some(mask), .. }) = &self.source {
            mask.fill_ignored(&mut mapped, fill_value);
        }
        mapped
    }

    fn unprocessed_images(&self) -> Option<&(RgbImage, Option<Mask>)> {
        self.source.as_ref()?.images.as_ref()
    }

    /// Whether [`Frame::map_to_source`] changes an image.
    pub fn is_transformed(&self) -> bool {
        self.unprocessed_images().is_some()
    }

    /// Resamples a frame-sized `image` to align with [`Frame::source_image`] (nearest neighbour).
    pub fn map_to_source<P: MatPixel>(&self, image: Image<P>, fill_value: P) -> Image<P> {
        let image = self.rotation().inverse().rotate_image(image);
        let Some(SourceImage { inverse_map: Some(indices), camera_model: lens, .. }) = &self.source
        else {
            return image;
        };
        let Size { width, height } = lens.intrinsics.size;
        let channels = usize::from(P::CHANNEL_COUNT);
        let mut mapped = Image::from_pixel(width, height, fill_value);
        for (pixel, &index) in mapped.pixels_mut().zip(indices.iter()) {
            if let Some(values) = image.as_raw().chunks_exact(channels).nth(index as usize) {
                *pixel = *P::from_slice(values);
            }
        }
        mapped
    }

    /// Applies a further `rotation`, and updates [`SourceImage`] so that it can be inverted.
    pub fn rotated(self, rotation: Rotation90) -> Self {
        if rotation == Rotation90::IDENTITY {
            return self;
        }
        let camera_model = self.source_camera_model();
        let source = SourceImage {
            images: Some((self.source_image().clone(), self.source_labels().cloned())),
            rotation: self.rotation().compose(rotation),
            ..self.source.unwrap_or_else(|| SourceImage::new(camera_model))
        };
        let (camera, mut prior) = (rotation.rotate_intrinsics(self.camera), self.ground_prior);
        prior.gravity = prior.gravity.map(|gravity| rotation.rotate_vector(gravity));
        let (colour, depth) = rayon::join(
            || rotation.rotate_image(self.colour),
            || self.depth.map(|depth| rotation.rotate_image(depth)),
        );
        Self {
            header: self.header,
            colour,
            camera,
            depth,
            right: self.right.map(|right| super::RightView {
                image: rotation.rotate_image(right.image),
                cx: camera.cx,
                ..right
            }),
            labels: self.labels.map(|labels| rotation.rotate_image(labels)),
            ignore_mask: self.ignore_mask.map(|mask| rotation.rotate_image(mask)),
            ground_prior: prior,
            source: Some(source),
        }
    }
}
