//! The `export` command, which writes a self-contained model file.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::{
    model::ModelFile,
    util::{files, interrupt},
};

#[derive(Args)]
pub struct ExportArgs {
    /// The name of a bundled model, or the path of a model file
    model: String,
    /// The output file, NAME.safetensors, which must not exist
    out: PathBuf,
    /// A directory that contains the encoder, which is otherwise downloaded on first use
    #[arg(long, value_name = "DIR")]
    encoder_dir: Option<String>,
}

impl ExportArgs {
    pub fn run(self) -> Result<()> {
        let out = self.out.display();
        ensure!(!self.out.exists(), "{out} exists already; a model is never overwritten");
        // A version suffix, as in `model-1.2`, is not an extension.
        let extension = self.out.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        ensure!(
            extension == "safetensors" || !extension.contains(char::is_alphabetic),
            "cannot write a .{extension} file: the only format is safetensors, so use the name {}",
            self.out.with_extension("safetensors").display()
        );
        interrupt::install_handlers()?;
        let encoder_dir = self.encoder_dir.as_deref().map(files::expand_home);
        let file = ModelFile::find(&self.model)
            .and_then(|file| file.embed_encoder(encoder_dir.as_deref()));
        file.with_context(|| format!("cannot export the model '{}'", self.model))?
            .write(&self.out)?;
        println!("wrote the self-contained model {out}");
        Ok(())
    }
}
