//! ROS arguments, parameters, logging, time and signals, and all `unsafe` code of this layer.

pub mod arguments;
pub mod clock;
pub mod isolation;
pub mod logger;
pub mod middleware;
pub mod parameter_sources;
pub mod parameters;
pub mod process;
