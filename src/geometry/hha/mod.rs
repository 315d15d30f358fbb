//! The HHA depth encoding, and the ground plane that it is relative to.

pub mod encoding;
mod gravity;
pub mod ground;
pub mod normals;
pub mod reference;
pub mod surface;
