//! Metric accumulators.

pub mod calibration;
pub mod confusion;
pub mod flicker;
pub mod forecast;
pub mod free_space;
