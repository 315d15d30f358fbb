//! The ROS 2 interface: the only user of r2r.

mod command_node;
mod node;
mod playback;
mod probe;
mod support;

use self::support::middleware::get_transport_advice;
pub use self::{
    command_node::CommandNode,
    node::lifecycle::run_node,
    playback::{
        player::{check_rate, play_bag},
        session::{LivePlayback, ReceivedOutput},
    },
    probe::GraphProbe,
    support::{
        isolation::isolate_dds,
        process::{exit_process, run_interruptible},
    },
};

/// Reliable and transient-local, so that late subscribers receive the last message.
const LATCHED_QOS: r2r::QosProfile = r2r::QosProfile::default().keep_last(1).transient_local();
