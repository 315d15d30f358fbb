//! ROS 1 bag format 2.0. A record is a header and data, and a header is a list of `name=value`
//! fields. The header, the data and each field have a 32-bit length prefix.

use std::collections::HashMap;

use anyhow::Result;

use super::{
    BagChannel,
    chunked::{
        BagRecord, CompressedChunk, FileIndex, RecordBlock, RecordFormat, report_truncation,
    },
    file::BagFile,
};
use crate::messages::ros1::{take_array, take_sequence};

const MESSAGE: u8 = 2;
const CHUNK: u8 = 5;
const CHUNK_INFO: u8 = 6;
const CONNECTION: u8 = 7;
/// Upper bound on the size of a record header, whose longest field is a topic name.
const MAX_HEADER_BYTES: u64 = 2048;

#[derive(Default)]
pub struct Ros1Format;

#[derive(Clone, Copy)]
struct HeaderFields<'a>(&'a [u8]);

impl<'a> HeaderFields<'a> {
    fn get(mut self, name: &str) -> Option<&'a [u8]> {
        std::iter::from_fn(|| take_sequence(&mut self.0))
            .find_map(|field| field.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }

    fn get_str(self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.get(name)?).ok()
    }

    fn get_opcode(self) -> Option<u8> {
        self.get("op")?.first().copied()
    }

    fn get_u32(self, name: &str) -> Option<u32> {
        take_array(&mut self.get(name)?).map(u32::from_le_bytes)
    }

    /// Returns the time field `name` in nanoseconds.
    fn get_time(self, name: &str) -> Option<u64> {
        let mut time = self.get(name)?;
        let mut next_u32 = || take_array(&mut time).map(u32::from_le_bytes).map(u64::from);
        Some(next_u32()? * 1_000_000_000 + next_u32()?)
    }
}

fn split_record<'a>(records: &mut &'a [u8]) -> Option<(HeaderFields<'a>, &'a [u8])> {
    Some((HeaderFields(take_sequence(records)?), take_sequence(records)?))
}

fn parse_connection(header: HeaderFields, data: &[u8]) -> Option<(u32, BagChannel)> {
    let (topic, message_type) = (header.get_str("topic")?, HeaderFields(data).get_str("type")?);
    Some((header.get_u32("conn")?, BagChannel::new(topic, message_type, "ros1")))
}

/// The bag header's `index_pos` and `chunk_count`. `None` if the bag is unfinalized or truncated.
fn read_index_position(file: &BagFile) -> Option<(u64, u32)> {
    let head = file.read_bytes(Ros1Format::MAGIC.len() as u64, MAX_HEADER_BYTES).ok()?;
    let header = HeaderFields(take_sequence(&mut &head[..])?);
    let position = u64::from_le_bytes(take_array(&mut header.get("index_pos")?)?);
    Some((position, header.get_u32("chunk_count")?))
        .filter(|_| (1..=file.length).contains(&position))
}

impl RecordFormat for Ros1Format {
    const MAGIC: &[u8] = b"#ROSBAG V2.0\n";

    fn read_index(file: &BagFile) -> Option<FileIndex> {
        let (position, chunk_count) = read_index_position(file)?;
        let bytes = file.read_bytes(position, u64::MAX).ok()?;
        let (mut rest, mut index, mut counts) = (&bytes[..], FileIndex::default(), HashMap::new());
        while let Some((header, data)) = split_record(&mut rest) {
            if header.get_opcode()? == CONNECTION {
                index.channels.extend([parse_connection(header, data)?]);
            } else if header.get_opcode()? == CHUNK_INFO {
                let times = [header.get_time("start_time")?, header.get_time("end_time")?];
                index.chunk_times.push(times);
                for pair in data.as_chunks::<4>().0.chunks_exact(2) {
                    let [id, count] = [pair[0], pair[1]].map(u32::from_le_bytes);
                    *counts.entry(id).or_default() += u64::from(count);
                }
            }
        }
        (index.chunk_times.len() == chunk_count as usize)
            .then_some(FileIndex { message_counts: Some(counts), ..index })
    }

    fn read_block(file: &BagFile, offset: u64) -> Result<Option<RecordBlock>> {
        if offset == file.length && read_index_position(file).is_some() {
            return Ok(None);
        }
        let head = file.read_bytes(offset, MAX_HEADER_BYTES)?;
        let mut rest = &head[..];
        let header = take_sequence(&mut rest).map(HeaderFields);
        let header = header.filter(|header| header.get_opcode().is_some());
        let Some((header, length)) = header.zip(take_array(&mut rest).map(u32::from_le_bytes))
        else {
            report_truncation(file, offset);
            return Ok(None);
        };
        let start = offset + (head.len() - rest.len()) as u64;
        let mut next = start + u64::from(length);
        let records = match header.get_opcode() {
            Some(MESSAGE | CONNECTION) if next <= file.length => {
                file.read_bytes(offset, next - offset)?
            }
            Some(CHUNK) => {
                // The recorder writes a chunk's lengths only when it closes the chunk.
                if length == 0 && read_index_position(file).is_none() {
                    next = u64::MAX;
                }
                let size = header.get_u32("size").filter(|_| next <= file.length);
                let codec = header.get_str("compression").unwrap_or("");
                let compressed = file.read_bytes(start, next - start)?;
                let expected = size.map(|size| (size.into(), 0));
                CompressedChunk { offset, codec, compressed, expected }.decompress(file)?
            }
            _ => Vec::new(),
        };
        Ok(Some(RecordBlock { records, next_offset: next }))
    }

    fn parse_record<'a>(&mut self, records: &mut &'a [u8]) -> Option<BagRecord<'a>> {
        let mut rest = *records;
        let (header, bytes) = split_record(&mut rest)?;
        let record = match header.get_opcode()? {
            MESSAGE => BagRecord::Message {
                channel_id: header.get_u32("conn")?,
                log_time: header.get_time("time")?,
                bytes,
            },
            CONNECTION => parse_connection(header, bytes)
                .map(|(id, channel)| BagRecord::Channel(id, channel))?,
            _ => BagRecord::Other,
        };
        *records = rest;
        Some(record)
    }
}
