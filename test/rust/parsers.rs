//! Each of the project's parsers as a function of bytes that must not panic, with valid seed
//! inputs. Used by both the property tests and the fuzzer.

use std::{io::Cursor, path::Path, sync::Arc};

use image::{DynamicImage, ImageBuffer, ImageFormat, Luma, RgbImage};
use scene_labeler::{
    bag::{Bag, Recording, ScanExtent, TopicOverrides},
    camera_pipeline::{CameraPipeline, ValidateOnly},
    config::{Config, NodeConfig},
    datasets::{
        importers::{kitti_calibration::KittiCalibration, timestamps},
        labels::class_list,
    },
    messages::{self, DepthScales, MessageType, PixelBuffer, Topic, ros1},
    sensor::{CameraRig, FrameDecoder, FrameMessages, SensorConfig, StampedMessage, TfBuffer},
    types::{
        CameraInfo, CameraModel, Classes, Distortion, Header, PinholeIntrinsics, Regrouping, Size,
        Stamp,
    },
    util::yaml,
};

use crate::{
    cdr::CdrBuilder,
    containers::{self, BagEntry},
};

pub struct FuzzTarget {
    pub name: &'static str,
    pub parse: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const PARSERS: [FuzzTarget; 7] = [
    FuzzTarget { name: "messages", parse: fuzz_message, seeds: make_message_seeds },
    FuzzTarget {
        name: "compressed",
        parse: |bytes| _ = PixelBuffer::from_compressed(bytes).map(fuzz_pixels),
        seeds: make_compressed_seeds,
    },
    FuzzTarget {
        name: "calibration",
        parse: fuzz_calibration,
        seeds: || {
            [
                Distortion::None,
                Distortion::Polynomial([0.01; 8]),
                Distortion::Equidistant([0.01; 4]),
            ]
            .map(make_info_message)
            .into()
        },
    },
    FuzzTarget {
        name: "mcap",
        parse: fuzz_bag,
        seeds: || {
            [(None, None), (None, Some(99)), (Some(mcap::Compression::Zstd), Some(999))]
                .map(|(codec, size)| containers::encode_mcap(&make_entries(), codec, size))
                .into()
        },
    },
    FuzzTarget {
        name: "sqlite",
        parse: fuzz_bag,
        seeds: || {
            vec![
                containers::encode_sqlite(&make_entries()),
                containers::encode_sqlite(&make_entries())[..20_000].into(),
            ]
        },
    },
    FuzzTarget {
        name: "ros1",
        parse: fuzz_bag,
        seeds: || {
            vec![
                containers::encode_ros1(&make_entries(), "none", 2, false),
                containers::encode_ros1(&make_entries(), "lz4", 2, true),
            ]
        },
    },
    FuzzTarget { name: "text", parse: fuzz_text, seeds: || TEXT_SEEDS.map(Vec::from).into() },
];

const CAMERA: PinholeIntrinsics =
    PinholeIntrinsics { size: Size::new(16, 12), fx: 14.0, fy: 14.0, cx: 7.5, cy: 5.5 };

const TEXT_SEEDS: [&str; 7] = [
    "min_confidence: 0.5\nclasses:\n  a: [wall]\n  b: others\n",
    "{cameras: [a, b], a.rotation: 90, driver: zed, depth_transform: [0, 0, 0, 0, 0, 0, 1], horizon: latency}",
    "image_width: 16\nimage_height: 12\ncamera_matrix: {data: [9, 0, 8, 0, 9, 6, 0, 0, 1]}\ndistortion_coefficients: {data: [0.1]}",
    "0 road\n1 kerb stone\n",
    "# label:color_rgb\nfork lift:200,0,9::\n",
    "S: 16 12\nP2: 9 0 8 0 0 9 6 0 0 0 1 0\nP3: 9 0 8 -3 0 9 6 0 0 0 1 0\n",
    "2011-09-26 13:02:25.964389445",
];

fn make_colour_image() -> RgbImage {
    RgbImage::from_fn(16, 12, |x, y| [16 * x as u8, 20 * y as u8, 7].into())
}

fn make_depth_message() -> Vec<u8> {
    CdrBuilder::new(false).finish_image("16UC1", [16, 12, 32], &[5; 384])
}

fn make_info_message(distortion: Distortion) -> Vec<u8> {
    let lens = CameraModel { distortion, ..CameraModel::pinhole(CAMERA, 0.1) };
    messages::encode_camera_info(&Header::default(), &CameraInfo::from(&lens))
}

fn make_message_seeds() -> Vec<Vec<u8>> {
    let image = |encoding| CdrBuilder::new(true).finish_image(encoding, [4, 2, 0], &[60; 64]);
    let images =
        ["bgra16", "mono16", "32FC1", "bayer_grbg16", "bayer_rggb8", "uyvy", "nv21", "nv24"]
            .map(image);
    let transforms = [
        &[0, 1, 0, 0, 1, 0, 0, 0],
        &CdrBuilder::new(false).bytes[4..],
        &[0, 0, 0, 1, 0, 0, 0, 0],
        &[0; 60][..],
    ]
    .concat();
    let classes =
        messages::encode_classes(&Header::default(), &Classes::from_names(["a", "b"]).unwrap());
    [
        &images[..],
        &[
            make_info_message(Distortion::None),
            CdrBuilder::new(false).push_f64s(&[0.5; 37]).bytes,
            transforms,
            classes,
        ],
    ]
    .concat()
}

fn make_compressed_seeds() -> Vec<Vec<u8>> {
    let file = |image: DynamicImage, format| {
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, format).unwrap();
        file.into_inner()
    };
    let png_16_bit = file(ImageBuffer::from_pixel(4, 3, Luma([900u16])).into(), ImageFormat::Png);
    let rvl = [6, 0, 0, 0, 1, 0, 0, 0, 0x23, 0xf3, 0x8a, 0x23, 0, 0, 0, 0x10];
    let formats = [
        ("jpeg", file(make_colour_image().into(), ImageFormat::Jpeg)),
        ("rgb8; tiff compressed ", file(make_colour_image().into(), ImageFormat::Tiff)),
        ("bayer_rggb16; png compressed ", png_16_bit.clone()),
        ("32FC1; compressedDepth", [&[1; 12], &png_16_bit[..]].concat()),
        ("16UC1; compressedDepth rvl", [&[0; 12], &rvl[..]].concat()),
    ];
    formats
        .map(|(format, data)| CdrBuilder::new(false).push_string(format).push_sequence(&data).bytes)
        .into()
}

fn make_entries() -> Vec<BagEntry> {
    let topics = [
        (
            "/rgb",
            "sensor_msgs/Image",
            messages::encode_colour(&crate::cdr::make_header(), &make_colour_image()),
        ),
        ("/depth", "sensor_msgs/Image", make_depth_message()),
        ("/camera_info", "sensor_msgs/CameraInfo", make_info_message(Distortion::None)),
        ("/long", "std_msgs/String", vec![0; 6000]),
    ];
    topics
        .map(|(topic, kind, data)| BagEntry { topic, message_type: kind, log_time: 1, data })
        .into()
}

/// Skips large images: a few bytes can encode a blank image that is within the limits but slow.
fn fuzz_pixels(pixels: PixelBuffer) {
    if pixels.size.area() < 1 << 16 {
        let depth = pixels.to_depth(DepthScales { integer: 0.001, float: 1.0 });
        assert!(depth.iter().flat_map(|depth| depth.iter()).all(|z| z.is_finite() && *z >= 0.0));
        assert!(pixels.to_rgb().iter().all(|colour| Size::from_image(colour) == pixels.size));
        let _ = pixels.to_mask();
    }
}

fn fuzz_message(bytes: &[u8]) {
    let _ = (
        PixelBuffer::from_raw(bytes).map(fuzz_pixels),
        messages::decode_class_names(bytes),
        messages::decode_camera_info(bytes),
    );
    let mut tf_buffer = TfBuffer::default();
    messages::decode_transforms(bytes)
        .iter()
        .flatten()
        .for_each(|transform| tf_buffer.add_transform(transform, false));
    messages::decode_imu(bytes).into_iter().for_each(|imu| tf_buffer.add_imu(imu));
    let header = messages::decode_header(bytes).unwrap_or_default();
    let gravity = tf_buffer.get_extrinsics(&header, Some(&header), "auto").ground_prior.gravity;
    assert!(gravity.is_none_or(|gravity| (gravity.norm() - 1.0).abs() < 0.01));
    for kind in [
        MessageType::Image,
        MessageType::CompressedImage,
        MessageType::CameraInfo,
        MessageType::Transforms,
        MessageType::Imu,
    ] {
        ros1::to_cdr(kind, bytes);
    }
}

/// Asserts that any frame that decodes can be validated and mapped back to the source image size.
fn fuzz_decoder(sensor: &SensorConfig, info: &[u8]) {
    let make_message = |kind, data: Vec<u8>| StampedMessage {
        topic: Arc::new(Topic::new("raw", kind)),
        header: Header::default(),
        data,
    };
    let (image, info) = (
        messages::encode_colour(&Header::default(), &make_colour_image()),
        make_message(MessageType::CameraInfo, info.into()),
    );
    let left = make_message(
        MessageType::CameraInfo,
        messages::encode_pinhole_camera(&Header::default(), &CAMERA, 0.0),
    );
    for (rig, partner, camera_info) in [
        (CameraRig::Rgbd, make_depth_message(), info.clone()),
        (CameraRig::Stereo, image.clone(), left),
    ] {
        let messages = FrameMessages {
            colour: make_message(MessageType::Image, image.clone()),
            camera_info: Some(camera_info),
            secondary: Some(make_message(MessageType::Image, partner)),
            secondary_info: Some(info.clone()),
            labels: None,
            extrinsics: Default::default(),
            timing: Default::default(),
        };
        if let Ok(Ok(frame)) = FrameDecoder::new(rig, sensor)
            .map(|decoder| decoder.decode_frame(&messages)?.into_frame())
        {
            let mut pipeline = CameraPipeline::with_stage(ValidateOnly);
            let points =
                pipeline.process_frame(frame, &messages.extrinsics).unwrap().compute_points();
            points.iter().for_each(|points| assert_eq!(points.dimensions(), (16, 12)));
        }
    }
}

fn fuzz_calibration(bytes: &[u8]) {
    let sensor = Config::default().sensor;
    fuzz_decoder(&sensor, bytes);
    fuzz_decoder(
        &SensorConfig {
            depth_transform: "0.1,0,0,0,0,0,1".parse().unwrap(),
            rotation: "90".parse().unwrap(),
            ..sensor
        },
        bytes,
    );
}

fn with_temp_file(bytes: &[u8], parse: impl FnOnce(&Path)) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    parse(file.path());
}

fn fuzz_bag(bytes: &[u8]) {
    with_temp_file(bytes, |path| {
        let Ok(bag) = Bag::open(path) else { return };
        let _ = bag.scan_in_order(
            "reading",
            |_| true,
            |message| bag.read(message.location).map(|_| true),
        );
        if let Ok(recording) = Recording::new(
            bag.into(),
            &Config::default().sensor,
            &TopicOverrides::default(),
            ScanExtent::Prefix,
        ) {
            (0..recording.frame_count()).for_each(|index| _ = recording.read_frame(index));
        }
    });
}

fn fuzz_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _: [Option<Stamp>; 2] = [timestamps::parse_date(&text), timestamps::parse_seconds(&text)];
    let _ = yaml::from_str(&text).and_then(NodeConfig::from_parameters);
    with_temp_file(bytes, |path| {
        let name = path.display().to_string();
        let _ = (
            class_list::read_scheme(path),
            Regrouping::load(&name, &Classes::from_names(["wall", "bed"]).unwrap()),
        );
        let _ = KittiCalibration::read(path)
            .map(|file| (file.parse_size("S"), file.parse_stereo_pair("P2", "P3")));
        fuzz_decoder(&SensorConfig { calibration: name, ..Config::default().sensor }, &[]);
    });
}
