//! Reads a bag's messages as CDR from any storage format, sequentially or by location.

use std::{
    borrow::Cow,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};

use super::storage::{
    BagStorage, MessageCounts, MessageOffset, StoredMessage,
    chunked::{ChunkedStorage, RecordFormat},
    directory::find_storage_files,
    file::{BagFile, DataLossLog, ZSTD_MAGIC},
    mcap_format::McapFormat,
    ros1_format::Ros1Format,
    sqlite::{self, SqliteStorage},
};
use crate::{
    messages::{MessageType, Topic, ros1},
    util::{limits, progress},
};

/// Identifies a message for random access with [`Bag::read`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MessageLocation {
    file_index: u32,
    offset: MessageOffset,
    ros1_type: Option<MessageType>,
}

pub struct BagMessage<'a> {
    pub topic: &'a Arc<Topic>,
    /// Recording time in nanoseconds.
    pub log_time: u64,
    pub data: &'a [u8],
    pub location: MessageLocation,
}

pub struct Bag {
    path: PathBuf,
    files: Vec<Box<dyn BagStorage>>,
    counts: MessageCounts,
    losses: DataLossLog,
}

impl Bag {
    /// Opens a bag directory or a single bag file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).with_context(|| format!("cannot open the bag {}", path.display()))
    }

    fn try_open(path: &Path) -> Result<Self> {
        let (losses, mut files, mut failures) = (DataLossLog::default(), Vec::new(), Vec::new());
        for path in find_storage_files(path, &losses)? {
            match open_storage(BagFile::open(path.clone(), losses.clone())?) {
                Ok(storage) => files.push(storage),
                Err(error) => failures.push((path, error)),
            }
        }
        // A power loss often leaves the last file of a split bag empty.
        for (path, error) in failures {
            if files.is_empty() {
                return Err(error);
            }
            losses.add(&path, format_args!("is skipped: {error:#}"));
        }
        let mut counts = MessageCounts::new();
        let progress = progress::create_byte_bar("counting", sum_file_lengths(&files));
        for storage in &files {
            let mut add = |topic, count| {
                let total = counts.entry(topic).or_default();
                *total = total.saturating_add(count);
            };
            if let Some(listed) = storage.count_messages() {
                listed.into_iter().for_each(|(topic, count)| add(topic, count));
                continue;
            }
            storage.scan(&|_| true, &mut |stored| {
                progress.inc(stored.bytes.len() as u64);
                add(stored.channel.topic.clone(), 1);
                Ok(true)
            })?;
        }
        Ok(Self { path: path.to_owned(), files, counts, losses })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Message count per topic.
    pub fn topics(&self) -> &MessageCounts {
        &self.counts
    }

    /// Warnings about the truncated, corrupt or missing data found so far.
    pub fn get_data_losses(&self) -> Vec<String> {
        self.losses.to_vec()
    }

    /// Calls `visit` in storage order on each message whose topic passes `filter`, until it
    /// returns false. `progress_label` labels the progress bar.
    pub fn scan(
        &self,
        progress_label: &str,
        filter: impl Fn(&Topic) -> bool,
        mut visit: impl FnMut(BagMessage) -> Result<bool>,
    ) -> Result<()> {
        let progress = progress::create_byte_bar(progress_label, sum_file_lengths(&self.files));
        let mut bytes_done = 0;
        for (file_index, storage) in (0..).zip(&self.files) {
            let mut forward = |stored: StoredMessage| {
                let StoredMessage { channel, log_time, bytes, offset, bytes_read } = stored;
                progress.set_position(bytes_done + bytes_read);
                let (topic, ros1_type) = (&channel.topic, channel.ros1_type);
                let location = MessageLocation { file_index, offset, ros1_type };
                match convert_to_cdr(bytes.into(), ros1_type) {
                    Ok(data) => visit(BagMessage { topic, log_time, data: &data, location }),
                    Err(error) => {
                        let name = &topic.name;
                        storage.file().report_data_loss(format_args!(
                            "has an invalid message on {name} at {log_time} ns, skipped: {error}"
                        ));
                        Ok(true)
                    }
                }
            };
            if !storage.scan(&filter, &mut forward)? {
                break;
            }
            bytes_done += storage.file().length;
        }
        Ok(())
    }

    /// Like [`Bag::scan`], but in log time order. Unordered storage needs an extra indexing pass.
    pub fn scan_in_order(
        &self,
        progress_label: &str,
        filter: impl Fn(&Topic) -> bool,
        mut visit: impl FnMut(BagMessage) -> Result<bool>,
    ) -> Result<()> {
        if self.files.iter().all(|storage| storage.is_time_ordered()) {
            return self.scan(progress_label, filter, visit);
        }
        let mut entries = Vec::new();
        self.scan("reading", filter, |message| {
            entries.push((message.log_time, message.topic.clone(), message.location));
            Ok(true)
        })?;
        entries.sort_by_key(|&(log_time, ..)| log_time);
        let progress = progress::create_step_bar(progress_label, entries.len());
        for &(log_time, ref topic, location) in progress.wrap_iter(entries.iter()) {
            if !visit(BagMessage { topic, log_time, data: &self.read(location)?, location })? {
                break;
            }
        }
        Ok(())
    }

    pub fn read(&self, location: MessageLocation) -> Result<Vec<u8>> {
        let bytes = self.files[location.file_index as usize].read(location.offset)?;
        Ok(convert_to_cdr(bytes.into(), location.ros1_type)?.into_owned())
    }
}

fn sum_file_lengths(files: &[Box<dyn BagStorage>]) -> u64 {
    files.iter().map(|storage| storage.file().length).sum()
}

fn open_storage(file: BagFile) -> Result<Box<dyn BagStorage>> {
    Ok(if file.starts_with(McapFormat::MAGIC) {
        Box::new(ChunkedStorage::<McapFormat>::new(file.unlink_temp_file()))
    } else if file.starts_with(Ros1Format::MAGIC) {
        Box::new(ChunkedStorage::<Ros1Format>::new(file.unlink_temp_file()))
    } else if file.starts_with(sqlite::MAGIC) {
        Box::new(SqliteStorage::new(file)?)
    } else {
        bail!("{} ({} bytes) is not MCAP, sqlite3 or a ROS 1 bag", file.path.display(), file.length)
    })
}

/// Converts ROS 1 messages and undoes rosbag2's per-message zstd. CDR never has zstd's magic.
fn convert_to_cdr(bytes: Cow<[u8]>, ros1: Option<MessageType>) -> Result<Cow<[u8]>> {
    if let Some(message_type) = ros1 {
        return Ok(ros1::to_cdr(message_type, &bytes).into());
    }
    if !bytes.starts_with(&ZSTD_MAGIC) {
        return Ok(bytes);
    }
    let limit = limits::MAX_MESSAGE_BYTES as u64;
    let check_size = |size| {
        ensure!(size <= limit, "the decompressed size exceeds the limit of {limit} bytes");
        Ok(())
    };
    check_size(zstd::zstd_safe::get_frame_content_size(&bytes).ok().flatten().unwrap_or(0))?;
    let mut decompressed = Vec::new();
    let mut decoder = zstd::Decoder::with_buffer(&*bytes)?.take(limit + 1);
    check_size(decoder.read_to_end(&mut decompressed)? as u64)?;
    Ok(decompressed.into())
}
