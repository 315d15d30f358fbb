//! Bag I/O without ROS: reads rosbag2 (MCAP, sqlite3) and ROS 1 bags, and writes MCAP.

mod reader;
mod recording;
mod storage;
mod writer;

pub use self::{
    reader::{Bag, BagMessage, MessageLocation},
    recording::{
        Recording,
        discovery::{DiscoveredTopics, TopicOverrides},
        frame_index::ScanExtent,
    },
    writer::BagWriter,
};
