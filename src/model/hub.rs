//! Downloads a file from the Hugging Face Hub into the Hub's own cache. `hf-hub` reads `HF_HOME`,
//! `HF_TOKEN` and `HF_ENDPOINT`, and retries refused requests. It has no offline switch, no timeout
//! and no retry of an interrupted transfer, so those are added here.

use std::{env, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use hf_hub::{
    HFClient, HFError, HFResult,
    progress::{DownloadEvent, ProgressEvent, ProgressHandler},
};
use indicatif::ProgressBar;
use tokio::sync::Notify;

use crate::util::progress;

const MAX_ATTEMPTS: u32 = 3;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct HubFile<'a> {
    /// As `owner/name`.
    pub repository: &'a str,
    pub revision: &'a str,
    pub name: &'a str,
}

impl HubFile<'_> {
    /// Returns the path in the Hub's cache. With `force`, a cached copy is replaced.
    pub fn download(&self, force: bool) -> Result<PathBuf> {
        let client = HFClient::new().context("HF_ENDPOINT or HF_TOKEN is not valid")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        // On its own thread, because `block_on` panics inside a caller's runtime.
        let download = || runtime.block_on(self.download_with_retries(&client, force));
        let result = std::thread::scope(|scope| scope.spawn(download).join());
        runtime.shutdown_background();
        let Self { repository, revision, name } = self;
        let source = if is_offline() { "the cache (HF_HUB_OFFLINE)" } else { client.endpoint() };
        (result.expect("the Hub client panicked")).with_context(|| {
            format!("cannot download {name} of {repository} at {revision} from {source}")
        })
    }

    async fn download_with_retries(&self, client: &HFClient, force: bool) -> HFResult<PathBuf> {
        let mut attempt = 1;
        loop {
            let error = match self.download_with_timeout(client, force).await {
                Ok(path) => return Ok(path),
                Err(error) => error,
            };
            let delay = match error {
                // Another process is downloading the same file.
                HFError::CacheLockTimeout { .. } => continue,
                _ if attempt == MAX_ATTEMPTS => return Err(error),
                HFError::RateLimited { retry_after: Some(delay), .. } => delay.min(DEFAULT_TIMEOUT),
                HFError::Request { .. } | HFError::Xet { .. } | HFError::Other(_) => Duration::ZERO,
                _ => return Err(error),
            };
            log::warn!("download attempt {attempt} of {MAX_ATTEMPTS} failed: {error}");
            tokio::time::sleep(delay).await;
            attempt += 1;
        }
    }

    /// The timeout limits the time without progress, so a slow link still completes.
    async fn download_with_timeout(&self, client: &HFClient, force: bool) -> HFResult<PathBuf> {
        let timeout = (env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok())
            .and_then(|seconds| seconds.parse().ok())
            .map_or(DEFAULT_TIMEOUT, Duration::from_secs);
        let bar = progress::create_byte_bar("downloading", 0);
        let progress = Arc::new(DownloadProgress { bar, activity: Notify::new() });
        let (owner, name) = hf_hub::split_id(self.repository);
        let repository = client.model(owner, name);
        let request = repository.download_file().filename(self.name).revision(self.revision);
        let request = request.force_download(force).local_files_only(is_offline());
        let stall = async {
            while tokio::time::timeout(timeout, progress.activity.notified()).await.is_ok() {}
        };
        tokio::select! {
            result = request.progress(progress.clone()).send() => result,
            () = stall => Err(HFError::Other(format!("no data for {timeout:?} (HF_HUB_DOWNLOAD_TIMEOUT)"))),
        }
    }
}

fn is_offline() -> bool {
    env::var("HF_HUB_OFFLINE")
        .is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

struct DownloadProgress {
    bar: ProgressBar,
    activity: Notify,
}

impl ProgressHandler for DownloadProgress {
    fn on_progress(&self, event: &ProgressEvent) {
        self.activity.notify_one();
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.bar.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|file| self.bar.set_position(file.bytes_completed));
            }
            _ => {}
        }
    }
}
