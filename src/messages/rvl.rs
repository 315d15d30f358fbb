//! RVL, the lossless depth codec of Wilson (2017), with the framing of `compressedDepth`.

use super::{DecodeError, Result, image::check_size};
use crate::types::Size;

/// The payload is the width and height, then alternating runs of zeros and of nonzero values.
/// Each nonzero value is a zigzag-encoded delta from the previous one.
pub fn decode(payload: &[u8]) -> Result<(Size, Vec<u16>)> {
    let corrupt = || DecodeError::from_codec("the RVL data is truncated or corrupt");
    let mut words = payload.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let (width, height) = words.next().zip(words.next()).ok_or_else(corrupt)?;
    let size = check_size(Size::new(width, height))?;

    // Variable-length integers: 3 bits per nibble, lowest first. The high bit marks continuation.
    let mut nibbles = words.flat_map(|word| (0..8).map(move |i| (word >> (28 - 4 * i)) & 15));
    let mut read_varint = || {
        let mut value = 0;
        for shift in (0..30).step_by(3) {
            let nibble = nibbles.next()?;
            value |= (nibble & 7) << shift;
            if nibble < 8 {
                return Some(value as usize);
            }
        }
        None
    };
    let (mut values, mut previous) = (Vec::new(), 0u16);
    while values.len() < size.area() {
        let (zeros, nonzeros) = read_varint().zip(read_varint()).ok_or_else(corrupt)?;
        if values.len() + zeros + nonzeros > size.area() {
            return Err(corrupt());
        }
        values.resize(values.len() + zeros, 0);
        for _ in 0..nonzeros {
            let zigzag = read_varint().ok_or_else(corrupt)?;
            previous =
                previous.wrapping_add((zigzag >> 1) as u16 ^ ((zigzag & 1) as u16).wrapping_neg());
            values.push(previous);
        }
    }
    Ok((size, values))
}
