//! The node's clock, which follows `/clock` if `use_sim_time` is set. r2r's own clock does so only
//! when built without its cached bindings.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::SystemTime,
};

use anyhow::Result;
use futures::StreamExt;
use r2r::{QosProfile, rosgraph_msgs::msg::Clock};

use crate::{messages::topic, types::Stamp};

/// Holds the simulated time in nanoseconds, or `None` for system time.
#[derive(Clone)]
pub struct RosClock(Option<Arc<AtomicI64>>);

impl RosClock {
    /// Must be called inside the tokio runtime.
    pub fn new(node: &mut r2r::Node, use_sim_time: bool) -> Result<Self> {
        let sim_time = use_sim_time.then(Arc::<AtomicI64>::default);
        if let Some(time) = sim_time.clone() {
            let updates =
                node.subscribe::<Clock>(topic::CLOCK, QosProfile::sensor_data().keep_last(1))?;
            tokio::spawn(updates.for_each(move |Clock { clock }| {
                time.store(Stamp::from_parts(clock.sec, clock.nanosec).0, Ordering::Relaxed);
                std::future::ready(())
            }));
        }
        Ok(Self(sim_time))
    }

    pub fn now(&self) -> Stamp {
        let system_time = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        Stamp(self.0.as_ref().map_or_else(system_time, |time| time.load(Ordering::Relaxed)))
    }
}
