//! Segments one RGB-D frame through the library API.
//!
//!     cargo run --release --example segment_image -- COLOUR DEPTH_MM.png MASK.png

use scene_labeler::{CameraFrame, CameraSegmenter, Depth, LoadOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, colour_path, depth_path, mask_path] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: segment_image COLOUR DEPTH_MM.png MASK.png".into());
    };
    let millimetres = image::open(depth_path)?.into_luma16();
    let (width, height) = millimetres.dimensions();
    let depth =
        Depth::from_fn(width, height, |x, y| [f32::from(millimetres[(x, y)][0]) / 1e3].into());
    let frame = CameraFrame {
        stamp_ns: 0,
        colour: image::open(colour_path)?.into_rgb8(),
        intrinsics: [525.0, 525.0, 319.5, 239.5], // a Kinect at 640x480
        depth: Some(depth),
        right: None,
    };

    let mut segmenter = CameraSegmenter::load("indoor", &LoadOptions::default())?;
    let mask = segmenter.segment_frame(frame)?.mask;
    for (id, class) in (0..).zip(segmenter.get_classes().iter()) {
        let pixel_count = mask.iter().filter(|&&pixel| pixel == id).count();
        println!("{id} {}: {pixel_count} pixels", class.name);
    }
    Ok(mask.save(mask_path)?)
}
