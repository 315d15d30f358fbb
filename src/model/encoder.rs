//! Finds a pretrained encoder's weights: in `encoder_dir`, in the cache, or on the Hub.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{hub::HubFile, tensors};
use crate::util::{files, yaml};

const FILE_NAME: &str = "model.safetensors";
const PINNED_ENCODERS: &str = include_str!("../../config/encoders.yaml");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncoderSource {
    /// The Hugging Face Hub repository, as `owner/name`.
    pub repository: String,
    /// The SHA-256 of its `model.safetensors`.
    pub sha256: String,
    /// The commit to download. By default, the one in `config/encoders.yaml`, or else `main`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl EncoderSource {
    /// Downloads the file if it is not cached, unless `encoder_dir` is set.
    pub fn load_weights(&self, encoder_dir: Option<&Path>) -> Result<HashMap<String, Tensor>> {
        // These names come from a model file, and become part of a path and of a URL.
        let is_safe = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        for name in [Some(&self.repository), self.revision.as_ref()].into_iter().flatten() {
            let is_valid = name.split('/').all(is_safe);
            ensure!(is_valid, "'{name}' is not a repository's name or revision");
        }

        let path = match encoder_dir {
            Some(directory) => self.find_in_directory(directory)?,
            None => self.ensure_cached()?,
        };
        let bytes = self.read_verified(&path);
        let bytes = bytes.with_context(|| format!("replace or delete {}", path.display()))?;
        Ok(tensors::parse(bytes)?.into_iter().collect())
    }

    fn read_verified(&self, path: &Path) -> Result<Vec<u8>> {
        let bytes = files::read(path)?;
        let (Self { repository, sha256, .. }, actual) = (self, tensors::compute_sha256(&bytes));
        ensure!(
            actual.eq_ignore_ascii_case(sha256),
            "the encoder is truncated, corrupt or not {repository}: its SHA-256 is {actual}, not {sha256}"
        );
        Ok(bytes)
    }

    fn find_in_directory(&self, directory: &Path) -> Result<PathBuf> {
        let (repository, name) = (&self.repository, directory.display());
        let candidates = [directory.join(repository).join(FILE_NAME), directory.join(FILE_NAME)];
        candidates.into_iter().find(|path| path.is_file()).with_context(|| {
            format!("encoder_dir {name} contains neither {repository}/{FILE_NAME} nor {FILE_NAME}")
        })
    }

    /// The cache contains only verified files, in the layout of an `encoder_dir`.
    fn ensure_cached(&self) -> Result<PathBuf> {
        let cache = (env::var_os("SCENE_LABELER_CACHE").map(PathBuf::from))
            .or_else(|| Some(dirs::cache_dir()?.join("scene_labeler")))
            .context("there is no home directory to cache encoders in: set SCENE_LABELER_CACHE")?;
        let path = cache.join("encoders").join(&self.repository).join(FILE_NAME);
        if !path.is_file() {
            log::info!("fetching {} from the Hub to {}", self.repository, path.display());
            let bytes = self.download().context(
                "the encoder is unavailable (without a network, set encoder_dir to a directory that contains it)",
            )?;
            files::write_atomically(&path, &bytes)?;
        }
        Ok(path)
    }

    fn download(&self) -> Result<Vec<u8>> {
        let pinned: Vec<Self> = yaml::from_str(PINNED_ENCODERS)?;
        let is_same = |other: &&Self| {
            other.repository == self.repository && other.sha256.eq_ignore_ascii_case(&self.sha256)
        };
        let revision = self.revision.as_deref();
        let revision = revision.or_else(|| pinned.iter().find(is_same)?.revision.as_deref());
        let revision = revision.unwrap_or("main");
        let file = HubFile { repository: &self.repository, revision, name: FILE_NAME };
        // The Hub's cache is not verified, so a corrupt copy there is replaced once.
        (self.read_verified(&file.download(false)?))
            .or_else(|_| self.read_verified(&file.download(true)?))
    }
}
