//! Options that several commands share, and their conversion to each layer's settings.

mod bag;
mod config;
mod report;
mod sensor;

pub use self::{
    bag::{BagArgs, TopicArgs},
    config::ComputeArgs,
    report::ReportArgs,
    sensor::SensorArgs,
};
