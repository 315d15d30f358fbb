//! Decodes one camera's messages into a rectified frame with registered depth.

use anyhow::Context;

use super::{
    CameraRig, DecodedFrame, FrameMessages, SensorConfig, StampedMessage,
    calibration_file::CalibrationFile,
    colour_decoder::ColourDecoder,
    intrinsics_check,
    registration::{self, get_depth_transform},
    stereo_calibration::StereoCalibrator,
    stereo_pair,
};
use crate::{
    geometry::{Rectification, RectifierCache, register_depth},
    messages::{self, DecodeError, DepthScales, PixelBuffer, topic},
    types::{
        CameraModel, Depth, Diagnostic,
        DiagnosticCheck::{Calibration, Encoding},
        Frame, IgnoreMask, Mask, RgbImage, RightView, Rotation90, Size, SourceImage, UNKNOWN,
    },
    util::files,
};

type Result<T> = std::result::Result<T, Diagnostic>;

pub struct FrameDecoder {
    rig: CameraRig,
    pub sensor: SensorConfig,
    /// From the calibration files of the colour camera and the secondary camera.
    file_calibrations: [Option<CalibrationFile>; 2],
    pub colour_decoder: ColourDecoder,
    stereo_calibrator: StereoCalibrator,
    ignore_mask: Option<IgnoreMask>,
    rectifiers: RectifierCache,
}

impl FrameDecoder {
    pub fn new(rig: CameraRig, sensor: &SensorConfig) -> anyhow::Result<Self> {
        let file_calibrations = CalibrationFile::read_pair(rig, sensor)?;
        let (colour_decoder, stereo_calibrator) = Default::default();
        let read_mask = || IgnoreMask::read(&files::expand_home(&sensor.ignore_mask));
        let ignore_mask = (!sensor.ignore_mask.is_empty()).then(read_mask).transpose();
        let ignore_mask = ignore_mask.context("invalid ignore_mask")?;
        Ok(Self {
            rig,
            sensor: sensor.clone(),
            file_calibrations,
            colour_decoder,
            stereo_calibrator,
            ignore_mask,
            rectifiers: Default::default(),
        })
    }

    pub fn decode_frame<T>(&self, messages: &FrameMessages<T>) -> Result<DecodedFrame>
    where
        T: AsRef<[u8]> + Sync,
    {
        let FrameMessages { colour, camera_info, secondary, labels, extrinsics, .. } = messages;
        let depth = secondary.as_ref().filter(|_| self.rig == CameraRig::Rgbd);
        let right = secondary.as_ref().filter(|_| self.rig == CameraRig::Stereo);
        let scales = DepthScales {
            integer: self.sensor.depth_scale as f32,
            float: self.sensor.float_depth_scale as f32,
        };
        let decode_colour = |message| self.colour_decoder.decode_colour(message);
        let decode_depth = |message| decode_image(message, |pixels| pixels.to_depth(scales));
        let decode_secondary = || (depth.map(decode_depth), right.map(decode_colour));
        let (image, (depth_image, right_image)) =
            rayon::join(|| decode_colour(colour), decode_secondary);
        let (image, colour_warning) = image?;
        let size = Size::from_image(&image);
        let (mut camera, calibration_fault) =
            self.get_camera_model(0, camera_info.as_ref(), colour, size)?;
        let is_calibrated = calibration_fault.is_none();
        let (depth, right) = (depth.filter(|_| is_calibrated), right.filter(|_| is_calibrated));
        let calibrate = |(message, decoded): (_, Result<(RgbImage, _)>)| {
            self.build_right_view(messages, message, decoded?.0, &image, &mut camera)
        };
        let right_view = right.zip(right_image).map(calibrate).transpose()?;
        let rectification = get_rectification(&camera, right.is_some())
            .map_err(|error| colour.make_error(Calibration, error))?;

        let mut operations = Vec::new();
        let mut frame =
            self.rectify_colour(colour, image, &rectification).map_err(to_rectify_error)?;
        frame.ground_prior = extrinsics.ground_prior;
        if frame.is_transformed() {
            operations.push("rectified (set rectified: true if it is already rectified)".into());
        }
        if let Some((message, image)) = depth.zip(depth_image) {
            let aligned =
                self.align_depth(messages, message, image?, &rectification, &mut operations);
            frame.depth = Some(aligned?);
        }
        frame.right = right_view;
        self.attach_ignore_mask(&mut frame, &rectification)?;
        if let Some(message) = labels {
            let mask = decode_image(message, |pixels| pixels.to_mask())?;
            registration::check_aspect_ratio(message, Size::from_image(&mask), size)?;
            self.attach_labels(&mut frame, mask).map_err(to_rectify_error)?;
        }

        let from_gravity = frame.ground_prior.gravity.map(Rotation90::from_gravity);
        let rotation = self.sensor.rotation.0.or(from_gravity).unwrap_or_default();
        if rotation != Rotation90::IDENTITY {
            operations.push(format!("rotated {rotation} degrees clockwise"));
        }
        if let Some(source) = &mut frame.source {
            source.diagnostics.extend(colour_warning);
            source.is_calibrated = is_calibrated;
            source.diagnostics.extend(calibration_fault.map(|fault| Diagnostic {
                text: format!("{fault}: segmenting from colour alone, and publishing no points"),
                ..fault
            }));
            source.diagnostics.extend(messages.diagnose_stamps());
            source.secondary_stamp = secondary.as_ref().map(|image| image.header.stamp);
            source.check_depth_range = self.sensor.check_depth_range;
            source.is_rotation_configured = self.sensor.rotation.0.is_some();
            source.preprocessing = (!operations.is_empty())
                .then(|| format!("{} is {}", colour.topic.name, operations.join(", and ")));
        }
        Ok(DecodedFrame { frame, rotation })
    }

    /// Rectifies `labels`, which are aligned with the source image, and sets them on the frame of
    /// a [`DecodedFrame`].
    pub fn attach_labels(&self, frame: &mut Frame, mut labels: Mask) -> anyhow::Result<()> {
        self.clear_ignored_labels(&mut labels);
        let rectification = get_rectification(&frame.source_camera_model(), frame.right.is_some())?;
        if let Some(SourceImage { images: Some((_, source_labels)), .. }) = &mut frame.source {
            *source_labels = Some(labels.clone());
        }
        let rectification = rectification.resized(Size::from_image(&labels));
        frame.labels = Some(match self.rectifiers.get_or_create(&rectification)? {
            Some(rectifier) => rectifier.remap_nearest(&labels, UNKNOWN)?,
            None => labels,
        });
        Ok(())
    }

    /// Sets the pixels of `ignore_mask` to unlabelled. `labels` are aligned with the source image.
    pub fn clear_ignored_labels(&self, labels: &mut Mask) {
        self.ignore_mask.iter().for_each(|mask| mask.fill_ignored(labels, [UNKNOWN].into()));
    }

    fn attach_ignore_mask(&self, frame: &mut Frame, rectification: &Rectification) -> Result<()> {
        let Some((mask, source)) = self.ignore_mask.as_ref().zip(frame.source.as_mut()) else {
            return Ok(());
        };
        let (flags, size) = (mask.as_image(), rectification.source.intrinsics.size);
        let mask_size = Size::from_image(flags);
        if !mask_size.has_same_aspect(size) {
            let text = format!("ignore_mask is {mask_size}, but the image is {size}");
            return Err(Calibration.error(text));
        }
        source.ignore_mask = Some(mask.clone());
        let rectifier = self.rectifiers.get_or_create(&rectification.resized(mask_size));
        frame.ignore_mask = Some(match rectifier.map_err(to_rectify_error)? {
            Some(rectifier) => rectifier.remap_nearest(flags, 0).map_err(to_rectify_error)?,
            None => flags.clone(),
        });
        Ok(())
    }

    /// `None` if neither the parameter nor the topic's name states it.
    fn is_rectified<T>(&self, image: &StampedMessage<T>) -> Option<bool> {
        let is_named_so = || topic::has_word_prefix(&image.topic.name, &["rect", "undist"]);
        self.sensor.rectified.0.or_else(|| is_named_so().then_some(true))
    }

    /// `camera_index` is 0 for the colour camera and 1 for the secondary camera. If the camera
    /// info is empty or for another resolution, returns a placeholder and the fault.
    fn get_camera_model<T: AsRef<[u8]>>(
        &self,
        camera_index: usize,
        info: Option<&StampedMessage<T>>,
        image: &StampedMessage<T>,
        size: Size,
    ) -> Result<(CameraModel, Option<Diagnostic>)> {
        let is_rectified = self.is_rectified(image);
        if let Some(file) = &self.file_calibrations[camera_index] {
            let model = (file.select_camera(&image.topic.name))
                .and_then(|info| info.to_camera_model(size, is_rectified))
                .context("invalid calibration file");
            return Ok((model.map_err(|error| image.make_error(Calibration, error))?, None));
        }
        let missing = "no camera_info was received, and no calibration file is set";
        let info = info.ok_or_else(|| image.make_error(Calibration, missing))?;
        let values = messages::decode_camera_info(info.data.as_ref());
        let values = values.map_err(|error| info.make_error(Calibration, error))?;
        let placeholder = intrinsics_check::make_placeholder(size);
        if intrinsics_check::is_empty(&values) {
            let text = format!("{}: the camera is not calibrated (K and P are 0)", info.topic.name);
            return Ok((placeholder, Some(Calibration.warning(text))));
        }
        let model = values.to_camera_model(size, is_rectified);
        let model = model.map_err(|error| info.make_error(Calibration, error))?;
        Ok(match intrinsics_check::check_principal_point(&values, &model) {
            Some(fault) => (placeholder, Some(info.make_error(Calibration, fault))),
            None => (model, None),
        })
    }

    /// The depth or right camera's model, for which a placeholder is of no use.
    fn get_secondary_model<T: AsRef<[u8]>>(
        &self,
        info: Option<&StampedMessage<T>>,
        image: &StampedMessage<T>,
        size: Size,
    ) -> Result<CameraModel> {
        match self.get_camera_model(1, info, image, size)? {
            (model, None) => Ok(model),
            (_, Some(fault)) => Err(Calibration.error(fault)),
        }
    }

    fn rectify_colour<T>(
        &self,
        colour: &StampedMessage<T>,
        colour_image: RgbImage,
        rectification: &Rectification,
    ) -> anyhow::Result<Frame> {
        let mut source = SourceImage::new(rectification.source.clone());
        let image = match self.rectifiers.get_or_create(rectification)? {
            None => colour_image,
            Some(rectifier) => {
                let image = rectifier.remap_colour(&colour_image)?;
                (source.images, source.inverse_map) =
                    (Some((colour_image, None)), Some(rectifier.get_inverse_map()?));
                image
            }
        };
        Ok(Frame {
            source: Some(source),
            ..Frame::new(colour.header.clone(), image, rectification.target)
        })
    }

    fn rectify_depth(&self, depth: Depth, rectification: &Rectification) -> Result<Depth> {
        match self.rectifiers.get_or_create(rectification).map_err(to_rectify_error)? {
            Some(rectifier) => rectifier.remap_nearest(&depth, 0).map_err(to_rectify_error),
            None => Ok(depth),
        }
    }

    fn align_depth<T: AsRef<[u8]>>(
        &self,
        messages: &FrameMessages<T>,
        message: &StampedMessage<T>,
        depth: Depth,
        colour: &Rectification,
        operations: &mut Vec<String>,
    ) -> Result<Depth> {
        let size = Size::from_image(&depth);
        let info = messages.secondary_info.as_ref();
        let info = info.filter(|info| registration::is_same_frame(&info.header, &message.header));
        let camera = self.get_secondary_model(info, message, size);
        let transform =
            get_depth_transform(messages, message, &camera, &colour.source, &self.sensor)?;
        let Some(transform) = transform else {
            registration::check_aspect_ratio(message, size, colour.source.intrinsics.size)?;
            let mut rectification = colour.resized(size);
            if self.is_rectified(message) == Some(true) && !colour.is_identity() {
                rectification.source = CameraModel::pinhole(rectification.source.rectified.0, 0.0);
            }
            return self.rectify_depth(depth, &rectification);
        };
        operations.push(format!("paired with depth from {}, registered here", message.topic.name));
        let rectification = Rectification::from_full_view(&camera?)
            .map_err(|error| message.make_error(Calibration, error))?;
        let depth = self.rectify_depth(depth, &rectification)?;
        Ok(register_depth(&depth, &rectification.target, &transform, &colour.target))
    }

    /// Also corrects `left`, because a pair is calibrated as a whole.
    fn build_right_view<T: AsRef<[u8]>>(
        &self,
        messages: &FrameMessages<T>,
        message: &StampedMessage<T>,
        mut image: RgbImage,
        left_image: &RgbImage,
        left: &mut CameraModel,
    ) -> Result<RightView> {
        stereo_pair::check_size(message, Size::from_image(&image), left)?;
        let info = messages.secondary_info.as_ref();
        let right = self.get_secondary_model(info, message, left.intrinsics.size)?;
        let (cameras, is_rectified) = ([left.clone(), right], self.is_rectified(&messages.colour));
        let cameras = self.stereo_calibrator.calibrate_pair(
            messages,
            [left_image, &image],
            cameras,
            is_rectified,
        );
        let right;
        [*left, right] = cameras.map_err(to_rectify_error)?;
        let baseline = stereo_pair::compute_baseline(left, &right)?;
        let rectifier = self.rectifiers.get_or_create(&Rectification::from_calibration(&right));
        if let Some(rectifier) = rectifier.map_err(to_rectify_error)? {
            image = rectifier.remap_colour(&image).map_err(to_rectify_error)?;
        }
        Ok(RightView { image, cx: right.rectified.0.cx, baseline })
    }
}

fn get_rectification(camera_model: &CameraModel, is_stereo: bool) -> anyhow::Result<Rectification> {
    if is_stereo {
        Ok(Rectification::from_calibration(camera_model))
    } else {
        Rectification::from_full_view(camera_model)
    }
}

pub fn decode_image<T: AsRef<[u8]>, Image>(
    message: &StampedMessage<T>,
    convert: impl Fn(&PixelBuffer) -> std::result::Result<Image, DecodeError>,
) -> Result<Image> {
    let image =
        message.topic.decode_pixels(message.data.as_ref()).and_then(|pixels| convert(&pixels));
    image.map_err(|error| message.make_error(Encoding, error))
}

fn to_rectify_error(error: anyhow::Error) -> Diagnostic {
    Calibration.error(error.context("cannot rectify the image"))
}
