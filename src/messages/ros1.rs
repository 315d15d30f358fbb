//! Converts the supported ROS 1 messages to CDR. ROS 1 serialization has no padding and no NUL
//! terminators, and its header starts with a sequence number.

use self::Field::{Bytes, F64s, Header, List, Text, U8, U32s};
use super::{MessageType, cdr::CdrWriter};

#[derive(Clone, Copy)]
enum Field {
    Header,
    U8,
    /// The given number of consecutive values.
    U32s(usize),
    F64s(usize),
    Text,
    Bytes,
    /// A 32-bit count, followed by that many repetitions of the given fields.
    List(&'static [Field]),
}

fn get_fields(message_type: MessageType) -> Option<&'static [Field]> {
    Some(match message_type {
        MessageType::Image => &[Header, U32s(2), Text, U8, U32s(1), Bytes],
        MessageType::CompressedImage => &[Header, Text, Bytes],
        MessageType::CameraInfo => {
            &[Header, U32s(2), Text, List(&[F64s(1)]), F64s(30), U32s(6), U8]
        }
        MessageType::Transforms => &[List(&[Header, Text, F64s(7)])],
        MessageType::Transform => &[F64s(7)],
        MessageType::Imu => &[Header, F64s(37)],
        _ => return None,
    })
}

pub fn can_convert(message_type: MessageType) -> bool {
    get_fields(message_type).is_some()
}

/// A truncated message yields truncated CDR, which its decoder then rejects.
pub fn to_cdr(message_type: MessageType, mut message: &[u8]) -> Vec<u8> {
    let mut writer = CdrWriter::empty();
    get_fields(message_type).and_then(|fields| convert_fields(fields, &mut message, &mut writer));
    writer.finish()
}

fn convert_fields(fields: &[Field], input: &mut &[u8], writer: &mut CdrWriter) -> Option<()> {
    for &field in fields {
        match field {
            Header => {
                let _sequence = take_array::<4>(input)?;
                convert_fields(&[U32s(2), Text], input, writer)?;
            }
            U8 => copy_values::<1>(1, input, writer)?,
            U32s(count) => copy_values::<4>(count, input, writer)?,
            F64s(count) => copy_values::<8>(count, input, writer)?,
            Text => _ = writer.write_bytes(&[take_sequence(input)?, &[0]].concat()),
            Bytes => _ = writer.write_bytes(take_sequence(input)?),
            List(element) => {
                let count = u32::from_le_bytes(take_array(input)?);
                writer.write_u32(count);
                (0..count).try_for_each(|_| convert_fields(element, input, writer))?;
            }
        }
    }
    Some(())
}

fn copy_values<const N: usize>(
    count: usize,
    input: &mut &[u8],
    writer: &mut CdrWriter,
) -> Option<()> {
    (0..count).try_for_each(|_| take_array::<N>(input).map(|n| _ = writer.write_le_bytes(n)))
}

pub fn take_array<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    input.split_off(..N)?.try_into().ok()
}

/// Consumes a byte sequence with a 32-bit length prefix.
pub fn take_sequence<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let count = u32::from_le_bytes(take_array(input)?);
    input.split_off(..count as usize)
}
