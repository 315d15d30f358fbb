//! Reader for record-based formats with compressed chunks (MCAP and ROS 1 bags). It reads
//! sequentially, so it needs no index and tolerates truncation at any offset.

use std::{
    collections::{HashMap, VecDeque},
    io::Read,
    marker::PhantomData,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    BagChannel, BagStorage, MessageCounts, MessageOffset, MessageVisitor, StoredMessage,
    file::BagFile,
};
use crate::{messages::Topic, util::limits};

/// Limit on the cache of decompressed chunks, in bytes. See also [`CACHE_CHUNKS`].
const CACHE_BYTES: usize = 16 << 20;
const CACHE_CHUNKS: usize = 4;

pub trait RecordFormat: Default + Send + Sync {
    const MAGIC: &[u8];

    /// Reads the index at the end of the file. `None` if it is missing or corrupt.
    fn read_index(file: &BagFile) -> Option<FileIndex>;

    /// Reads the top-level record at `offset`. `None` at the end of the data section.
    fn read_block(file: &BagFile, offset: u64) -> Result<Option<RecordBlock>>;

    /// Consumes the first record of `records`. `None` if it is truncated or malformed.
    fn parse_record<'a>(&mut self, records: &mut &'a [u8]) -> Option<BagRecord<'a>>;
}

#[derive(Default)]
pub struct FileIndex {
    pub channels: HashMap<u32, BagChannel>,
    pub message_counts: Option<HashMap<u32, u64>>,
    /// Start and end time of each chunk in nanoseconds, in file order.
    pub chunk_times: Vec<[u64; 2]>,
}

pub struct RecordBlock {
    /// The decompressed records of a chunk, or a single non-chunk record.
    pub records: Vec<u8>,
    /// Offset of the next block. Exceeds the file length if this block is truncated.
    pub next_offset: u64,
}

/// A message's `bytes` are a suffix of its record.
pub enum BagRecord<'a> {
    Channel(u32, BagChannel),
    Message { channel_id: u32, log_time: u64, bytes: &'a [u8] },
    Other,
}

pub struct CompressedChunk<'a> {
    pub offset: u64,
    pub codec: &'a str,
    pub compressed: Vec<u8>,
    /// Uncompressed size and CRC-32 (0 if absent). `None` for a truncated or unfinished chunk.
    pub expected: Option<(u64, u32)>,
}

impl CompressedChunk<'_> {
    /// Returns the decodable prefix of a truncated chunk, and no records for a corrupt one.
    pub fn decompress(self, file: &BagFile) -> Result<Vec<u8>> {
        let Self { offset, codec, compressed, expected } = self;
        let (path, limit) = (file.path.display(), limits::MAX_CHUNK_BYTES as u64);
        let size = expected.map_or(limit, |(size, _)| size);
        if size > limit {
            file.report_data_loss(format_args!(
                "has a chunk at byte {offset} whose size {size} exceeds the limit of {limit}"
            ));
            return Ok(Vec::new());
        }
        let decode = |decoder: &mut dyn Read| {
            let capacity = expected.map_or(0, |_| size.min(CACHE_BYTES as u64) as usize + 1);
            let mut records = Vec::with_capacity(capacity);
            // On error, `records` keeps the decoded prefix, and the size check detects the loss.
            let _ = decoder.take(size).read_to_end(&mut records);
            records
        };
        let records = match codec {
            "" | "none" => compressed,
            "zstd" => decode(&mut zstd::Decoder::with_buffer(&*compressed)?),
            "lz4" => decode(&mut lz4::Decoder::new(&*compressed)?),
            "bz2" => decode(&mut bzip2::bufread::BzDecoder::new(&*compressed)),
            _ => bail!("{path} has unsupported compression {codec:?}: expected zstd, lz4 or bz2"),
        };
        let is_valid = |(size, crc)| {
            records.len() as u64 == size && (crc == 0 || crc == crc32fast::hash(&records))
        };
        if expected.is_none_or(is_valid) {
            return Ok(records);
        }
        file.report_data_loss(format_args!("is corrupt: skipping the chunk at byte {offset}"));
        Ok(Vec::new())
    }
}

/// Reports that the file ends at or within the record at `offset`.
pub fn report_truncation(file: &BagFile, offset: u64) {
    match file.length.saturating_sub(offset) {
        0 => file.report_data_loss("was not finalized: messages buffered by the recorder are lost"),
        remaining => file.report_data_loss(format_args!("is truncated or corrupt at byte {offset}: reading only complete messages from the last {remaining} bytes")),
    }
}

pub struct ChunkedStorage<L> {
    file: BagFile,
    index: FileIndex,
    cache: Mutex<VecDeque<(u64, Arc<Vec<u8>>)>>,
    format: PhantomData<L>,
}

impl<L: RecordFormat> ChunkedStorage<L> {
    pub fn new(file: BagFile) -> Self {
        let index = L::read_index(&file).unwrap_or_default();
        Self { index, file, cache: Mutex::default(), format: PhantomData }
    }

    fn load_block(&self, offset: u64) -> Result<Arc<Vec<u8>>> {
        let cache = || self.cache.lock().expect("mutex is not poisoned");
        if let Some((_, records)) = cache().iter().find(|(start, _)| *start == offset) {
            return Ok(records.clone());
        }
        let block = L::read_block(&self.file, offset)?;
        let records = Arc::new(block.map_or(Vec::new(), |block| block.records));
        let mut cache = cache();
        while cache.len() >= CACHE_CHUNKS
            || cache.iter().map(|(_, block)| block.len()).sum::<usize>() > CACHE_BYTES
        {
            cache.pop_front();
        }
        cache.push_back((offset, records.clone()));
        Ok(records)
    }
}

impl<L: RecordFormat> BagStorage for ChunkedStorage<L> {
    fn file(&self) -> &BagFile {
        &self.file
    }

    fn count_messages(&self) -> Option<MessageCounts> {
        let mut counts = MessageCounts::new();
        for (id, &count) in self.index.message_counts.as_ref()? {
            let total = counts.entry(self.index.channels.get(id)?.topic.clone()).or_default();
            *total = total.saturating_add(count);
        }
        Some(counts)
    }

    /// Allows 100 ms of chunk overlap, as recorders produce. Converters may write topic by topic.
    fn is_time_ordered(&self) -> bool {
        let times = &self.index.chunk_times;
        times.len() > 1
            && times.windows(2).all(|pair| pair[0][1].saturating_sub(pair[1][0]) < 100_000_000)
    }

    fn scan(&self, filter: &dyn Fn(&Topic) -> bool, visit: &mut MessageVisitor) -> Result<bool> {
        let (mut format, mut channels) = (L::default(), self.index.channels.clone());
        let mut offset = L::MAGIC.len() as u64;
        while let Some(RecordBlock { records, next_offset }) = L::read_block(&self.file, offset)? {
            let report_corrupt = |problem| {
                let text = format!("is corrupt: the record at byte {offset} has {problem}");
                self.file.report_data_loss(text)
            };
            let mut rest = &records[..];
            while let Some(record) = format.parse_record(&mut rest) {
                match record {
                    BagRecord::Channel(id, channel) => _ = channels.entry(id).or_insert(channel),
                    BagRecord::Message { channel_id, log_time, bytes } => {
                        let Some(channel) = channels.get(&channel_id) else {
                            report_corrupt("messages with an unknown channel id");
                            continue;
                        };
                        let end = records.len() - rest.len();
                        let span = [end - bytes.len(), end].map(|index| index as u32);
                        let (bytes_read, offset) = (offset, MessageOffset { block: offset, span });
                        let stored = StoredMessage { channel, log_time, bytes, offset, bytes_read };
                        if filter(&channel.topic) && !visit(stored)? {
                            return Ok(false);
                        }
                    }
                    BagRecord::Other => {}
                }
            }
            if next_offset > self.file.length {
                report_truncation(&self.file, offset);
                break;
            } else if !rest.is_empty() {
                report_corrupt("unparsable bytes");
            }
            ensure!(next_offset > offset, "the record at byte {offset} has zero length");
            offset = next_offset;
        }
        Ok(true)
    }

    fn read(&self, MessageOffset { block, span: [start, end] }: MessageOffset) -> Result<Vec<u8>> {
        let bytes = self.load_block(block)?.get(start as usize..end as usize).map(<[u8]>::to_vec);
        let path = self.file.path.display();
        bytes.with_context(|| format!("{path} changed while it was being read"))
    }
}
