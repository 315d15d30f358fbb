//! Input size limits. Each is checked before memory is allocated for the input.

/// Twice the pixel count of an 8K image.
pub const MAX_IMAGE_PIXELS: usize = 64 << 20;
pub const MAX_IMAGE_SIDE: u32 = 16384;
/// Applies to a message both before and after decompression.
pub const MAX_MESSAGE_BYTES: usize = 512 << 20;
/// Applies to a bag chunk both before and after decompression.
pub const MAX_CHUNK_BYTES: usize = 1 << 30;
/// A bag file may decompress to this multiple of its size, or to [`MAX_CHUNK_BYTES`] if larger.
pub const MAX_COMPRESSION_RATIO: u64 = 1000;
