//! rosbag2's sqlite3 storage. Uses only the columns that all schema versions have.

use std::{collections::HashMap, sync::Mutex};

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, config::DbConfig, limits::Limit};

use super::{
    BagChannel, BagStorage, MessageCounts, MessageOffset, MessageVisitor, StoredMessage,
    file::BagFile, sqlite_pages::SqlitePageReader,
};
use crate::{messages::Topic, util::limits::MAX_MESSAGE_BYTES};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

pub struct SqliteStorage {
    file: BagFile,
    tables: SqliteTables,
    /// `None` if SQLite rejected the file, in which case its pages are parsed directly.
    connection: Option<Mutex<Connection>>,
}

#[derive(Default)]
pub struct SqliteTables {
    pub channels: HashMap<i64, BagChannel>,
    pub rows: Vec<MessageRow>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MessageRow {
    pub log_time: i64,
    pub id: i64,
    pub topic_id: i64,
    /// File offset of the row's cell. Only set when pages are parsed directly.
    pub offset: u64,
}

impl SqliteStorage {
    pub fn new(file: BagFile) -> Result<Self> {
        let opened =
            connect(&file).and_then(|connection| Ok((query_tables(&connection)?, connection)));
        let (mut tables, connection) = match opened {
            Ok((tables, connection)) => (tables, Some(Mutex::new(connection))),
            Err(error) => {
                let tables = SqlitePageReader::new(&file)?.recover_tables()?;
                if tables.channels.is_empty() {
                    let path = file.path.display();
                    let context = format!("{path} is corrupt or not a rosbag2 database");
                    return Err(error.context(context));
                }
                let count = tables.rows.len();
                file.report_data_loss(format_args!(
                    "is truncated or corrupt ({error}): recovered {count} messages from its pages"
                ));
                (tables, None)
            }
        };
        tables.rows.sort_unstable();
        Ok(Self { file: file.unlink_temp_file(), tables, connection })
    }
}

/// Opens the database without creating or modifying any file, including `-shm`. A killed recorder
/// leaves its last messages in the write-ahead log, which `immutable=1` would ignore.
fn connect(file: &BagFile) -> Result<Connection> {
    let path = file.uncompressed_path().canonicalize()?;
    let mut wal = path.clone().into_os_string();
    wal.push("-wal");
    let has_wal = std::fs::metadata(wal).is_ok_and(|wal| wal.len() > 0);
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let uri = format!("file:{escaped}?{}", if has_wal { "vfs=unix-none" } else { "immutable=1" });
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // A view could make a query run indefinitely.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_MESSAGE_BYTES as i32)?;
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    // SQLite zero-fills a truncated last page, which would decode as valid pixels.
    let page_size: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    anyhow::ensure!(file.length.is_multiple_of(page_size.into()), "the last page is truncated");
    Ok(connection)
}

fn query_tables(connection: &Connection) -> Result<SqliteTables> {
    let mut topics =
        connection.prepare("SELECT id, name, type, serialization_format FROM topics")?;
    let channels = topics.query_map([], |row| {
        let text = |column| row.get::<_, String>(column);
        Ok((row.get(0)?, BagChannel::new(&text(1)?, &text(2)?, &text(3)?)))
    })?;
    let mut messages = connection.prepare("SELECT timestamp, id, topic_id FROM messages")?;
    let rows = messages.query_map([], |row| {
        Ok(MessageRow { log_time: row.get(0)?, id: row.get(1)?, topic_id: row.get(2)?, offset: 0 })
    })?;
    let channels = channels.collect::<Result<_, _>>()?;
    Ok(SqliteTables { channels, rows: rows.collect::<Result<_, _>>()? })
}

impl BagStorage for SqliteStorage {
    fn file(&self) -> &BagFile {
        &self.file
    }

    fn count_messages(&self) -> Option<MessageCounts> {
        let SqliteTables { channels, rows } = &self.tables;
        let mut counts: MessageCounts =
            channels.values().map(|channel| (channel.topic.clone(), 0)).collect();
        for channel in rows.iter().filter_map(|row| channels.get(&row.topic_id)) {
            *counts.get_mut(&channel.topic)? += 1;
        }
        Some(counts)
    }

    fn is_time_ordered(&self) -> bool {
        true
    }

    fn scan(&self, filter: &dyn Fn(&Topic) -> bool, visit: &mut MessageVisitor) -> Result<bool> {
        let SqliteTables { channels, rows } = &self.tables;
        for (index, row) in (0..).zip(rows) {
            let Some(channel) = channels.get(&row.topic_id) else {
                self.file.report_data_loss("is corrupt: it has messages with an unknown topic_id");
                continue;
            };
            let offset = MessageOffset { block: index, ..MessageOffset::default() };
            match filter(&channel.topic).then(|| self.read(offset)) {
                Some(Ok(ref bytes)) => {
                    let log_time = row.log_time.max(0) as u64;
                    let bytes_read = self.file.length / rows.len() as u64 * index;
                    if !visit(StoredMessage { channel, log_time, bytes, offset, bytes_read })? {
                        return Ok(false);
                    }
                }
                Some(Err(error)) => self.file.report_data_loss(format_args!(
                    "has an unreadable message, skipped: {error:#}"
                )),
                None => {}
            }
        }
        Ok(true)
    }

    fn read(&self, position: MessageOffset) -> Result<Vec<u8>> {
        let MessageRow { id, offset, .. } = self.tables.rows[position.block as usize];
        let data = match &self.connection {
            None => SqlitePageReader::new(&self.file)?.read_message(offset),
            Some(connection) => {
                let connection = connection.lock().expect("mutex is not poisoned");
                let query = "SELECT data FROM messages WHERE id = ?";
                connection.query_row(query, [id], |row| row.get(0)).map_err(anyhow::Error::from)
            }
        };
        data.with_context(|| {
            format!("row {id} is corrupt or exceeds the limit of {MAX_MESSAGE_BYTES} bytes")
        })
    }
}
