//! Writers for all bag formats, which reproduce the file layout of the original recorders.

use std::{io::Write, path::Path};

use mcap::records::MessageHeader;
use rusqlite::{Connection, params};

/// A serialized message with its topic, ROS 1 type name and log time in nanoseconds.
#[derive(Clone)]
pub struct BagEntry {
    pub topic: &'static str,
    pub message_type: &'static str,
    pub log_time: u64,
    pub data: Vec<u8>,
}

fn list_topics(entries: &[BagEntry]) -> Vec<(&'static str, &'static str)> {
    let mut topics: Vec<_> =
        entries.iter().map(|entry| (entry.topic, entry.message_type)).collect();
    topics.sort_unstable();
    topics.dedup();
    topics
}

fn get_topic_id(entries: &[BagEntry], entry: &BagEntry) -> u32 {
    1 + list_topics(entries).iter().position(|(name, _)| *name == entry.topic).unwrap() as u32
}

/// `chunk_size: None` disables chunking, like rosbag2's `fastwrite` preset.
pub fn encode_mcap(
    entries: &[BagEntry],
    compression: Option<mcap::Compression>,
    chunk_size: Option<u64>,
) -> Vec<u8> {
    let options =
        mcap::WriteOptions::new().profile("ros2").compression(compression).compression_threads(0);
    let options = options.use_chunks(chunk_size.is_some()).chunk_size(chunk_size);
    let mut writer = options.create(std::io::Cursor::new(Vec::new())).unwrap();
    for (topic, message_type) in list_topics(entries) {
        let schema =
            writer.add_schema(&message_type.replace('/', "/msg/"), "ros2msg", b"").unwrap();
        writer.add_channel(schema, topic, "cdr", &Default::default()).unwrap();
    }
    for entry in entries {
        let channel_id = get_topic_id(entries, entry) as u16;
        let header = MessageHeader {
            channel_id,
            sequence: 0,
            log_time: entry.log_time,
            publish_time: entry.log_time,
        };
        writer.write_to_known_channel(&header, &entry.data).unwrap();
    }
    writer.finish().unwrap();
    writer.into_inner().into_inner()
}

/// Returns the open connection, so that a test can copy the files of an unclosed database.
pub fn write_sqlite(path: &Path, entries: &[BagEntry], journal_mode: &str) -> Connection {
    let database = Connection::open(path).unwrap();
    database.pragma_update(None, "journal_mode", journal_mode).unwrap();
    let tables = "PRAGMA synchronous = OFF;
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
            serialization_format TEXT NOT NULL, offered_qos_profiles TEXT NOT NULL);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER NOT NULL,
            timestamp INTEGER NOT NULL, data BLOB NOT NULL);
        CREATE INDEX timestamp_idx ON messages (timestamp ASC);";
    database.execute_batch(tables).unwrap();
    for (topic, message_type) in list_topics(entries) {
        let row = params![topic, message_type.replace('/', "/msg/")];
        database.execute("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr', '')", row).unwrap();
    }
    for entry in entries {
        let row = params![get_topic_id(entries, entry), entry.log_time as i64, entry.data];
        database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row).unwrap();
    }
    database
}

pub fn encode_sqlite(entries: &[BagEntry]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    drop(write_sqlite(&directory.path().join("db"), entries, "MEMORY"));
    std::fs::read(directory.path().join("db")).unwrap()
}

pub fn prefix_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn encode_fields(fields: &[(&str, &[u8])]) -> Vec<u8> {
    fields
        .iter()
        .flat_map(|(name, value)| prefix_length(&[name.as_bytes(), b"=", value].concat()))
        .collect()
}

fn encode_record(op: u8, header: &[(&str, &[u8])], data: &[u8]) -> Vec<u8> {
    [prefix_length(&encode_fields(&[&[("op", &[op][..])], header].concat())), prefix_length(data)]
        .concat()
}

fn encode_time(nanoseconds: u64) -> Vec<u8> {
    [nanoseconds / 1_000_000_000, nanoseconds % 1_000_000_000]
        .map(|part| (part as u32).to_le_bytes())
        .concat()
}

/// Writes `messages_per_chunk` messages per chunk. `killed` simulates a killed recorder: the bag
/// has no index, and its last chunk has zero lengths.
pub fn encode_ros1(
    entries: &[BagEntry],
    codec: &str,
    messages_per_chunk: usize,
    killed: bool,
) -> Vec<u8> {
    let connection = |(id, (topic, message_type)): (u32, (&str, &str))| {
        encode_record(
            7,
            &[("conn", &id.to_le_bytes()), ("topic", topic.as_bytes())],
            &encode_fields(&[("type", message_type.as_bytes())]),
        )
    };
    let connections: Vec<u8> = (1..).zip(list_topics(entries)).flat_map(connection).collect();
    let (mut body, mut index, chunk_count) =
        (Vec::new(), connections.clone(), entries.len().div_ceil(messages_per_chunk));
    for (chunk_index, group) in entries.chunks(messages_per_chunk).enumerate() {
        let id = |entry| get_topic_id(entries, entry).to_le_bytes();
        let mut uncompressed = if chunk_index == 0 { connections.clone() } else { Vec::new() };
        uncompressed.extend(group.iter().flat_map(|entry| {
            encode_record(
                2,
                &[("conn", &id(entry)), ("time", &encode_time(entry.log_time))],
                &entry.data,
            )
        }));
        let chunk = |size: usize, data: &[u8]| {
            encode_record(
                5,
                &[("compression", codec.as_bytes()), ("size", &(size as u32).to_le_bytes())],
                data,
            )
        };
        if killed && chunk_index + 1 == chunk_count {
            body.extend([chunk(0, &[]), compress_chunk(codec, &uncompressed)].concat());
        } else {
            body.extend(chunk(uncompressed.len(), &compress_chunk(codec, &uncompressed)));
        }
        let times = group.iter().map(|entry| entry.log_time);
        let (start, end) =
            (encode_time(times.clone().min().unwrap()), encode_time(times.max().unwrap()));
        let counts: Vec<u8> =
            group.iter().flat_map(|entry| [id(entry), 1u32.to_le_bytes()].concat()).collect();
        index.extend(encode_record(6, &[("start_time", &start), ("end_time", &end)], &counts));
    }
    let encode_file_header = |position: usize| {
        let header = [
            ("index_pos", &(position as u64).to_le_bytes()[..]),
            ("chunk_count", &(chunk_count as u32).to_le_bytes()),
        ];
        [b"#ROSBAG V2.0\n", &encode_record(3, &header, &[b' '; 64])[..]].concat()
    };
    if killed {
        [encode_file_header(0), body].concat()
    } else {
        [encode_file_header(encode_file_header(0).len() + body.len()), body, index].concat()
    }
}

fn compress_chunk(codec: &str, uncompressed: &[u8]) -> Vec<u8> {
    match codec {
        "lz4" => {
            let mut encoder = lz4::EncoderBuilder::new().build(Vec::new()).unwrap();
            encoder.write_all(uncompressed).unwrap();
            encoder.finish().0
        }
        "bz2" => {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            encoder.write_all(uncompressed).unwrap();
            encoder.finish().unwrap()
        }
        _ => uncompressed.to_vec(),
    }
}
