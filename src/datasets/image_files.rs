//! Finds a directory's PNG and JPEG files, and pairs them with another directory's by file stem.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

const SUPPORTED_EXTENSIONS: [&str; 3] = ["png", "jpg", "jpeg"];
const OTHER_EXTENSIONS: [&str; 9] =
    ["bmp", "exr", "gif", "heic", "pgm", "ppm", "tif", "tiff", "webp"];

/// A non-empty set of image files, keyed by file stem.
pub struct ImageDirectory {
    directory: PathBuf,
    paths: BTreeMap<String, PathBuf>,
}

impl ImageDirectory {
    pub fn find(directory: &Path) -> Result<Self> {
        let (mut paths, mut unsupported) = (BTreeMap::new(), Vec::new());
        for path in list_entries(directory)? {
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            if SUPPORTED_EXTENSIONS.contains(&extension.as_str()) {
                let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                if let Some(other) = paths.insert(name, path.clone()) {
                    let (other, path) = (other.display(), path.display());
                    bail!("{other} and {path} have the same stem: remove one");
                }
            } else if OTHER_EXTENSIONS.contains(&extension.as_str()) {
                unsupported.push(path);
            }
        }
        if let Some(first) = unsupported.first() {
            let (count, first) = (unsupported.len(), first.display());
            log::warn!("skipping {count} images that are not PNG or JPEG, such as {first}");
        }
        ensure!(!paths.is_empty(), "{} contains no PNG or JPEG image", directory.display());
        Ok(Self { directory: directory.to_owned(), paths })
    }

    /// `None` if `directory` does not exist.
    pub fn find_optional(directory: &Path) -> Result<Option<Self>> {
        directory.exists().then(|| Self::find(directory)).transpose()
    }

    /// Returns (stem, path) pairs in natural sort order, in which 2 precedes 10.
    pub fn list_sorted(&self) -> Vec<(&str, &Path)> {
        let mut images: Vec<_> =
            self.paths.iter().map(|(name, path)| (name.as_str(), path.as_path())).collect();
        images.sort_by_cached_key(|(name, _)| natural_sort_key(name));
        images
    }

    pub fn path(&self) -> &Path {
        &self.directory
    }

    /// Removes the files whose stem ends with `suffix`. Fails if none remains.
    pub fn exclude_suffix(mut self, suffix: &str) -> Result<Self> {
        self.paths.retain(|name, _| !name.ends_with(suffix));
        ensure!(!self.paths.is_empty(), "{} has only *{suffix} images", self.directory.display());
        Ok(self)
    }

    pub fn get(&self, name: &str) -> Option<PathBuf> {
        self.paths.get(name).cloned()
    }

    pub fn require(&self, name: &str) -> Result<PathBuf> {
        let path = self.directory.join(name);
        self.get(name).with_context(|| format!("there is no {}.jpg or .png", path.display()))
    }

    /// Fails if a file has no counterpart in `frames`, since it would be silently ignored.
    pub fn ensure_subset_of(&self, frames: &Self) -> Result<()> {
        for (name, path) in &self.paths {
            let (path, directory) = (path.display(), frames.directory.display());
            let is_paired = frames.paths.contains_key(name);
            ensure!(is_paired, "{path} has no image with that stem in {directory}");
        }
        Ok(())
    }
}

/// Returns the sorted directory entries, without hidden files such as the `._*` files of macOS.
pub fn list_entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .with_context(|| format!("cannot read the directory {}", directory.display()))?;
    paths.retain(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
    paths.sort();
    Ok(paths)
}

/// Compares digit runs by length and then lexicographically, so long numbers cannot overflow.
fn natural_sort_key(name: &str) -> Vec<(u8, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        if run[0].is_ascii_digit() {
            let digits: Vec<u8> = run.iter().copied().skip_while(|&digit| digit == b'0').collect();
            (digits.len() as u8, digits)
        } else {
            (u8::MAX, run.to_ascii_lowercase())
        }
    })
    .collect()
}
