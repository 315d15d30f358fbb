//! The MCAP format. A record is an opcode, a 64-bit length and a body.

use std::{
    collections::HashMap,
    io::{Read, Seek},
};

use anyhow::Result;
use mcap::{
    read::parse_record,
    records::{Channel, ChunkIndex, Record, op},
    sans_io::{SummaryReadEvent, SummaryReader, SummaryReaderOptions},
};

use super::{
    BagChannel,
    chunked::{
        BagRecord, CompressedChunk, FileIndex, RecordBlock, RecordFormat, report_truncation,
    },
    file::BagFile,
};
use crate::messages::ros1::{take_array, take_sequence};

const PREFIX_BYTES: u64 = 9;
/// Upper bound on the size of a record prefix plus a chunk header.
const MAX_HEADER_BYTES: u64 = 128;
const MAX_SUMMARY_RECORD_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct McapFormat {
    /// Message type names by schema id.
    schemas: HashMap<u16, String>,
}

fn parse_prefix(bytes: &mut &[u8]) -> Option<(u8, u64)> {
    Some((take_array::<1>(bytes)?[0], u64::from_le_bytes(take_array(bytes)?)))
}

/// Returns the uncompressed size, its CRC, the codec and the compressed size.
fn parse_chunk_header<'a>(bytes: &mut &'a [u8]) -> Option<(u64, u32, &'a str, u64)> {
    let _times = take_array::<16>(bytes)?;
    let size = u64::from_le_bytes(take_array(bytes)?);
    let crc = u32::from_le_bytes(take_array(bytes)?);
    let codec = str::from_utf8(take_sequence(bytes)?).ok()?;
    Some((size, crc, codec, u64::from_le_bytes(take_array(bytes)?)))
}

impl RecordFormat for McapFormat {
    const MAGIC: &[u8] = mcap::MAGIC;

    fn read_index(bag_file: &BagFile) -> Option<FileIndex> {
        let options = SummaryReaderOptions::default().with_file_size(bag_file.length);
        let options = options.with_record_length_limit(MAX_SUMMARY_RECORD_BYTES);
        let mut reader = SummaryReader::new_with_options(options);
        let mut file = &bag_file.file;
        while let Some(event) = reader.next_event() {
            match event.ok()? {
                SummaryReadEvent::ReadRequest(count) => {
                    let read = file.read(reader.insert(count.min(1 << 20))).ok()?;
                    reader.notify_read(read);
                }
                SummaryReadEvent::SeekRequest(to) => reader.notify_seeked(file.seek(to).ok()?),
            }
        }
        let mut summary = reader.finish()?;
        summary.chunk_indexes.sort_by_key(|chunk| chunk.chunk_start_offset);
        let channels = summary.channels.iter().filter_map(|(&id, channel)| {
            let message_type = &channel.schema.as_ref()?.name;
            let channel = BagChannel::new(&channel.topic, message_type, &channel.message_encoding);
            Some((id.into(), channel))
        });
        let counts = summary.stats.map(|stats| stats.channel_message_counts);
        let message_counts = counts
            .filter(|counts| !counts.is_empty())
            .map(|counts| counts.into_iter().map(|(id, count)| (id.into(), count)).collect());
        let time_range = |chunk: &ChunkIndex| [chunk.message_start_time, chunk.message_end_time];
        let chunk_times = summary.chunk_indexes.iter().map(time_range).collect();
        Some(FileIndex { channels: channels.collect(), message_counts, chunk_times })
    }

    fn read_block(file: &BagFile, offset: u64) -> Result<Option<RecordBlock>> {
        let head = file.read_bytes(offset, MAX_HEADER_BYTES)?;
        let mut rest = &head[..];
        // A power loss may leave zero bytes, and 0 is not a valid opcode.
        let Some((opcode, length)) = parse_prefix(&mut rest).filter(|&(opcode, _)| opcode != 0)
        else {
            report_truncation(file, offset);
            return Ok(None);
        };
        let next = (offset + PREFIX_BYTES).saturating_add(length);
        let records = match opcode {
            op::DATA_END | op::FOOTER => return Ok(None),
            op::SCHEMA | op::CHANNEL | op::MESSAGE if next <= file.length => {
                file.read_bytes(offset, next - offset)?
            }
            op::CHUNK => match parse_chunk_header(&mut rest) {
                Some((size, crc, codec, compressed_size)) => {
                    let start = offset + (head.len() - rest.len()) as u64;
                    let compressed =
                        file.read_bytes(start, compressed_size.min(next.saturating_sub(start)))?;
                    let expected = (next <= file.length).then_some((size, crc));
                    CompressedChunk { offset, codec, compressed, expected }.decompress(file)?
                }
                None => head,
            },
            _ => Vec::new(),
        };
        Ok(Some(RecordBlock { records, next_offset: next }))
    }

    fn parse_record<'a>(&mut self, records: &mut &'a [u8]) -> Option<BagRecord<'a>> {
        let mut rest = *records;
        let (opcode, length) =
            parse_prefix(&mut rest).filter(|(opcode, _)| !matches!(*opcode, 0 | op::CHUNK))?;
        let body = rest.split_off(..usize::try_from(length).ok()?)?;
        let is_needed = matches!(opcode, op::SCHEMA | op::CHANNEL | op::MESSAGE);
        let record = match is_needed.then(|| parse_record(opcode, body)).transpose().ok()? {
            Some(Record::Schema { header, .. }) => {
                self.schemas.insert(header.id, header.name);
                BagRecord::Other
            }
            Some(Record::Channel(Channel { id, schema_id, topic, message_encoding, .. })) => {
                let message_type = self.schemas.get(&schema_id).map_or("", String::as_str);
                let channel = BagChannel::new(&topic, message_type, &message_encoding);
                BagRecord::Channel(id.into(), channel)
            }
            Some(Record::Message { header, data }) => {
                let bytes = &body[body.len() - data.len()..];
                let (channel_id, log_time) = (header.channel_id.into(), header.log_time);
                BagRecord::Message { channel_id, log_time, bytes }
            }
            _ => BagRecord::Other,
        };
        *records = rest;
        Some(record)
    }
}
