//! All bag formats: intact, truncated, corrupted and not closed.

use std::{collections::BTreeMap, fs, path::Path};

use mcap::Compression;
use rand::Rng;
use scene_labeler::{
    bag::Bag,
    messages::{DepthScales, PixelBuffer},
    types::{RgbImage, Size, resize_colour},
};
use serde_json::Value;

use crate::{
    containers::{self, BagEntry},
    support::{
        CommandAssertions, assert_contains_all, get_data_path, get_error_message, list_directory,
        make_command, make_rng, open_recording,
    },
};

type MessagesByTime = BTreeMap<u64, Vec<u8>>;

/// Random payloads are incompressible, so codecs store them verbatim and they can be located.
fn make_entries() -> Vec<BagEntry> {
    let mut rng = make_rng(1);
    let mut entry = |index: u64| {
        let (topic, length) =
            if index.is_multiple_of(3) { ("/large", 20_000) } else { ("/small", 300) };
        BagEntry {
            topic,
            message_type: "std_msgs/String",
            log_time: 1_000_000 * index,
            data: (0..length).map(|_| rng.random()).collect(),
        }
    };
    (0..90).map(&mut entry).collect()
}

fn encode_all_formats(entries: &[BagEntry]) -> Vec<(&'static str, Vec<u8>)> {
    let compressed = |entry: &BagEntry| BagEntry {
        data: zstd::encode_all(&*entry.data, 1).unwrap(),
        ..entry.clone()
    };
    let compressed: Vec<_> = entries.iter().map(compressed).collect();
    let (uncompressed, database) =
        (containers::encode_mcap(entries, None, Some(200_000)), containers::encode_sqlite(entries));
    vec![
        ("unchunked.mcap", containers::encode_mcap(entries, None, None)),
        ("zstd.mcap", containers::encode_mcap(entries, Some(Compression::Zstd), Some(200_000))),
        ("lz4.mcap", containers::encode_mcap(entries, Some(Compression::Lz4), Some(200_000))),
        ("file.mcap.zstd", zstd::encode_all(&*uncompressed, 1).unwrap()),
        ("plain.mcap", uncompressed),
        ("messages.db3", containers::encode_sqlite(&compressed)),
        ("file.db3.zstd", zstd::encode_all(&*database, 1).unwrap()),
        ("plain.db3", database),
        ("plain.bag", containers::encode_ros1(entries, "none", 30, false)),
        ("lz4.bag", containers::encode_ros1(entries, "lz4", 30, false)),
        ("bz2.bag", containers::encode_ros1(entries, "bz2", 30, false)),
    ]
}

/// Returns the messages by log time and the data-loss reports. Asserts that a random-access read
/// returns the same bytes as the scan.
fn read_bag(path: &Path) -> anyhow::Result<(MessagesByTime, Vec<String>)> {
    let (bag, mut messages) = (Bag::open(path)?, BTreeMap::new());
    bag.scan(
        "reading",
        |_| true,
        |message| {
            assert!(bag.read(message.location)? == message.data);
            Ok(messages.insert(message.log_time, message.data.to_vec()).is_none())
        },
    )?;
    Ok((messages, bag.get_data_losses()))
}

fn index_by_time(entries: &[BagEntry]) -> MessagesByTime {
    entries.iter().map(|entry| (entry.log_time, entry.data.clone())).collect()
}

#[test]
fn all_formats_return_same_messages_and_counts() {
    let (directory, entries) = (tempfile::tempdir().unwrap(), make_entries());
    for (name, bytes) in encode_all_formats(&entries) {
        let path = directory.path().join(format!("what? #100% {name}"));
        fs::write(&path, bytes).unwrap();
        assert!(read_bag(&path).unwrap() == (index_by_time(&entries), Vec::new()), "{name}");
        let bag = Bag::open(&path).unwrap();
        let topics: Vec<_> = bag
            .topics()
            .iter()
            .map(|(topic, count)| (&*topic.name, &*topic.message_type, *count))
            .collect();
        assert_eq!(
            topics,
            [("/large", "std_msgs/msg/String", 30), ("/small", "std_msgs/msg/String", 60)],
            "{name}"
        );
    }
}

/// End offset of the last 8-byte window of `message` that occurs in `file`, else the file length.
fn find_end_offset(file: &[u8], offsets: &BTreeMap<&[u8], usize>, message: &[u8]) -> usize {
    let ends = message.windows(8).filter_map(|window| offsets.get(window).map(|offset| offset + 8));
    ends.max().unwrap_or(file.len())
}

/// A message is recoverable if its bytes, and the rest of its codec block or database page, precede
/// the truncation offset. `--nocapture` prints the recovered counts.
#[test]
fn bag_cut_at_100_offsets_returns_recoverable_messages_and_reports_loss() {
    let (directory, entries, mut rng) = (tempfile::tempdir().unwrap(), make_entries(), make_rng(2));
    let expected = index_by_time(&entries);
    for (name, bytes) in encode_all_formats(&entries) {
        let block_size = match name {
            "unchunked.mcap" | "plain.mcap" | "plain.bag" => 0,
            // SQLite appends a leaf after its first row's overflow pages; it holds several rows.
            "plain.db3" | "messages.db3" => 3 * 4096,
            "lz4.mcap" | "lz4.bag" => 64 << 10,
            _ => 140 << 10,
        };
        let offsets: BTreeMap<_, _> = bytes.windows(8).zip(0..).collect();
        let ends: Vec<_> = entries
            .iter()
            .map(|entry| (entry.log_time, find_end_offset(&bytes, &offsets, &entry.data)))
            .collect();
        let (path, mut recovered_count, mut preceding_count) = (directory.path().join(name), 0, 0);
        for cut_offset in (0..100).map(|_| rng.random_range(0..bytes.len())) {
            fs::write(&path, &bytes[..cut_offset]).unwrap();
            let (actual, losses) = read_bag(&path)
                .unwrap_or_else(|error| (BTreeMap::new(), vec![format!("{error:#}")]));
            assert!(
                actual.iter().all(|(time, data)| expected[time] == *data),
                "{name} at {cut_offset}"
            );
            // bzip2 permutes a block's bytes, so estimate each message's offset from its index.
            let end = |&(time, end): &(u64, usize)| {
                if name == "bz2.bag" {
                    (time as usize / 1_000_000 + 1) * bytes.len() / 90
                } else {
                    end
                }
            };
            let lost = ends.iter().find(|entry| {
                end(entry) + block_size <= cut_offset && !actual.contains_key(&entry.0)
            });
            assert_eq!(lost, None, "{name} at {cut_offset}");
            assert!(
                actual.len() == expected.len() || losses.iter().any(|loss| loss.contains(name)),
                "{name} at {cut_offset}"
            );
            recovered_count += actual.len();
            preceding_count += ends.iter().filter(|entry| end(entry) <= cut_offset).count();
        }
        println!(
            "{name}: {recovered_count} messages read, of {preceding_count} that precede the truncation offsets"
        );
    }
}

#[test]
fn unclosed_bag_is_read_completely_and_not_modified() {
    let (directory, entries) = (tempfile::tempdir().unwrap(), make_entries());
    let [open, copied] = ["open", "left"].map(|name| directory.path().join(name));
    [&open, &copied].iter().for_each(|path| fs::create_dir(path).unwrap());
    let _recorder = containers::write_sqlite(&open.join("bag_0.db3"), &entries, "WAL");
    for name in ["bag_0.db3", "bag_0.db3-wal"] {
        fs::copy(open.join(name), copied.join(name)).unwrap();
    }
    let contents = || {
        list_directory(&copied)
            .into_iter()
            .map(|name| (fs::read(copied.join(&name)).unwrap(), name))
            .collect::<Vec<_>>()
    };
    let before = contents();
    assert!(before[0].0.len() < 100_000, "most data must be in the write-ahead log");
    assert!(read_bag(&copied).unwrap().0 == index_by_time(&entries));
    assert!(contents() == before);

    for codec in ["none", "lz4", "bz2"] {
        fs::write(open.join("bag.active"), containers::encode_ros1(&entries, codec, 40, true))
            .unwrap();
        let (actual, losses) = read_bag(&open.join("bag.active")).unwrap();
        assert!(actual == index_by_time(&entries) && losses.len() == 1, "{codec}: {losses:?}");
    }
}

#[test]
fn split_bag_is_read_in_order_and_reports_missing_files() {
    let (directory, entries) = (tempfile::tempdir().unwrap(), make_entries());
    let write = |name: &str, bytes: &[u8]| fs::write(directory.path().join(name), bytes).unwrap();
    for (number, part) in [2, 9, 10].into_iter().zip(entries.chunks(30)) {
        write(&format!("bag_{number}.db3"), &containers::encode_sqlite(part));
    }
    write("bag_10.db3.zstd", &[0x28, 0xb5, 0x2f, 0xfd]);
    write("._bag_2.db3", b"from a Mac");
    write("bag_11.db3", b"");
    write(
        "metadata.yaml",
        b"rosbag2_bagfile_information: {relative_file_paths: [bag/bag_1.db3, bag/bag_2.db3]}",
    );
    for path in [directory.path().to_owned(), directory.path().join("metadata.yaml")] {
        let (bag, mut times) = (Bag::open(&path).unwrap(), Vec::new());
        bag.scan(
            "reading",
            |_| true,
            |message| {
                times.push(message.log_time);
                Ok(true)
            },
        )
        .unwrap();
        assert!(times.iter().eq(index_by_time(&entries).keys()));
        assert_eq!(bag.get_data_losses().len(), 2);
        assert_contains_all(
            &bag.get_data_losses().concat(),
            &["bag_1.db3 is listed", "bag_11.db3 is skipped"],
        );
    }
}

#[test]
fn corrupt_chunk_loses_only_its_own_messages() {
    let (directory, entries) = (tempfile::tempdir().unwrap(), make_entries());
    let mut bytes = containers::encode_mcap(&entries, None, Some(100_000));
    bytes[5000] ^= 1;
    fs::write(directory.path().join("bag.mcap"), bytes).unwrap();
    let (actual, losses) = read_bag(directory.path()).unwrap();
    assert!(actual.len() > 70 && actual == index_by_time(&entries[90 - actual.len()..]));
    assert_contains_all(&losses.concat(), &["bag.mcap is corrupt"]);
}

#[test]
fn data_above_decompression_limit_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    // A zstd frame that declares 600 MiB, and a chunk that declares 4 GiB.
    let data = [&[0x28, 0xb5, 0x2f, 0xfd, 0x80, 0][..], &(600u32 << 20).to_le_bytes()].concat();
    let oversized = [BagEntry { data, ..make_entries().remove(0) }];
    let mut chunk = containers::encode_ros1(&oversized, "lz4", 1, false);
    let size = chunk.windows(5).position(|field| field == b"size=").unwrap() + 5;
    chunk[size..size + 4].fill(255);
    for bytes in [containers::encode_mcap(&oversized, None, None), chunk] {
        fs::write(directory.path().join("bag"), bytes).unwrap();
        let (actual, losses) = read_bag(&directory.path().join("bag")).unwrap();
        assert!(actual.is_empty());
        assert_contains_all(&losses.concat(), &["exceeds the limit"]);
    }
    fs::write(directory.path().join("bag"), "a picture, perhaps").unwrap();
    assert_contains_all(
        &get_error_message(read_bag(&directory.path().join("bag"))),
        &["is not MCAP, sqlite3 or a ROS 1 bag"],
    );
}

#[test]
fn ros1_bag_ordered_by_topic_is_synchronized_by_stamp() {
    let header = |index: u32| {
        [
            [0, 5, index * 100_000_000 % 1_000_000_000].map(u32::to_le_bytes).concat(),
            containers::prefix_length(b"/eye"),
        ]
        .concat()
    };
    let size = [3u32, 4].map(u32::to_le_bytes).concat();
    let image = |encoding: &str, bytes: u32| {
        let pixels = containers::prefix_length(&vec![9; 12 * bytes as usize]);
        [
            &size[..],
            &containers::prefix_length(encoding.as_bytes()),
            &[0],
            &(4 * bytes).to_le_bytes(),
            &pixels,
        ]
        .concat()
    };
    let k = [4.0, 0.0, 1.5, 0.0, 4.0, 1.0, 0.0, 0.0, 1.0].map(f64::to_le_bytes).concat();
    let info = [&size[..], &[0; 8], &k, &[0; 21 * 8 + 25]].concat();
    let mut entries = Vec::new();
    for (topic, kind, body) in [
        ("/rgb", "sensor_msgs/Image", image("rgb8", 3)),
        ("/depth", "sensor_msgs/Image", image("16UC1", 2)),
        ("/info", "sensor_msgs/CameraInfo", info),
    ] {
        entries.extend((0..100u32).map(|index| {
            let mut data = [header(index % 10), body.clone()].concat();
            data[4] += index as u8 / 10;
            BagEntry { topic, message_type: kind, log_time: u64::from(index) * 100_000_000, data }
        }));
    }
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.bag"), containers::encode_ros1(&entries, "lz4", 50, false))
        .unwrap();
    let recording = open_recording(&directory.path().join("a.bag"));
    assert_eq!((recording.frame_count(), recording.dropped_count), (100, 0));
    let frame = recording.read_frame(99).unwrap();
    assert_eq!(
        (frame.header.stamp.0, frame.camera.fx, frame.depth.unwrap()[(0, 0)][0]),
        (14_900_000_000, 4.0, 2313.0 * 0.001)
    );
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_info_reports_expected_counts_for_third_party_bags() {
    let directory = get_data_path("bags");
    let bags: BTreeMap<String, Value> =
        serde_json::from_slice(&fs::read(directory.join("expected.json")).unwrap()).unwrap();
    assert!(bags.len() >= 20);
    for (name, expected) in bags {
        let info = make_command(&directory, "info --json").arg(&name).expect_json();
        let counts =
            info["topics"].as_array().unwrap().iter().map(|topic| {
                (topic["name"].as_str().unwrap().to_owned(), topic["messages"].clone())
            });
        assert_eq!(Value::Object(counts.collect()), expected["messages"], "{name}");

        let (bag, mut scanned_count) = (Bag::open(&directory.join(&name)).unwrap(), 0);
        bag.scan(
            "reading",
            |_| true,
            |_| {
                scanned_count += 1;
                Ok(true)
            },
        )
        .unwrap();
        assert_eq!(
            (scanned_count, bag.get_data_losses()),
            (bag.topics().values().sum(), Vec::new()),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_label_command_suggested_by_info_processes_realsense_bag() {
    let bag = get_data_path("bags/librealsense/single_depth_color_640x480.bag");
    let directory = tempfile::tempdir().unwrap();
    let info = make_command(directory.path(), "info --json").arg(&bag).expect_json();
    let arguments = shlex::split(info["label"].as_str().unwrap()).unwrap();
    let stderr = make_command(directory.path(), "").args(&arguments[1..]).output().unwrap().stderr;
    assert_contains_all(
        &String::from_utf8(stderr).unwrap(),
        &["Depth_0/image/data, registered here"],
    );
    assert_eq!(list_directory(&directory.path().join("masks/mask")), ["360713523000.png"]);
}

#[test]
#[ignore = "needs the real data in SCENE_LABELER_DATA"]
fn real_data_compressed_images_match_raw_images_in_real_bag() {
    let directory = get_data_path("bags/ctu-ros-utils");
    let check_topic = |file: &str, substring: &str, check: &mut dyn FnMut(PixelBuffer)| {
        let (bag, mut count) = (Bag::open(&directory.join(file)).unwrap(), 0);
        bag.scan(
            "reading",
            |topic| topic.name.contains(substring),
            |message| {
                check(message.topic.decode_pixels(message.data)?);
                count += 1;
                Ok(true)
            },
        )
        .unwrap();
        assert_eq!(count, 1);
    };
    let (mut depths, mut colours) = (Vec::new(), Vec::new());
    for file in ["raw.bag", "compressed.bag", "compressedDepth.bag"] {
        check_topic(file, "depth", &mut |pixels| {
            depths.push(pixels.to_depth(DepthScales { integer: 0.001, float: 1.0 }).unwrap())
        });
    }
    assert!(depths[0] == depths[1] && depths[0] == depths[2]);
    for file in ["raw.bag", "compressed.bag"] {
        check_topic(file, "hand_color", &mut |pixels| colours.push(pixels.to_rgb().unwrap()));
    }
    let downsample = |image: &RgbImage| resize_colour(image, Size::new(16, 12)).into_raw();
    assert!(
        downsample(&colours[0])
            .iter()
            .zip(downsample(&colours[1]))
            .all(|(a, b)| a.abs_diff(b) <= 3)
    );
}
