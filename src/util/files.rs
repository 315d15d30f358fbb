//! File I/O with the path in every error message, and atomic writes.

use std::{
    fs::{File, Permissions},
    io::{Cursor, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use image::{
    DynamicImage, EncodableLayout, ImageBuffer, ImageFormat, ImageReader, PixelWithColorType,
};
use tempfile::{NamedTempFile, TempDir};

use super::{
    interrupt::SignalGuard,
    limits::{MAX_IMAGE_PIXELS, MAX_IMAGE_SIDE},
};

fn format_io_error(verb: &str, path: &Path) -> String {
    format!("cannot {verb} {}", path.display())
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format_io_error("read", path))
}

/// UTF-8 text, or UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read(path)?;
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    let (context, encoding) = (format_io_error("read", path), encoding.name());
    ensure!(!has_errors, "{context}: it is not valid {encoding}; save it as UTF-8");
    Ok(text.into_owned())
}

pub fn check_image_size(width: u32, height: u32) -> Result<()> {
    ensure!(
        width.max(height) <= MAX_IMAGE_SIDE && width as usize * height as usize <= MAX_IMAGE_PIXELS,
        "the image is {width}x{height}, which exceeds the limit of {MAX_IMAGE_PIXELS} pixels or \
         {MAX_IMAGE_SIDE} per side"
    );
    Ok(())
}

/// Checks the size in the header before it allocates the pixels.
pub fn decode_image(bytes: &[u8]) -> Result<DynamicImage> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let (width, height) = reader.into_dimensions()?;
    check_image_size(width, height)?;
    Ok(image::load_from_memory(bytes)?)
}

pub fn read_image(path: &Path) -> Result<DynamicImage> {
    decode_image(&read(path)?).with_context(|| format_io_error("decode", path))
}

/// Creates the directory if necessary, and locks it until the returned file is dropped.
pub fn lock_directory(path: &Path) -> Result<File> {
    let lock = std::fs::create_dir_all(path).and_then(|()| File::open(path));
    let lock = lock.with_context(|| format_io_error("write", path))?;
    lock.try_lock().with_context(|| format!("another run is using {}", path.display()))?;
    Ok(lock)
}

/// A temporary directory that is removed on drop, before a deferred signal takes effect.
pub struct StagingDirectory {
    directory: TempDir,
    _guard: SignalGuard,
}

impl StagingDirectory {
    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// Creates a temporary sibling of `path`, to be renamed to it. The umask applies to `mode`.
fn create_staging<T>(
    path: &Path,
    mode: u32,
    create: impl FnOnce(&tempfile::Builder, &Path) -> std::io::Result<T>,
) -> Result<T> {
    let directory = path.parent().unwrap_or(path);
    let mut builder = tempfile::Builder::new();
    builder.prefix(".partial-").permissions(Permissions::from_mode(mode));
    std::fs::create_dir_all(directory)
        .and_then(|()| create(&builder, directory))
        .with_context(|| format_io_error("write", path))
}

pub fn create_staging_directory(path: &Path) -> Result<StagingDirectory> {
    let _guard = SignalGuard::acquire();
    let directory = create_staging(path, 0o777, |builder, parent| builder.tempdir_in(parent))?;
    Ok(StagingDirectory { directory, _guard })
}

/// Writes `bytes` to a temporary sibling of `path`, which `commit` renames.
fn write_staged(
    path: &Path,
    bytes: &[u8],
    commit: impl FnOnce(NamedTempFile) -> std::io::Result<File>,
) -> Result<()> {
    let _guard = SignalGuard::acquire();
    let mut file = create_staging(path, 0o666, |builder, parent| builder.tempfile_in(parent))?;
    let result = file.write_all(bytes).and_then(|()| commit(file));
    result.map(drop).with_context(|| format_io_error("write", path))
}

/// Replaces `path` by a rename, so that a crash or a full disk leaves the old file intact.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_staged(path, bytes, |file| {
        file.as_file().sync_all()?;
        Ok(file.persist(path)?)
    })
}

/// Creates `path` by a rename, so that it is never incomplete. Fails if it exists.
pub fn write_new_file(path: &Path, bytes: &[u8]) -> Result<()> {
    write_staged(path, bytes, |file| Ok(file.persist_noclobber(path)?))
}

pub fn encode_png<P>(image: &ImageBuffer<P, Vec<P::Subpixel>>) -> Result<Vec<u8>>
where
    P: PixelWithColorType,
    [P::Subpixel]: EncodableLayout,
{
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}

/// Fails if `path` has the extension of another image format.
pub fn write_png<P>(path: &Path, image: &ImageBuffer<P, Vec<P::Subpixel>>) -> Result<()>
where
    P: PixelWithColorType,
    [P::Subpixel]: EncodableLayout,
{
    let is_png = ImageFormat::from_path(path).ok().is_none_or(|format| format == ImageFormat::Png);
    ensure!(is_png, "{}: the output is a PNG, so name it .png", format_io_error("write", path));
    let png = encode_png(image)?;
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| std::fs::write(path, png))
        .with_context(|| format_io_error("write", path))
}

/// Expands a leading `~`, for paths from parameters, which no shell has processed.
pub fn expand_home(path: &str) -> std::path::PathBuf {
    shellexpand::tilde(path).into_owned().into()
}
