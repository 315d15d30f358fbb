//! Each optimized implementation compared with a reference implementation.

use image::{Rgb, Rgb32FImage, RgbImage, imageops};
use nalgebra::{Matrix3, Vector3};
use proptest::prelude::*;
use rand::Rng;
use scene_labeler::{
    backend::{
        DeviceChoice, Hardware, InferenceBackend,
        torch::{CudaGraph, CudaGraphBackend, for_each_bf16_row, onednn},
    },
    config::Config,
    diagnostics::RotationCheck,
    geometry::{GroundPlane, GroundTracker, HhaImage, HhaSettings, Surface, compute_normals},
    model::{InputBatch, Model, NetworkInput},
    nn::{Linear, compute_attention},
    pipeline::preprocess_frame,
    startup::load_model,
    synth::RoomVideo,
    types::{Depth, PinholeIntrinsics, Rotation90, Size},
};
use tch::{Cuda, Device, Kind, Tensor};

use crate::{
    support::{
        CommandAssertions, assert_contains_all, assert_near, get_error_message, make_command,
        make_proptest_config, make_random_tensor, make_rng, max_abs_difference,
    },
    tiny_model::{CPU, TinyModel},
};

fn assert_packed_matches_reference(kind: Kind, tolerance: f64) {
    assert!(onednn::is_supported(Device::Cpu, kind), "oneDNN has no {kind:?} kernels for this CPU");
    let mut rng = make_rng(1);
    let mut random = |shape: &[i64]| make_random_tensor(shape, &mut rng).to_kind(kind);
    for [outputs, inputs] in [[1536, 384], [384, 1536], [384, 588], [7, 5]] {
        let (weight, bias) =
            (random(&[outputs, inputs]) / (inputs as f64).sqrt(), random(&[outputs]));
        let layers = [Linear::new, Linear::new_unpacked].map(|new| new(weight.copy(), bias.copy()));
        for [batch, tokens] in [[1, 433], [1, 1], [3, 50]] {
            let (x, other) = (random(&[batch, tokens, inputs]), random(&[batch, tokens, outputs]));
            let [optimized, reference] = layers.each_ref().map(|layer| {
                let results =
                    [layer.forward(&x), layer.forward_gelu(&x), layer.forward_add(&x, &other)];
                Tensor::stack(&results, 0).to_kind(Kind::Float)
            });
            assert_near(max_abs_difference(&optimized, &reference), 0.0, tolerance);
        }
    }
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs x86-64")]
fn packed_linear_matches_reference_in_f32() {
    assert_packed_matches_reference(Kind::Float, 1e-4);
}

#[test]
#[ignore = "needs a CPU with AVX-512 BF16"]
fn bf16_packed_linear_matches_reference() {
    assert_packed_matches_reference(Kind::BFloat16, 0.1);
}

#[test]
fn bf16_attention_matches_libtorch_fused_kernel() {
    let mut rng = make_rng(3);
    // Integer inputs make the scores exact in bf16. The last case is far outside the range of exp.
    for (tokens, scale, offset) in [(1, 1.0, 0.0), (37, 1.0, 0.0), (601, 1.0, 0.0), (70, 2.0, 1.0)]
    {
        let heads = (make_random_tensor(&[3, 2, 3, tokens, 8], &mut rng) * scale).round();
        let _ = heads.get(0).select(3, 0).g_add_scalar_(12.0 * offset);
        let _ = heads.get(1).select(3, 0).g_sub_scalar_(12.0 * offset);
        let optimized = compute_attention(&heads.to_kind(Kind::BFloat16)).to_kind(Kind::Float);
        assert_near(max_abs_difference(&optimized, &compute_attention(&heads)), 0.0, 0.02);
    }
}

#[test]
#[should_panic(expected = "shares its storage")]
fn row_callback_rejects_aliased_tensor() {
    let tensor = Tensor::zeros([2, 3], (Kind::BFloat16, Device::Cpu));
    for_each_bf16_row(&mut tensor.view([3, 2]), |row| row.fill(0));
}

/// A frame of the synthetic room, preprocessed for `model`.
fn make_room_input(model: &Model, seconds: f64, grid: Size) -> NetworkInput {
    let frame = RoomVideo::new().render_frame(seconds, Size::new(160, 120)).frame;
    preprocess_frame(
        &frame,
        GroundTracker::default().update(&frame).as_ref(),
        grid,
        &model.metadata.design,
    )
}

#[test]
fn inference_matches_training_forward_pass() {
    let model = TinyModel::new().model;
    let input = make_room_input(&model, 0.0, Size::new(5, 3));
    let batch = || InputBatch::new([&input]);
    let reference = model.compute_logits(&model.encode_batch(batch()), None).fused;
    assert!(max_abs_difference(&model.infer(batch()).fused, &reference) < 1e-5);
}

#[test]
fn rotation_check_detects_rotated_camera_without_idle_time() {
    let model = load_model(&Config::default().with_default_model("indoor")).unwrap();
    let frame =
        RoomVideo::new().render_frame(0.0, Size::new(320, 240)).frame.rotated(Rotation90::ALL[1]);
    let with_idle_time = RotationCheck::new(&frame).run_steps(&model, || true);
    assert_eq!(with_idle_time, Some(Rotation90::ALL[3]));

    let mut check = RotationCheck::new(&frame);
    let first = (1..100).find_map(|step| Some((step, check.run_steps(&model, || false)?)));
    assert_eq!(first, with_idle_time.map(|rotation| (4, rotation)));
}

#[test]
fn graph_capture_on_an_absent_gpu_is_an_error() {
    // SAFETY: the callback accesses no tensor.
    let result = unsafe { CudaGraph::capture(Cuda::device_count() as usize, || {}) };
    assert_contains_all(&get_error_message(result).to_lowercase(), &["cuda"]);
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_graph_replay_tracks_input_values_and_shapes() {
    let function =
        |inputs: &[Tensor]| vec![inputs[0].matmul(&inputs[0]), inputs[0].softmax(1, None)];
    let (mut backend, mut rng) = (CudaGraphBackend::new(0, Box::new(function)), make_rng(2));
    let inputs =
        [4, 6, 4, 4].map(|side| [make_random_tensor(&[side, side], &mut rng).to(Device::Cuda(0))]);
    let replayed = inputs.each_ref().map(|inputs| backend.run(inputs));
    assert_eq!(backend.graph_count(), 2);
    for (actual, expected) in replayed.iter().flatten().zip(inputs.iter().flat_map(|x| function(x)))
    {
        assert!(max_abs_difference(actual, &expected) < 1e-9);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn cuda_labels_match_cpu_f32_labels() {
    assert_matches_cpu_f32_labels(Hardware::select(DeviceChoice::Cuda).unwrap());
}

#[test]
#[ignore = "needs a CPU with AVX-512 BF16"]
fn bf16_labels_match_f32_labels() {
    assert_matches_cpu_f32_labels(Hardware { precision: Kind::BFloat16, ..CPU });
}

fn assert_matches_cpu_f32_labels(hardware: Hardware) {
    let models = [hardware, CPU].map(|hardware| Model::load("indoor", hardware, None).unwrap());
    for (seconds, grid) in
        [(0.0, Size::new(24, 18)), (1.0, Size::new(18, 14)), (2.0, Size::new(24, 18))]
    {
        let [optimized, reference] = models.each_ref().map(|model| {
            model
                .infer(InputBatch::new([&make_room_input(model, seconds, grid)]))
                .fused
                .argmax(1, false)
                .to(Device::Cpu)
        });
        assert!(optimized.eq_tensor(&reference).mean(Kind::Float).double_value(&[]) > 0.97);
    }
}

#[test]
fn openmp_spin_is_short_unless_overridden() {
    // LLVM's OpenMP prints its settings only when it is first used, so this needs a real command.
    let directory = tempfile::tempdir().unwrap();
    make_command(directory.path(), "synth room bag --frames 1 --size 64x48").expect_success();
    let get_settings = |variables: &[(&str, &str)]| {
        let mut command = make_command(directory.path(), "doctor bag --model absent");
        command
            .env_remove("GOMP_SPINCOUNT")
            .env_remove("KMP_BLOCKTIME")
            .env_remove("OMP_WAIT_POLICY");
        let output =
            command.env("OMP_DISPLAY_ENV", "verbose").envs(variables.to_vec()).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().replace(' ', "")
    };
    let defaults = get_settings(&[]);
    let (name, short, custom) = match defaults.contains("KMP_BLOCKTIME") {
        true => ("KMP_BLOCKTIME", "200us", "77us"),
        false => ("GOMP_SPINCOUNT", "2000", "77"),
    };
    assert_contains_all(&defaults, &[&format!("{name}='{short}")]);
    assert_contains_all(&get_settings(&[(name, custom)]), &[&format!("{name}='{custom}")]);
    assert_contains_all(&get_settings(&[("OMP_WAIT_POLICY", "passive")]), &[&format!("{name}='0")]);
}

#[test]
fn libtorch_does_not_bind_to_the_system_blas() {
    let mut command = make_command(".".as_ref(), "--version");
    let output = command.env("LD_DEBUG", "bindings").env("LD_BIND_NOW", "1").output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    let is_from_libtorch = |(user, _): &(&str, &str)| user.contains("libtorch_cpu.so");
    let bindings = log.lines().filter_map(|line| line.split_once(" to ")).filter(is_from_libtorch);
    let providers: Vec<_> = bindings.map(|(_, provider)| provider).collect();
    assert!(!providers.is_empty(), "the loader printed no bindings");
    let is_system_blas =
        |path: &&&str| ["/libblas.", "/liblapack."].iter().any(|name| path.contains(name));
    assert_eq!(providers.iter().find(is_system_blas), None);
}

/// Normal of the least-squares plane a X/Z + b Y/Z + c = 1/Z through the valid depths in a window.
/// `None` if those pixels are collinear.
fn fit_reference_normal(
    depth: &Depth,
    camera: &PinholeIntrinsics,
    [u, v]: [u32; 2],
    radius: u32,
) -> Option<Vector3<f64>> {
    let (mut scatter, mut moments, mut pixel_scatter) =
        (Matrix3::zeros(), Vector3::zeros(), Matrix3::zeros());
    for (x, y, z) in depth.enumerate_pixels() {
        if x.abs_diff(u) <= radius && y.abs_diff(v) <= radius && z[0] > 0.0 {
            let (ray, pixel) = (
                camera.unproject(x as f32, y as f32).cast::<f64>(),
                Vector3::new(x, y, 1).cast::<f64>(),
            );
            scatter += ray * ray.transpose();
            moments += ray / f64::from(z[0]);
            pixel_scatter += pixel * pixel.transpose();
        }
    }
    scatter
        .lu()
        .solve(&moments)
        .filter(|_| pixel_scatter.determinant() > 0.5)
        .map(|plane| plane.normalize())
}

proptest! {
    #![proptest_config(make_proptest_config(40))]

    #[test]
    fn normals_match_per_pixel_plane_fit(width in 1..30u32, height in 1..12u32, radius in 1..8u32, seed: u64) {
        let mut rng = make_rng(seed);
        let camera = PinholeIntrinsics { size: Size::new(width, height), fx: 40.0, fy: 35.0, cx: 11.0, cy: 4.5 };
        let depth = Depth::from_fn(width, height, |u, v| {
            let z = 2.0 + 0.03 * u as f32 - 0.05 * v as f32 + rng.random_range(0.0..0.02);
            [if rng.random_bool(0.2) { 0.0 } else { z }].into()
        });
        for ((u, v, _), actual) in depth.enumerate_pixels().zip(compute_normals(&depth, &camera, radius as usize)) {
            match fit_reference_normal(&depth, &camera, [u, v], radius) {
                Some(expected) => prop_assert!((actual.cast() - expected).norm() < 2e-3, "{actual} {expected}"),
                None => prop_assert!(actual.x.is_nan()),
            }
        }
    }

    #[test]
    fn disparity_channel_matches_formula(metres in 0.05..100f32) {
        let camera = PinholeIntrinsics { size: Size::new(9, 3), fx: 40.0, fy: 40.0, cx: 4.0, cy: 1.0 };
        let surface = Surface::new(&Depth::from_pixel(9, 3, [metres].into()), &camera, camera.size);
        let settings @ HhaSettings { near, far, .. } = HhaSettings::INDOOR;
        let hha = HhaImage::new(&surface, &GroundPlane { gravity: Vector3::y(), camera_height: 1.0 }, &settings);
        let expected = 1.0 + 254.0 * ((far / metres).ln() / (far / near).ln()).clamp(0.0, 1.0);
        prop_assert!(hha.pixels.iter().all(|pixel| (pixel[0] - expected).abs() < 1e-3));
        prop_assert!((f32::from(hha.to_rgb_image()[(8, 2)][0]) - expected).abs() < 0.501);
    }

    #[test]
    fn rotation_matches_image_crate(width in 1..40u32, height in 1..40u32) {
        let colour = RgbImage::from_fn(width, height, |u, v| Rgb([u as u8, v as u8, 7]));
        let points = Rgb32FImage::from_fn(width, height, |u, v| Rgb([u as f32, v as f32, 7.0]));
        Rotation90::ALL.into_iter().try_fold((colour.clone(), points.clone()), |expected, rotation| {
            prop_assert_eq!(&(rotation.rotate_image(colour.clone()), rotation.rotate_image(points.clone())), &expected);
            Ok((imageops::rotate90(&expected.0), imageops::rotate90(&expected.1)))
        })?;
    }
}
