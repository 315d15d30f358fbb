//! Every frame that decodes successfully can be segmented.

use image::{Luma, Rgb};
use rand::Rng;
use scene_labeler::{
    pipeline::Segmenter,
    types::{Depth, Frame, Header, PinholeIntrinsics, RgbImage, Size, UNKNOWN, sanitize_depth},
};

use crate::{box_room::CAMERA, support::make_rng, tiny_model::TinyModel};

fn assert_segments_frame(segmenter: &mut Segmenter, camera: PinholeIntrinsics, depth: Depth) {
    let Size { width, height } = camera.size;
    let colour = RgbImage::from_fn(width, height, |x, y| Rgb([(50 * x) as u8, (50 * y) as u8, 0]));
    let (header, depth) = (Header::default(), Some(depth));
    let frame = Frame { depth, ..Frame::new(header, colour, camera) };
    let prediction = segmenter.segment_frame(&frame).unwrap();
    let mask = prediction.probabilities.compute_mask(camera.size);
    assert_eq!(Size::from_image(&mask), camera.size);
    assert!(mask.iter().all(|&id| if prediction.is_blank { id == UNKNOWN } else { id < 2 }));
    assert_eq!(Size::from_image(&segmenter.render_hha(&frame, &prediction)), camera.size);
}

#[test]
fn mask_size_matches_any_camera_size() {
    let tiny = TinyModel::new();
    let mut segmenter = Segmenter::new(&tiny.model, Default::default()).unwrap();
    for (width, height) in [(1, 1), (2, 3), (1, 500), (500, 1), (241, 427), (848, 480)] {
        let depth = Depth::from_pixel(width, height, Luma([2.0]));
        assert_segments_frame(&mut segmenter, CAMERA.resized(Size::new(width, height)), depth);
    }
}

#[test]
fn depth_of_any_magnitude_is_handled() {
    let (tiny, mut rng) = (TinyModel::new(), make_rng(6));
    let mut segmenter = Segmenter::new(&tiny.model, Default::default()).unwrap();
    let wide = PinholeIntrinsics { fx: 100.0, fy: 100.0, ..CAMERA };
    for metres in [f32::MIN_POSITIVE, 1e-36, 1e-20, 1e-3, 1e5, 1e20, 1e30, f32::MAX] {
        let mut get_depth = |x| if x < 160 { metres * rng.random_range(0.95..1.05) } else { 2.0 };
        let depth = Depth::from_fn(320, 240, |x, _| Luma([sanitize_depth(get_depth(x))]));
        assert_segments_frame(&mut segmenter, wide, depth);
    }
    // Random bit patterns, as from a wrong byte order. 10x10 blocks pass the speckle filter.
    for _ in 0..8 {
        let blocks: [[u32; 32]; 24] = rng.random();
        let get_depth = |x: u32, y: u32| f32::from_bits(blocks[y as usize / 10][x as usize / 10]);
        let depth = Depth::from_fn(320, 240, |x, y| Luma([sanitize_depth(get_depth(x, y))]));
        assert_segments_frame(&mut segmenter, wide, depth);
    }
}
