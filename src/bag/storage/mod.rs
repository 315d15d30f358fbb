//! The interface that every bag storage format implements.

mod channel;
pub mod chunked;
pub mod directory;
pub mod file;
pub mod mcap_format;
pub mod ros1_format;
pub mod sqlite;
mod sqlite_pages;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;

use self::{channel::BagChannel, file::BagFile};
use crate::messages::Topic;

pub trait BagStorage: Send + Sync {
    fn file(&self) -> &BagFile;

    /// Message count per topic. `None` if no index provides it and a scan is needed.
    fn count_messages(&self) -> Option<MessageCounts>;

    /// Whether `scan` is known to yield the messages in log time order.
    fn is_time_ordered(&self) -> bool;

    /// Visits the messages of topics that pass `filter`. Stops and returns false if `visit` does.
    fn scan(&self, filter: &dyn Fn(&Topic) -> bool, visit: &mut MessageVisitor) -> Result<bool>;

    fn read(&self, offset: MessageOffset) -> Result<Vec<u8>>;
}

pub type MessageCounts = BTreeMap<Arc<Topic>, u64>;
pub type MessageVisitor<'a> = dyn FnMut(StoredMessage) -> Result<bool> + 'a;

/// A message in its stored serialization, before any conversion to CDR.
pub struct StoredMessage<'a> {
    pub channel: &'a BagChannel,
    pub log_time: u64,
    pub bytes: &'a [u8],
    pub offset: MessageOffset,
    /// Approximate number of file bytes read so far, for progress reporting.
    pub bytes_read: u64,
}

/// A chunk's file offset and a byte range of its decompressed data. For sqlite3, a row index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MessageOffset {
    pub block: u64,
    pub span: [u32; 2],
}
