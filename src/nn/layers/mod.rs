//! Layers that several networks share.

pub mod adapt_net;
pub mod attention;
pub mod conv;
pub mod conv_lstm;
pub mod guided_upsampler;
pub mod linear;
pub mod mmrnn;
mod wavefront;
