//! File, YAML, progress, signal, thread and chart functions that depend on no other module.

pub mod background;
pub mod chart;
pub mod files;
pub mod interrupt;
pub mod limits;
pub mod progress;
pub mod yaml;
