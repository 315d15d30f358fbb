//! Binary masks, class list formats, and the exports of annotation tools.

use std::{fs, path::Path};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use image::{DynamicImage, GrayImage, ImageBuffer, Luma, RgbImage};
use proptest::{prelude::*, sample::Index};
use scene_labeler::{
    bag::{BagWriter, Recording},
    config::Config,
    datasets::{AnnotationSet, LabelledBagArgs, labels::class_list},
    synth::RoomVideo,
    types::{Classes, Frame, Size, UNKNOWN},
    util::files,
};
use serde_json::{Value, json};

use crate::{
    command_outputs::FIRST_STAMP as STAMP,
    support::{
        CommandAssertions, assert_contains_all, get_error_message, make_command,
        make_proptest_config, open_recording,
    },
};

const SECOND_STAMP: &str = "1700000001000000000";
/// `make_mask(1)` as written by pycocotools 2.0.11, with the 3x4 pixels at the bottom left too.
const COCO_COUNTS: &str = "d04d0000X34dL000000000000000000000l8";
/// `make_mask(255)` as written by `mask2rle` of label-studio-sdk 2.1.6.
const LABEL_STUDIO_RLE: [u8; 50] = [
    0, 0, 12, 0, 57, 27, 255, 2, 31, 0, 197, 255, 249, 60, 3, 23, 255, 228, 240, 12, 95, 255, 147,
    192, 49, 127, 254, 79, 0, 197, 255, 249, 60, 3, 23, 255, 228, 240, 12, 95, 255, 147, 192, 49,
    127, 255, 6, 47, 0, 0,
];

type FileList = Vec<(String, Vec<u8>)>;

/// A 32x24 mask that is `id` in the rectangle from (8, 4) to (20, 12), and 0 elsewhere.
fn make_mask(id: u8) -> GrayImage {
    let is_inside = |x, y| (8..20).contains(&x) && (4..12).contains(&y);
    GrayImage::from_fn(32, 24, |x, y| Luma([if is_inside(x, y) { id } else { 0 }]))
}

fn make_text(name: &str, text: impl ToString) -> (String, Vec<u8>) {
    (name.into(), text.to_string().into())
}

/// `STAMP` in `name` stands for the first frame's stamp.
fn make_png(name: &str, image: impl Into<DynamicImage>) -> (String, Vec<u8>) {
    let mut png = std::io::Cursor::new(Vec::new());
    image.into().write_to(&mut png, image::ImageFormat::Png).unwrap();
    (name.replace("STAMP", STAMP), png.into_inner())
}

fn write_files(directory: &Path, files: &FileList) {
    for (name, bytes) in files {
        files::write_new_file(&directory.join(name), bytes).unwrap();
    }
}

/// Opens a two-frame bag with the label topic `topic_mask`. Paths are relative to `files`.
fn open_bag(
    files: &FileList,
    labels: Option<&str>,
    classes: Option<&str>,
    topic_mask: Option<GrayImage>,
) -> Result<(Classes, Vec<GrayImage>)> {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    write_files(directory.path(), files);
    let mut bag = BagWriter::create(&path("bag"))?;
    for seconds in [0.0, 1.0] {
        let frame = RoomVideo::new().render_frame(seconds, Size::new(32, 24)).frame;
        bag.write_frame(&Frame { labels: topic_mask.clone(), ..frame })?;
    }
    bag.finish()?;
    let options = LabelledBagArgs {
        labels: labels.map(path),
        classes: classes.map(path),
        ..Default::default()
    };
    read_all_labels(&options.open(&path("bag"), &Config::default().sensor)?)
}

fn read_all_labels(recording: &Recording) -> Result<(Classes, Vec<GrayImage>)> {
    let classes = Classes::from_names(recording.class_names.iter().map(|(_, name)| name))?;
    let read = |index| Ok(recording.read_frame(index)?.labels.unwrap());
    Ok((classes, recording.get_labelled_indices()?.into_iter().map(read).collect::<Result<_>>()?))
}

fn read_export(files: &FileList) -> Result<(Classes, Vec<GrayImage>)> {
    open_bag(files, Some("."), None, None)
}

/// Asserts that there is one mask, of a wall in the rectangle of `make_mask`, on a background.
#[track_caller]
fn assert_wall_mask(labels: Result<(Classes, Vec<GrayImage>)>) {
    let (classes, masks) = labels.unwrap();
    assert_eq!(
        (classes.find_id("background"), classes.find_id("wall"), classes.len()),
        (Some(0), Some(1), 2)
    );
    assert!(masks == [make_mask(1)], "{masks:?}");
}

fn make_coco(file_name: &str, segmentation: Value) -> Value {
    json!({
        "categories": [{ "id": 7, "name": "wall", "supercategory": "" }],
        "images": [
            { "id": 1, "file_name": file_name.replace("STAMP", STAMP), "width": 32, "height": 24 },
            { "id": 2, "file_name": format!("{SECOND_STAMP}.png"), "width": null, "height": null },
        ],
        "annotations": [{ "image_id": 1, "category_id": 7, "segmentation": segmentation, "area": 96 }],
    })
}

fn make_polygon() -> Value {
    json!([[8, 4, 20, 4, 20.2, 12, 8, 12]])
}

fn make_labelme(shape: Value) -> Value {
    json!({ "shapes": [shape], "imagePath": format!("..\\images\\{STAMP}.png"), "imageWidth": 32, "imageHeight": 24 })
}

fn make_label_studio(url: &str, kind: &str, value: Value) -> Value {
    let result = json!([
        { "type": "choices", "value": { "choices": ["indoor"] } },
        { "type": kind, "original_width": 32, "original_height": 24, "value": value },
    ]);
    json!([
        {
            "data": { "image": url.replace("STAMP", STAMP) },
            "annotations": [{ "result": result }, { "result": [], "was_cancelled": true }],
        },
        { "data": { "image": format!("{SECOND_STAMP}.png") }, "annotations": [], "predictions": [{ "result": result }] },
    ])
}

fn make_brush_export() -> Value {
    let value = json!({ "rle": LABEL_STUDIO_RLE[..], "brushlabels": ["wall"] });
    make_label_studio("/data/upload/3/0a1b2c3d-STAMP.png", "brushlabels", value)
}

#[test]
fn masks_of_0_and_255_are_two_classes() {
    let list = make_text("classes.txt", "background\nwall\n");
    let wide_mask =
        ImageBuffer::from_fn(32, 24, |x, y| Luma([65535 * u16::from(make_mask(1)[(x, y)][0])]));
    let grey_mask = DynamicImage::from(make_mask(255));
    for mask in [grey_mask.to_rgb8().into(), grey_mask, wide_mask.into()] {
        assert_wall_mask(read_export(&vec![list.clone(), make_png("STAMP.png", mask)]));
    }
    let (_, masks) =
        open_bag(&vec![list.clone()], None, Some("classes.txt"), Some(make_mask(255))).unwrap();
    assert!(masks == [make_mask(1), make_mask(1)]);

    let mask = make_png("STAMP.png", make_mask(255));
    assert_wall_mask(read_export(&vec![
        make_text("classes.txt", "0 background\n255 wall"),
        mask.clone(),
    ]));
    let error = get_error_message(read_export(&vec![make_text("classes.txt", "wall"), mask]));
    assert_contains_all(&error, &["255 wall"]);
}

#[test]
fn id_255_is_unlabelled_if_any_mask_has_id_1_or_the_list_says_so() {
    let mask = make_png("STAMP.png", make_mask(255));
    let second_mask = make_png(&format!("{SECOND_STAMP}.png"), make_mask(1));
    for files in [
        vec![make_text("classes.txt", "floor\nwall"), mask.clone(), second_mask],
        vec![make_text("classes.txt", "0 floor\n1 wall\n255 unlabelled"), mask],
    ] {
        assert!(read_export(&files).unwrap().1[0] == make_mask(UNKNOWN));
    }
}

#[test]
fn labelme_voc_export_is_read_with_either_class_file() {
    for mask_directory in ["SegmentationClass", "SegmentationClassPNG"] {
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, 32, 24);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(vec![0, 0, 0, 128, 0, 0]);
        encoder.write_header().unwrap().write_image_data(&make_mask(1)).unwrap();
        let files = vec![
            make_text("labels.txt", "__ignore__\n_background_\nwall\n"),
            make_text("voc/class_names.txt", "_background_\nwall"),
            make_text(&format!("voc/SegmentationClass/{STAMP}.npy"), ""),
            (format!("voc/{mask_directory}/{STAMP}.png"), png),
        ];
        assert_wall_mask(open_bag(&files, Some("voc"), None, None));
        assert_wall_mask(open_bag(&files, Some("voc"), Some("labels.txt"), None));
    }
}

#[test]
fn labelme_json_shapes_are_rasterised() {
    let bitmap = BASE64_STANDARD.encode(make_png("", GrayImage::from_pixel(12, 8, Luma([1]))).1);
    let read_shape = |kind: &str, points: Value| {
        let shape =
            json!({ "label": "wall", "shape_type": kind, "points": points, "mask": bitmap });
        let image = make_png("STAMP.png", RgbImage::new(32, 24));
        read_export(&vec![make_text("a.json", make_labelme(shape)), image])
    };
    assert_wall_mask(read_shape("polygon", json!([[8, 4], [20, 4], [20, 12], [8, 12]])));
    assert_wall_mask(read_shape("rectangle", json!([[20, 12], [8, 4]])));
    assert_wall_mask(read_shape("mask", json!([[8, 4], [19, 11]])));
    for (kind, area) in [("circle", 316), ("line", 100)] {
        let (_, masks) = read_shape(kind, json!([[16, 12], [26, 12]])).unwrap();
        assert_eq!(masks[0].iter().filter(|&&id| id == 1).count(), area, "{kind}");
    }
}

#[test]
fn cvat_masks_are_read_from_nested_directories() {
    let colours = RgbImage::from_fn(32, 24, |x, y| [200 * make_mask(1)[(x, y)][0], 0, 0].into());
    let mut files = vec![
        make_text(
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nbackground:0,0,0::\nwall:200,0,0::\n",
        ),
        make_png("SegmentationClass/work/images/STAMP.png", colours),
        make_png("SegmentationObject/work/images/STAMP.png", make_mask(9)),
    ];
    assert_wall_mask(read_export(&files));
    files.push(make_text(
        "annotations/instances_default.json",
        make_coco("STAMP.png", make_polygon()),
    ));
    assert_contains_all(&get_error_message(read_export(&files)), &["both", "SegmentationClass"]);
    assert_wall_mask(open_bag(&files, Some("annotations/instances_default.json"), None, None));
}

#[test]
fn coco_polygons_and_run_lengths_are_read_in_each_tools_layout() {
    let runs: Vec<_> = [196].into_iter().chain([8, 16].repeat(11)).chain([8, 300]).collect();
    let runs = json!({ "counts": runs, "size": [24, 32] });
    let mut roboflow = make_coco("STAMP_png.rf.5d41402a.jpg", make_polygon());
    roboflow["categories"] = json!([
        { "id": 0, "name": "wall", "supercategory": "none" },
        { "id": 1, "name": "project", "supercategory": "none" },
        { "id": 7, "name": "wall", "supercategory": "project" },
    ]);
    for (name, document) in [
        ("annotations/instances_default.json", make_coco("STAMP.png", make_polygon())),
        ("annotations.json", make_coco("JPEGImages/STAMP.jpg", runs)),
        ("result.json", make_coco("images\\9f8e7d6c__0a1b2c3d-STAMP.png", make_polygon())),
        ("valid/_annotations.coco.json", roboflow),
    ] {
        assert_wall_mask(read_export(&vec![
            make_text(name, document),
            make_text("other.json", "[1]"),
        ]));
    }
    let compressed = make_coco("STAMP.png", json!({ "counts": COCO_COUNTS, "size": [24, 32] }));
    let expected = GrayImage::from_fn(32, 24, |x, y| {
        Luma([make_mask(1)[(x, y)][0] | u8::from(x < 3 && y >= 20)])
    });
    assert!(read_export(&vec![make_text("a.json", compressed)]).unwrap().1 == [expected]);
}

#[test]
fn coco_small_objects_cover_large_ones_and_boxes_are_unlabelled() {
    let mut document = make_coco("STAMP.png", make_polygon());
    document["categories"].as_array_mut().unwrap().push(json!({ "id": 8, "name": "floor" }));
    document["annotations"].as_array_mut().unwrap().extend([
        json!({ "image_id": 1, "category_id": 8, "segmentation": [[-9, -9, 24, -9, 24, 99, -9, 99]], "area": 576 }),
        json!({ "image_id": 1, "category_id": 8, "segmentation": [], "bbox": [0, 20, 32, 4] }),
    ]);
    let mut files = vec![make_text("a.json", document)];
    let read_pixels = |files: &FileList| {
        let (_, masks) = read_export(files)?;
        anyhow::Ok([(10, 5), (0, 0), (30, 0), (30, 22)].map(|position| masks[0][position][0]))
    };
    assert_eq!(read_pixels(&files).unwrap(), [1, 2, 0, UNKNOWN]);
    files.push(make_text("classes.txt", "unlabelled\nfloor\nwall"));
    assert_eq!(read_pixels(&files).unwrap(), [1, 0, UNKNOWN, UNKNOWN]);
    files[1] = make_text("classes.txt", "wall\nceiling");
    assert_contains_all(
        &get_error_message(read_pixels(&files)),
        &["'floor' is not in the class list"],
    );
}

#[test]
fn invalid_json_export_errors_name_file_and_cause() {
    let complete = make_coco("STAMP.png", make_polygon()).to_string();
    for (text, cause) in [
        (complete[..50].to_owned(), "EOF"),
        (make_coco("STAMP.png", json!([])).to_string(), "no segmentation"),
        (
            make_coco("STAMP.png", json!({ "counts": [1, 2], "size": [24, 32] })).to_string(),
            "3 pixels",
        ),
        (make_coco("frame.png", make_polygon()).to_string(), "not named by a stamp"),
        (complete.replace(":32", ":99999"), "limit"),
    ] {
        assert_contains_all(
            &get_error_message(read_export(&vec![make_text("a.json", text)])),
            &["a.json", cause],
        );
    }
}

#[test]
fn label_studio_json_is_read_and_its_unnamed_pngs_are_refused() {
    let layer = make_png("task-1-annotation-1-by-1-tag-wall-0.png", make_mask(255));
    assert_contains_all(
        &get_error_message(read_export(&vec![layer.clone()])),
        &["Label Studio", "JSON"],
    );
    assert_wall_mask(read_export(&vec![layer, make_text("project.json", make_brush_export())]));
    let points = json!([[25, 16.7], [62.5, 16.7], [62.5, 50], [25, 50]]);
    for url in ["/data/local-files/?d=images%5CSTAMP.png", "s3://bucket/STAMP.png?signature=1"] {
        let value = json!({ "points": points, "polygonlabels": ["wall"] });
        assert_wall_mask(read_export(&vec![make_text(
            "a.json",
            make_label_studio(url, "polygonlabels", value),
        )]));
    }
}

#[test]
fn roboflow_masks_are_read_for_a_bag_and_by_import() {
    let stretched = GrayImage::from_fn(96, 96, |x, y| make_mask(1)[(x / 3, y / 4)]);
    let mut files = vec![
        make_text(
            "README.roboflow.txt",
            "* Resize to 96x96 (Stretch)\n\nNo image augmentation techniques were applied.",
        ),
        make_text("train/_classes.csv", "Pixel Value, Class\n0, background\n1, wall"),
        make_png("train/STAMP_png.rf.5d41402a.jpg", RgbImage::new(96, 96)),
        make_png("train/STAMP_png.rf.5d41402a_mask.png", stretched.clone()),
    ];
    assert_wall_mask(read_export(&files));
    assert_wall_mask(open_bag(&files, Some("train"), None, None));
    for step in ["The following augmentation was applied", "* Resize to 96x96 (Fit (black edges))"]
    {
        files[0] = make_text("README.roboflow.txt", step);
        assert_contains_all(&get_error_message(read_export(&files)), &[step, "import folder"]);
    }

    let directory = tempfile::tempdir().unwrap();
    write_files(directory.path(), &files);
    make_command(directory.path(), "import folder train bag").expect_success();
    let recording = open_recording(&directory.path().join("bag"));
    assert!(recording.frame_count() == 1 && read_all_labels(&recording).unwrap().1 == [stretched]);
}

#[test]
fn class_tables_are_read_as_spreadsheets_save_them() {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    let read_names = |bytes: &[u8]| {
        fs::write(file.path(), bytes).unwrap();
        class_list::read_scheme(file.path()).map(|scheme| scheme.get_source_names())
    };
    let utf16 = "\u{feff}id\tname\r\n0\tfloor\r\n1\tfork lift\r\n".encode_utf16();
    let utf16: Vec<_> = utf16.flat_map(u16::to_le_bytes).collect();
    for bytes in [
        &b"0,floor\n1,fork lift"[..],
        b"sep=;\r\nMy classes;\r\n;\r\nClass;Pixel Value\r\nfork lift;1\r\n;\r\nfloor;0.0\r\n",
        b"name,r,g,b\nfloor,0,0,0\n\"fork lift\",9,9,9",
        b"Class\n# a comment\nfloor\nfork lift",
        &utf16,
    ] {
        assert_eq!(read_names(bytes).unwrap(), [(0, "floor".into()), (1, "fork lift".into())]);
    }
    for (bytes, cause) in [
        (&b"id,name\n0,floor\n300,wall"[..], "line 3"),
        (b"id,name\n0,floor\n1,fork,lift", "line 3"),
        (b"id,name\n0,floor\n0,wall", "unique"),
        (b"name,r,g,b\n#REF!,0,0,0\nwall,1,1,1", "line 2"),
        (b"id,name\n0,floor\0", "control character"),
        (b"floor\nt\xfcr", "UTF-8"),
    ] {
        assert_contains_all(&get_error_message(read_names(bytes)), &[cause]);
    }
}

fn read_json_masks(bytes: &[u8]) -> Result<Vec<GrayImage>> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.json"), bytes).unwrap();
    let annotations = AnnotationSet::open(directory.path(), None, None)?;
    let paths = annotations.match_images(|name| Some(name.to_owned()), "")?;
    paths.values().map(|path| annotations.read(path)).collect()
}

proptest! {
    #![proptest_config(make_proptest_config(300))]

    #[test]
    fn mutated_exports_do_not_panic(
        seed: Index,
        mutations in prop::collection::vec((any::<Index>(), prop::sample::select(&b"0129-eoX"[..])), 1..4),
    ) {
        let seeds = [
            make_coco("STAMP.png", make_polygon()),
            make_coco("STAMP.png", json!({ "counts": COCO_COUNTS, "size": [24, 32] })),
            make_labelme(json!({ "label": "a", "shape_type": "circle", "points": [[1000, 1000], [123456, 9]] })),
            make_brush_export(),
        ];
        let mut bytes = seed.get(&seeds).to_string().into_bytes();
        let digits: Vec<_> = (0..bytes.len()).filter(|&index| bytes[index].is_ascii_digit()).collect();
        mutations.iter().for_each(|(index, byte)| bytes[*index.get(&digits)] = *byte);
        let _ = read_json_masks(&bytes);
    }

    #[test]
    fn triangle_has_exactly_the_pixels_whose_centres_it_contains(
        coordinates in prop::array::uniform6(-20.0..50.0f64),
    ) {
        let document = make_coco("STAMP.png", json!([coordinates]));
        let masks = read_json_masks(document.to_string().as_bytes()).unwrap();
        let (vertices, _) = coordinates.as_chunks::<2>();
        for (x, y, id) in masks[0].enumerate_pixels() {
            let sides = [0, 1, 2].map(|index| {
                let ([x0, y0], [x1, y1]) = (vertices[index], vertices[(index + 1) % 3]);
                (x1 - x0) * (f64::from(y) + 0.5 - y0) > (y1 - y0) * (f64::from(x) + 0.5 - x0)
            });
            prop_assert_eq!(id[0] == 1, sides == [sides[0]; 3]);
        }
    }
}
