//! Plain CDR as used by ROS 2: a 4-byte encapsulation header with the byte order, then fields
//! aligned to their size. Padding values are ignored, and trailing bytes are allowed.

use super::{DecodeError, Result};
use crate::{
    types::{Header, Stamp},
    util::limits,
};

const PREFIX_BYTES: usize = 4;

/// Reads fields in order, borrowing strings and byte sequences from the message.
pub struct CdrReader<'a> {
    message: &'a [u8],
    position: usize,
    big_endian: bool,
}

impl<'a> CdrReader<'a> {
    pub fn new(message: &'a [u8]) -> Result<Self> {
        if message.len() > limits::MAX_MESSAGE_BYTES {
            return Err(DecodeError::MessageTooLarge { found: message.len() });
        }
        let mut reader = Self { message, position: 0, big_endian: false };
        match *reader.take(PREFIX_BYTES)? {
            [0, order @ (0 | 1), ..] => Ok(Self { big_endian: order == 0, ..reader }),
            _ => Err(DecodeError::NotCdr { start: [message[0], message[1]] }),
        }
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let needed = self.position.saturating_add(count);
        let truncated = DecodeError::Truncated { needed, found: self.message.len() };
        let bytes = self.message.get(self.position..needed).ok_or(truncated)?;
        self.position = needed;
        Ok(bytes)
    }

    fn read_le_bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.position = PREFIX_BYTES + (self.position - PREFIX_BYTES).next_multiple_of(N);
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.take(N)?);
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub fn read_u8(&mut self) -> Result<u8> {
        self.read_le_bytes().map(u8::from_le_bytes)
    }

    pub fn read_u16(&mut self) -> Result<u16> {
        self.read_le_bytes().map(u16::from_le_bytes)
    }

    pub fn read_u32(&mut self) -> Result<u32> {
        self.read_le_bytes().map(u32::from_le_bytes)
    }

    pub fn read_f64s<const N: usize>(&mut self) -> Result<[f64; N]> {
        let mut values = [0.0; N];
        for value in &mut values {
            *value = f64::from_le_bytes(self.read_le_bytes()?);
        }
        Ok(values)
    }

    pub fn read_bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.read_u32()?;
        self.take(count as usize)
    }

    pub fn read_str(&mut self) -> Result<&'a str> {
        Ok(std::str::from_utf8(self.read_bytes()?)?.trim_end_matches('\0'))
    }

    pub fn read_header(&mut self) -> Result<Header> {
        let stamp = Stamp::from_parts(self.read_u32()? as i32, self.read_u32()?);
        Ok(Header { stamp, frame_id: self.read_str()?.to_owned() })
    }
}

/// Writes a little-endian message.
pub struct CdrWriter(Vec<u8>);

impl CdrWriter {
    pub fn empty() -> Self {
        Self(vec![0, 1, 0, 0])
    }

    pub fn new(header: &Header) -> Self {
        let (sec, nanosec) = header.stamp.to_parts();
        let mut writer = Self::empty();
        writer.write_u32(sec as u32).write_u32(nanosec).write_str(&header.frame_id);
        writer
    }

    pub fn write_le_bytes<const N: usize>(&mut self, bytes: [u8; N]) -> &mut Self {
        self.0.resize(PREFIX_BYTES + (self.0.len() - PREFIX_BYTES).next_multiple_of(N), 0);
        self.0.extend(bytes);
        self
    }

    pub fn write_u32(&mut self, value: u32) -> &mut Self {
        self.write_le_bytes(value.to_le_bytes())
    }

    pub fn write_u32s(&mut self, values: &[u32]) -> &mut Self {
        values.iter().fold(self, |writer, &value| writer.write_u32(value))
    }

    pub fn write_f64s(&mut self, values: &[f64]) -> &mut Self {
        values.iter().fold(self, |writer, value| writer.write_le_bytes(value.to_le_bytes()))
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.write_u32(bytes.len() as u32).0.extend_from_slice(bytes);
        self
    }

    /// Writes a byte sequence from an iterator of `N`-byte records.
    pub fn write_records<const N: usize>(&mut self, items: impl ExactSizeIterator<Item = [u8; N]>) {
        let count = N * items.len();
        // Reserve 8 extra bytes so that a trailing field does not cause a reallocation.
        self.write_u32(count as u32).0.reserve(count + 8);
        items.for_each(|record| self.0.extend_from_slice(&record));
    }

    pub fn write_str(&mut self, text: &str) -> &mut Self {
        self.write_bytes(&[text.as_bytes(), &[0]].concat())
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}
