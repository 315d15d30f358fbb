//! Colour corruptions, the depth fallback's input, and the free-space reference.

use std::fs;

use image::Rgb;
use proptest::prelude::*;
use scene_labeler::{
    bag::BagWriter,
    datasets::{Condition, Corruption},
    geometry::{GroundTracker, find_floor_regions},
    pipeline::preprocess_frame,
    synth::RoomVideo,
    train::TrainingConfig,
    types::{RgbImage, Size, UNKNOWN, is_blank},
};

use crate::{
    support::{
        CommandAssertions, assert_contains_all, assert_near, get_data_path, make_command,
        make_proptest_config, make_rng,
    },
    training::{SIZE, create_trained_workspace, make_cpu_command, read_masks},
};

fn corrupt(condition: Condition, mut image: RgbImage) -> RgbImage {
    Corruption::from(condition).apply(&mut image, &mut make_rng(0)).unwrap();
    image
}

fn to_linear(level: &u8) -> f64 {
    (f64::from(*level) / 255.0).powf(2.2)
}

#[test]
fn dim_noise_has_the_variance_of_shot_and_read_noise() {
    let level = 186;
    let noisy = corrupt(Condition::Dim, RgbImage::from_pixel(200, 200, Rgb([level; 3])));
    let electrons: Vec<_> = noisy.iter().map(|level| 20.0 * to_linear(level)).collect();
    let mean = electrons.iter().sum::<f64>() / electrons.len() as f64;
    let variance =
        electrons.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / electrons.len() as f64;
    assert_near(mean, 20.0 * to_linear(&level), 0.1);
    assert_near(variance, mean + 4.0, 0.6);
}

#[test]
fn only_the_unlit_condition_is_blank() {
    use Condition::*;
    for size in [Size::new(80, 60), Size::new(160, 120), Size::new(640, 480)] {
        let image = RoomVideo::new().render_frame(0.0, size).frame.colour;
        for condition in [Dim, Dark, Unlit, Blur] {
            let actual = is_blank(&corrupt(condition, image.clone()));
            assert_eq!(actual, condition == Unlit, "{condition:?} at {size}");
        }
    }
}

#[test]
fn glare_multiplies_linear_light_by_eight() {
    let image = corrupt(Condition::Glare, RgbImage::from_pixel(1, 1, Rgb([0, 60, 200])));
    assert_eq!([image[(0, 0)][0], image[(0, 0)][2]], [0, 255]);
    assert_near(to_linear(&image[(0, 0)][1]) / to_linear(&60), 8.0, 0.1);
}

#[test]
fn encoder_gets_depth_only_for_a_blank_image_and_a_fallback_model() {
    let lit = RoomVideo::new().render_frame(0.0, Size::new(320, 240)).frame;
    let mut unlit = lit.clone();
    unlit.colour.fill(0);
    let ground = GroundTracker::default().update(&lit);
    let mut config = TrainingConfig::load("indoor").unwrap().model;
    let [plain, fallback] = [false, true].map(|depth_fallback| {
        config.depth_fallback = depth_fallback;
        [&lit, &unlit]
            .map(|frame| preprocess_frame(frame, ground.as_ref(), Size::new(12, 9), &config).colour)
    });
    assert!(plain[0] == fallback[0]);
    assert!(is_blank(&plain[1]) && !is_blank(&fallback[1]));
}

#[test]
fn model_trained_with_corruptions_segments_an_unlit_frame_from_depth() {
    let directory = create_trained_workspace();
    let preset_path = directory.path().join("recipe.yaml");
    let mut config = TrainingConfig::load(preset_path.to_str().unwrap()).unwrap();
    (config.schedule.corruptions, config.schedule.height_changes) = (Some(0.8), Some(0.2));
    fs::write(preset_path, scene_labeler::util::yaml::to_string(&config).unwrap()).unwrap();
    make_cpu_command(&directory, "train room --preset recipe.yaml --out run").expect_success();
    let get_accuracy = |model: &str| {
        let arguments = format!("eval room --model {model} --corruption unlit");
        make_cpu_command(&directory, &arguments).expect_json()["pixel_accuracy"].as_f64().unwrap()
    };
    assert_eq!(get_accuracy("trained"), 0.0);
    assert!(get_accuracy("run/model.safetensors") > 50.0);

    // Depth covers the upper half of the first frame, and nothing of the second.
    let mut bag = BagWriter::create(&directory.path().join("unlit")).unwrap();
    for (seconds, valid_count) in [(0.0, SIZE.area() / 2), (0.1, 0)] {
        let mut frame = RoomVideo::new().render_frame(seconds, SIZE).frame;
        frame.colour.fill(0);
        frame.depth.as_mut().unwrap().iter_mut().skip(valid_count).for_each(|z| *z = 0.0);
        bag.write_frame(&frame).unwrap();
    }
    bag.finish().unwrap();
    let arguments = "label unlit --model run/model.safetensors --png out";
    let output = make_cpu_command(&directory, arguments).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert_contains_all(&log, &["from depth alone"]);
    let masks = read_masks(&directory.path().join("out"));
    let unknown_fractions = masks
        .iter()
        .map(|mask| mask.iter().filter(|&&id| id == UNKNOWN).count() as f64 / SIZE.area() as f64);
    assert_eq!(masks.len(), 2);
    unknown_fractions
        .zip([0.5, 1.0])
        .for_each(|(actual, expected)| assert_near(actual, expected, 0.05));
}

#[test]
fn eval_with_a_corruption_is_repeatable_and_scores_lower() {
    let directory = create_trained_workspace();
    let [clean, dark, repeated] = ["", "--corruption dark", "--corruption dark"].map(|option| {
        let arguments = format!("eval room --model trained {option}");
        make_cpu_command(&directory, &arguments).expect_json()["miou"].as_f64().unwrap()
    });
    assert!(dark < clean, "dark {dark}, clean {clean}");
    assert_eq!(dark, repeated);
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_eval_scores_free_space_without_labels() {
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "import folder")
        .arg(get_data_path("corridor/stills"))
        .args("bag --fps 1 --depth-scale 0.001 --intrinsics 526.37,526.37,317.1,247.0".split(' '))
        .expect_success();
    let evaluate = |options: &str| {
        let arguments = format!("eval bag --input-size 252x196 {options}");
        make_cpu_command(&directory, &arguments).expect_json()["free_space"].take()
    };
    let (clean, unlit) = (evaluate(""), evaluate("--corruption unlit"));
    assert_eq!((&clean["frames"], &unlit["frames"]), (&60.into(), &60.into()));
    assert!(clean["false_obstacle_frames"].as_f64().unwrap() < 50.0);
    assert!(clean["drivable_obstacle_pixels"].as_f64().unwrap() < 0.5);
    // Every pixel is unknown, which is not a floor class.
    assert_eq!(unlit["false_obstacle_frames"], 100.0);
}

proptest! {
    #![proptest_config(make_proptest_config(6))]

    #[test]
    fn motion_blur_spreads_a_point_along_a_line(half_length in 2..15u32, degrees in 0.0..180f32) {
        let mut image = RgbImage::new(63, 63);
        image[(31, 31)] = Rgb([255; 3]);
        let blur = Corruption::MotionBlur { length: 2 * half_length + 1, degrees };
        blur.apply(&mut image, &mut make_rng(0)).unwrap();
        prop_assert!((image.iter().map(to_linear).sum::<f64>() - 3.0).abs() < 0.1);
        let (sin, cos) = degrees.to_radians().sin_cos();
        for (u, v, _) in image.enumerate_pixels().filter(|(_, _, pixel)| pixel[0] > 10) {
            prop_assert!(((u as f32 - 31.0) * sin + (v as f32 - 31.0) * cos).abs() < 0.75);
        }
    }

    #[test]
    fn floor_regions_separate_a_floor_from_a_wall(height in 0.2..0.6f32, pitch in 0.15..0.3f32) {
        const WALL_DISTANCE: f32 = 2.6;
        let mut frame = RoomVideo::new().render_frame(0.0, Size::new(320, 240)).frame;
        frame.ground_prior = Default::default();
        let (camera, (sin, cos)) = (frame.camera, pitch.sin_cos());
        // The depths at which a row's rays meet the floor and the wall.
        let get_depths = |v: u32| {
            let y = camera.unproject(0.0, v as f32).y;
            (height / (y * cos + sin).max(1e-6), WALL_DISTANCE / (cos - y * sin))
        };
        for (_, v, z) in frame.depth.as_mut().unwrap().enumerate_pixels_mut() {
            let (floor, wall) = get_depths(v);
            z[0] = floor.min(wall);
        }
        let ground = GroundTracker::default().update(&frame).unwrap();
        let regions = find_floor_regions(&frame, &ground).unwrap().unwrap();
        for (region, is_floor) in [(regions.free, true), (regions.obstacles, false)] {
            let pixels = region.enumerate_pixels().filter(|(_, _, flag)| flag[0] != 0);
            let depths: Vec<_> = pixels.map(|(_, v, _)| get_depths(v)).collect();
            prop_assert!(depths.len() > 5000);
            prop_assert!(depths.iter().all(|(floor, wall)| (floor < wall) == is_floor));
        }
    }
}
