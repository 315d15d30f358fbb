//! Finds a bag's storage files. `metadata.yaml` is optional, and only used to detect missing files.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::file::DataLossLog;
use crate::util::{files, yaml};

const METADATA_FILE: &str = "metadata.yaml";
const EXTENSIONS: [&str; 4] = [".mcap", ".db3", ".bag", ".bag.active"];

#[derive(Deserialize)]
struct BagMetadata {
    rosbag2_bagfile_information: BagfileInformation,
}

#[derive(Deserialize)]
struct BagfileInformation {
    relative_file_paths: Vec<PathBuf>,
}

/// Returns the storage files, sorted by the numeric suffix of their names.
pub fn find_storage_files(path: &Path, losses: &DataLossLog) -> Result<Vec<PathBuf>> {
    let directory = match path.parent() {
        Some(parent) if path.ends_with(METADATA_FILE) => &parent.join("."),
        _ if path.is_dir() => path,
        _ => return Ok(vec![path.to_owned()]),
    };
    let text = files::read_text(&directory.join(METADATA_FILE));
    let metadata = text.and_then(|text| yaml::from_str::<BagMetadata>(&text));
    let listed = metadata.map(|parsed| parsed.rosbag2_bagfile_information.relative_file_paths);
    // Old rosbag2 versions prefix each path with the directory name.
    let resolve = |path: &PathBuf| Some(directory.join(path.file_name()?));
    let listed: Vec<_> = listed.iter().flatten().filter_map(resolve).collect();

    let mut found = Vec::new();
    for entry in directory.read_dir()? {
        let path = entry?.path();
        if let Some(stem) = get_storage_stem(&path) {
            let number = stem.rsplit('_').next().and_then(|number| number.parse::<u64>().ok());
            found.push(((number, stem), !listed.contains(&path), path));
        }
    }
    // A file may exist both compressed and uncompressed. Prefer the listed one, then uncompressed.
    found.sort();
    found.dedup_by(|a, b| a.0 == b.0);
    ensure!(!found.is_empty(), "the directory contains no .mcap, .db3 or .bag file");
    for path in listed {
        if !found.iter().any(|((_, name), ..)| Some(name) == get_storage_stem(&path).as_ref()) {
            losses.add(&path, format_args!("is listed in {METADATA_FILE}, but is missing"));
        }
    }
    Ok(found.into_iter().map(|(.., path)| path).collect())
}

/// `None` for other extensions and for hidden files, such as the `._*` files of macOS.
fn get_storage_stem(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    let name = Some(name.trim_end_matches(".zstd")).filter(|name| !name.starts_with('.'))?;
    EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).map(str::to_owned)
}
