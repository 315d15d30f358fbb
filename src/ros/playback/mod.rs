//! Bag playback, and sessions that play a bag to a node.

pub mod player;
pub mod session;
