//! Postprocessing compared with libtorch's bilinear upsampling and argmax.

use proptest::prelude::*;
use scene_labeler::{
    pipeline::ProbabilityMap,
    types::{Size, UNKNOWN},
};
use tch::{Device, Kind, Tensor};

use crate::support::{
    assert_contains_all, get_error_message, make_proptest_config, make_random_tensor, make_rng,
    max_abs_difference,
};

/// `[1, classes, height, width]`: large regions plus noise, so that neighbours often share a class.
fn make_probabilities(classes: i64, [width, height]: [i64; 2], seed: u64) -> Tensor {
    let mut rng = make_rng(seed);
    let regions = make_random_tensor(&[1, classes, 3, 3], &mut rng);
    let regions = regions.upsample_nearest2d([height, width], None, None);
    (regions * 4.0 + make_random_tensor(&[1, classes, height, width], &mut rng))
        .softmax(1, Kind::Float)
}

fn assert_matches_libtorch(probabilities: &Tensor, size: Size) {
    let shape = [i64::from(size.height), i64::from(size.width)];
    let resized = probabilities.upsample_bilinear2d(shape, false, None, None).get(0);
    let (max_probability, _) = resized.max_dim(0, false);

    let scores = ProbabilityMap::from_tensor(&probabilities.get(0).permute([1, 2, 0])).unwrap();
    let (mask_only, with_confidence) =
        (scores.compute_labels(size, false), scores.compute_labels(size, true));
    assert_eq!((Size::from_image(&with_confidence.mask), &mask_only.confidence), (size, &None));
    assert!(mask_only.mask == with_confidence.mask, "requesting confidence changed the mask");

    // Compare probabilities instead of class ids, because rounding may break a tie either way.
    let ids = Tensor::from_slice(&with_confidence.mask).view(shape).to_kind(Kind::Int64);
    assert!(
        max_abs_difference(&resized.gather(0, &ids.unsqueeze(0), false).get(0), &max_probability)
            < 1e-5
    );
    let confidence = Tensor::from_slice(&with_confidence.confidence.unwrap()).view(shape);
    assert!(
        max_abs_difference(&confidence.to_kind(Kind::Float), &(max_probability * 255.0)) < 0.51
    );
}

proptest! {
    #![proptest_config(make_proptest_config(200))]

    #[test]
    fn labels_match_libtorch_at_any_output_size(
        classes in 1..12i64, grid in [1..30i64, 1..30i64], (width, height) in (1..70u32, 1..70u32), seed: u64,
    ) {
        assert_matches_libtorch(&make_probabilities(classes, grid, seed), Size::new(width, height));
    }
}

#[test]
fn labels_match_libtorch_at_vga_size_and_with_255_classes() {
    assert_matches_libtorch(&make_probabilities(40, [96, 72], 0), Size::new(640, 480));
    assert_matches_libtorch(&make_probabilities(255, [24, 18], 0), Size::new(61, 47));
}

#[test]
fn second_ranked_class_can_be_argmax_after_interpolation() {
    let row = Tensor::from_slice2(&[[0.55f32, 0.45, 0.0], [0.0, 0.45, 0.55]]).unsqueeze(0);
    assert_eq!(
        *ProbabilityMap::from_tensor(&row).unwrap().compute_mask(Size::new(5, 1)),
        [0, 0, 1, 2, 2]
    );
}

#[test]
fn unknown_probabilities_yield_id_255_and_zero_confidence() {
    let labels = ProbabilityMap::all_unknown(40).compute_labels(Size::new(3, 2), true);
    assert_eq!(*labels.mask, [UNKNOWN; 6]);
    assert_eq!(*labels.confidence.unwrap(), [0; 6]);
}

#[test]
fn nan_probabilities_are_rejected() {
    let scores = Tensor::full([2, 2, 3], f64::NAN, (Kind::Float, Device::Cpu));
    assert_contains_all(
        &get_error_message(ProbabilityMap::from_tensor(&scores)),
        &["not a number"],
    );
}
