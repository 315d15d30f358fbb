//! Read-only access to one bag file, and the log of data lost to truncation or corruption.

use std::{
    collections::BTreeSet,
    fmt::Display,
    fs::File,
    io::{self, Read, Seek},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::util::{
    interrupt::SignalGuard,
    limits::{MAX_CHUNK_BYTES, MAX_COMPRESSION_RATIO},
};

pub const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// Shared set of data loss warnings. Each distinct warning is logged once.
#[derive(Clone, Default)]
pub struct DataLossLog(Arc<Mutex<BTreeSet<String>>>);

impl DataLossLog {
    pub fn add(&self, path: &Path, problem: impl Display) {
        let text = format!("{} {problem}", path.display());
        if self.0.lock().expect("mutex is not poisoned").insert(text.clone()) {
            log::warn!("{text}");
        }
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.0.lock().expect("mutex is not poisoned").iter().cloned().collect()
    }
}

pub struct BagFile {
    pub path: PathBuf,
    pub file: File,
    pub length: u64,
    /// Decompressed copy, if the file is zstd-compressed.
    temp_file: Option<(NamedTempFile, SignalGuard)>,
    losses: DataLossLog,
}

impl BagFile {
    pub fn open(path: PathBuf, losses: DataLossLog) -> Result<Self> {
        ensure!(path.metadata()?.is_file(), "{} is not a file", path.display());
        let file = File::open(&path)?;
        let opened = Self { length: file.metadata()?.len(), path, file, temp_file: None, losses };
        if opened.starts_with(&ZSTD_MAGIC) { opened.decompress() } else { Ok(opened) }
    }

    /// Decompresses into a temporary file, since every storage format needs to seek.
    fn decompress(self) -> Result<Self> {
        let limit = (self.length * MAX_COMPRESSION_RATIO).max(MAX_CHUNK_BYTES as u64);
        let path = self.path.display();
        let context = || format!("cannot decompress {path} into $TMPDIR");
        let guard = SignalGuard::acquire();
        let mut copy = NamedTempFile::new().with_context(context)?;
        match io::copy(&mut zstd::Decoder::new(&self.file)?.take(limit + 1), &mut copy) {
            Err(error) if error.raw_os_error().is_some() => Err(error).with_context(context)?,
            Err(error) => self.report_data_loss(format_args!("is truncated or corrupt: {error}")),
            Ok(length) => ensure!(
                length <= limit,
                "the decompressed size of {path} exceeds the limit of {limit} bytes"
            ),
        }
        let (file, length) = (copy.reopen()?, copy.stream_position()?);
        Ok(Self { file, length, temp_file: Some((copy, guard)), ..self })
    }

    /// Path of the uncompressed data: the temporary copy, or else the file itself.
    pub fn uncompressed_path(&self) -> &Path {
        self.temp_file.as_ref().map_or(&self.path, |(copy, _)| copy.path())
    }

    /// Unlinks the temporary copy, so that it cannot outlive the process. It stays readable.
    pub fn unlink_temp_file(mut self) -> Self {
        self.temp_file = None;
        self
    }

    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.read_bytes(0, magic.len() as u64).is_ok_and(|start| start == magic)
    }

    /// Reads `count` bytes at `offset`, or fewer at the end of the file.
    pub fn read_bytes(&self, offset: u64, count: u64) -> Result<Vec<u8>> {
        let count = count.min(self.length.saturating_sub(offset));
        let (path, limit) = (self.path.display(), MAX_CHUNK_BYTES);
        ensure!(
            count <= limit as u64,
            "{path} has a record of {count} bytes, which exceeds the limit of {limit}"
        );
        let mut bytes = vec![0; count as usize];
        let result = self.file.read_exact_at(&mut bytes, offset);
        result.with_context(|| format!("cannot read {path}"))?;
        Ok(bytes)
    }

    /// Records the warning `"{path} {problem}"`.
    pub fn report_data_loss(&self, problem: impl Display) {
        self.losses.add(&self.path, problem);
    }
}
