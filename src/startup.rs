//! Applies a configuration: sizes the thread pools, selects the device and loads the model.

use std::sync::Arc;

use anyhow::Result;

use crate::{
    backend::Hardware,
    config::{ComputeConfig, Config},
    model::Model,
};

/// Calls [`initialize_compute`], and loads the configured model with its class mapping.
pub fn load_model(config: &Config) -> Result<Arc<Model>> {
    config.validate()?;
    let hardware = initialize_compute(&config.compute)?;
    let mut model = Model::load(&config.model, hardware, config.compute.encoder_dir().as_deref())?;
    model.regrouping = Arc::new(config.load_class_mapping(&model.metadata.classes)?);
    if let Some(terms) = &model.metadata.terms {
        log::info!("licence terms of model {}: {terms}", model.metadata.design.name);
    }
    Ok(Arc::new(model))
}

/// Sizes the process's thread pools and selects the device. Call it from the thread that will run
/// the network.
pub fn initialize_compute(config: &ComputeConfig) -> Result<Hardware> {
    let cores = std::thread::available_parallelism()?.get();
    let threads = if config.threads == 0 { cores } else { cores.min(config.threads.into()) };
    tch::set_num_threads(threads as i32);
    opencv::core::set_num_threads(threads as i32)?;
    // Fails only if the global pool already exists, as in a program that loads several models.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    Hardware::select(config.device)
}
