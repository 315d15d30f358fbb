//! Resolves a model's name or path to the bytes of its file.

use std::{env, path::Path};

use anyhow::{Context, Result, ensure};

use crate::util::files;

/// Non-commercial weights have no bytes here: CMakeLists.txt installs them as files.
const SHIPPED_MODELS: [(&str, Option<&[u8]>); 3] = [
    ("indoor", Some(include_bytes!("../../models/indoor.safetensors"))),
    ("indoor-large", Some(include_bytes!("../../models/indoor-large.safetensors"))),
    ("street", None),
];

pub fn read_model_bytes(name: &str) -> Result<Vec<u8>> {
    match SHIPPED_MODELS.iter().find(|(shipped, _)| shipped.eq_ignore_ascii_case(name)) {
        Some((_, Some(bytes))) => Ok(bytes.to_vec()),
        Some((name, None)) => read_installed_model(name),
        None => {
            let path = files::expand_home(name);
            let names = SHIPPED_MODELS.map(|(name, _)| name).join(", ");
            ensure!(path.is_file(), "it is neither a file nor a shipped model ({names})");
            files::read(&path)
        }
    }
}

/// An executable in `PREFIX/lib/scene_labeler` reads `PREFIX/share`. Any other reads its source tree.
fn read_installed_model(name: &str) -> Result<Vec<u8>> {
    let executable = env::current_exe()?;
    let installed = executable.parent().filter(|parent| parent.ends_with("lib/scene_labeler"));
    let root = (installed.and_then(|directory| directory.ancestors().nth(2)))
        .map_or(env!("CARGO_MANIFEST_DIR").into(), |prefix| prefix.join("share/scene_labeler"));
    files::read(&root.join(Path::new("models").join(name).with_extension("safetensors")))
        .with_context(|| format!("{name} is not installed: restore its file, or give its path"))
}
