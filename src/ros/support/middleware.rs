//! The middleware's identity, and the creation of nodes on it.

use std::{
    ffi::CStr,
    fs::{self, File},
    io::ErrorKind,
    os::unix::fs::MetadataExt,
};

use anyhow::Result;

pub fn create_node(name: &str) -> Result<r2r::Node> {
    remove_stale_segments();
    Ok(r2r::Node::create(r2r::Context::create()?, name, "")?)
}

/// Removes this user's shared-memory segments whose Fast DDS process was killed. Each takes 64 MiB
/// with the shipped profile, so a node that is respawned would otherwise fill `/dev/shm`.
///
/// A process locks `SEGMENT_el` before it creates a segment, and until it has removed the segment.
/// A peer that finds the file unlocked deletes it, so `fastdds shm clean` misses that segment.
fn remove_stale_segments() {
    // SAFETY: always safe to call.
    let user_id = unsafe { libc::geteuid() };
    for entry in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
        let is_owned = || entry.metadata().is_ok_and(|metadata| metadata.uid() == user_id);
        if !entry.file_name().to_str().is_some_and(is_segment_name) || !is_owned() {
            continue;
        }
        let lock_path = format!("{}_el", entry.path().display());
        let is_stale = match File::open(&lock_path) {
            Ok(file) => file.try_lock().is_ok(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        };
        if is_stale {
            // Another node may be removing the same files.
            let _ = (fs::remove_file(entry.path()), fs::remove_file(lock_path));
        }
    }
}

fn is_segment_name(name: &str) -> bool {
    let id = name.strip_prefix("fastrtps_").or(name.strip_prefix("fastdds_"));
    id.is_some_and(|id| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Loads the middleware if necessary. The name is empty if that fails.
pub fn get_middleware_name() -> String {
    // SAFETY: this returns a static C string, or null.
    unsafe {
        let name =
            Some(r2r_rcl::rmw_get_implementation_identifier()).filter(|name| !name.is_null());
        name.map_or(String::new(), |name| CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}

/// The fix for lost images under the middleware that this process has loaded.
pub fn get_transport_advice() -> &'static str {
    crate::diagnostics::get_transport_advice(&get_middleware_name(), r2r::ROS_DISTRO)
}
