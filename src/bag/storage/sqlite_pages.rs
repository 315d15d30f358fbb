//! Recovers rosbag2 rows from the B-tree leaves of a truncated or corrupt database. SQLite cannot,
//! since interior pages often follow their leaves in the file. See sqlite.org/fileformat2.html.

use anyhow::{Context, Result, ensure};

use self::ColumnValue::{Blob, Integer, Null, Text};
use super::{
    BagChannel,
    file::BagFile,
    sqlite::{MessageRow, SqliteTables},
};
use crate::{messages::ros1::take_array, util::limits};

const TABLE_LEAF: u8 = 13;

pub struct SqlitePageReader<'a> {
    file: &'a BagFile,
    page_size: usize,
    /// Page size minus the reserved bytes at the end of each page.
    usable_size: usize,
}

enum ColumnValue<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

impl<'a> SqlitePageReader<'a> {
    pub fn new(file: &'a BagFile) -> Result<Self> {
        let header = file.read_bytes(16, 5)?;
        let [high, low, _, _, reserved] = header[..].try_into().context("truncated header")?;
        let page_size = usize::from(high) << 8 | usize::from(low) << 16;
        let usable_size = page_size.saturating_sub(reserved.into());
        let is_valid = page_size.is_power_of_two() && (480..=1 << 16).contains(&usable_size);
        ensure!(is_valid, "the header has an invalid page size: {page_size}");
        Ok(Self { file, page_size, usable_size })
    }

    /// Recovers every complete topic and message row, identified by its column types.
    pub fn recover_tables(&self) -> Result<SqliteTables> {
        let mut tables = SqliteTables::default();
        for start in (self.page_size as u64..self.file.length).step_by(self.page_size) {
            let page = self.file.read_bytes(start, self.page_size as u64)?;
            let [TABLE_LEAF, _, _, high, low, _, _, _, pointers @ ..] = &page[..] else { continue };
            let cell_count = u16::from_be_bytes([*high, *low]);
            for &pointer in pointers.as_chunks().0.iter().take(cell_count.into()) {
                let offset = start + u64::from(u16::from_be_bytes(pointer));
                let Some((id, record)) = self.read_cell(offset) else { continue };
                match parse_columns(&record).unwrap_or_default()[..] {
                    [Null, Integer(topic_id), Integer(log_time), Blob(_)] => {
                        tables.rows.push(MessageRow { log_time, id, topic_id, offset })
                    }
                    [Null, Text(name), Text(message_type), Text("cdr"), ..] => {
                        tables.channels.insert(id, BagChannel::new(name, message_type, "cdr"));
                    }
                    _ => {}
                }
            }
        }
        // Freed pages may still contain duplicate rows.
        tables.rows.sort_by_key(|row| row.id);
        tables.rows.dedup_by_key(|row| row.id);
        Ok(tables)
    }

    /// Returns the message in the cell at `offset`.
    pub fn read_message(&self, offset: u64) -> Result<Vec<u8>> {
        let (_, record) = self.read_cell(offset).unwrap_or_default();
        match parse_columns(&record).unwrap_or_default()[..] {
            [.., Blob(data)] => Ok(data.to_vec()),
            _ => anyhow::bail!("{} changed while it was being read", self.file.path.display()),
        }
    }

    /// Returns a cell's row id and record, following its chain of overflow pages.
    fn read_cell(&self, offset: u64) -> Option<(i64, Vec<u8>)> {
        let page_size = self.page_size as u64;
        let bytes = self.file.read_bytes(offset, page_size - offset % page_size).ok()?;
        let mut rest = &bytes[..];
        let length = usize::try_from(read_varint(&mut rest)?).ok()?;
        let id = read_varint(&mut rest)?;
        if length > limits::MAX_MESSAGE_BYTES.min(self.file.length as usize) {
            return None;
        }
        let max_local = self.usable_size - 35;
        let min_local = (self.usable_size - 12) * 32 / 255 - 23;
        let local = if length <= max_local {
            length
        } else {
            let remainder = min_local + (length - min_local) % (self.usable_size - 4);
            if remainder <= max_local { remainder } else { min_local }
        };
        let mut record = rest.split_off(..local)?.to_vec();
        let mut next_page = take_array(&mut rest);
        while record.len() < length {
            let start = u64::from(u32::from_be_bytes(next_page?).checked_sub(1)?) * page_size;
            let count = (length - record.len()).min(self.usable_size - 4);
            let page = self.file.read_bytes(start, 4 + count as u64).ok()?;
            record.extend(page.get(4..4 + count)?);
            next_page = page.first_chunk().copied();
        }
        Some((id, record))
    }
}

fn read_varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0;
    for _ in 0..8 {
        let [byte] = take_array(bytes)?;
        value = value << 7 | i64::from(byte & 127);
        if byte < 128 {
            return Some(value);
        }
    }
    Some(value << 8 | i64::from(take_array::<1>(bytes)?[0]))
}

/// A record is a header length, each column's serial type, and then the column values.
fn parse_columns(record: &[u8]) -> Option<Vec<ColumnValue<'_>>> {
    let (mut types, mut values) =
        record.split_at_checked(usize::try_from(read_varint(&mut &*record)?).ok()?)?;
    read_varint(&mut types)?;
    let mut column = |serial: i64| {
        Some(match serial {
            0 => Null,
            1..=6 => {
                let bytes = values.split_off(..[1, 2, 3, 4, 6, 8][serial as usize - 1])?;
                let sign = i64::from(bytes[0] as i8 >> 7);
                Integer(bytes.iter().fold(sign, |value, &byte| value << 8 | i64::from(byte)))
            }
            8 | 9 => Integer(serial - 8),
            12.. => {
                let bytes = values.split_off(..(serial as usize - 12) / 2)?;
                if serial % 2 == 0 { Blob(bytes) } else { Text(str::from_utf8(bytes).ok()?) }
            }
            _ => return None,
        })
    };
    std::iter::from_fn(|| read_varint(&mut types)).take(8).map(&mut column).collect()
}
