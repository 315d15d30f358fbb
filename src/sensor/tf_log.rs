//! A bag's TF and IMU messages, replayed into a [`TfBuffer`] as a live node receives them.

use indexmap::IndexSet;
use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::TfBuffer;
use crate::{
    messages::{ImuMessage, StampedTransform},
    types::{Header, Stamp},
};

/// Frame ids are interned, so an entry has 56 bytes: 40 MB for an hour of a 200 Hz IMU.
#[derive(Default)]
pub struct TfLog {
    frame_ids: IndexSet<String>,
    entries: Vec<Entry>,
}

struct Entry {
    log_time: u64,
    stamp: Stamp,
    frame_index: u32,
    sample: Sample,
}

enum Sample {
    Transform { child_index: u32, pose: Isometry3<f32>, is_static: bool },
    Imu { orientation: Option<UnitQuaternion<f32>>, acceleration: Vector3<f32> },
}

impl TfLog {
    pub fn add_transform(&mut self, log_time: u64, transform: StampedTransform, is_static: bool) {
        let StampedTransform { header, child_frame_id, pose } = transform;
        let child_index = self.frame_ids.insert_full(child_frame_id).0 as u32;
        self.add_entry(log_time, header, Sample::Transform { child_index, pose, is_static });
    }

    pub fn add_imu(&mut self, log_time: u64, imu: ImuMessage) {
        let ImuMessage { header, orientation, acceleration } = imu;
        self.add_entry(log_time, header, Sample::Imu { orientation, acceleration });
    }

    fn add_entry(&mut self, log_time: u64, Header { stamp, frame_id }: Header, sample: Sample) {
        let frame_index = self.frame_ids.insert_full(frame_id).0 as u32;
        self.entries.push(Entry { log_time, stamp, frame_index, sample });
    }

    /// Adds each link's first static transform to `buffer`, because those are latched.
    pub fn start_replay(&mut self, buffer: &mut TfBuffer) {
        // Newest first, so that the oldest static transform is added last and `pop` is in order.
        self.entries.sort_by_key(|entry| entry.log_time);
        self.entries.reverse();
        for entry in &self.entries {
            if let Sample::Transform { is_static: true, .. } = entry.sample {
                self.replay_entry(entry, buffer);
            }
        }
    }

    /// Moves the messages recorded at or before `log_time` to `buffer`.
    pub fn replay_until(&mut self, log_time: u64, buffer: &mut TfBuffer) {
        while let Some(entry) = self.entries.pop_if(|entry| entry.log_time <= log_time) {
            self.replay_entry(&entry, buffer);
        }
    }

    fn replay_entry(&self, entry: &Entry, buffer: &mut TfBuffer) {
        let get_frame_id = |index: u32| self.frame_ids[index as usize].clone();
        let header = Header { stamp: entry.stamp, frame_id: get_frame_id(entry.frame_index) };
        match entry.sample {
            Sample::Transform { child_index, pose, is_static } => {
                let child_frame_id = get_frame_id(child_index);
                buffer.add_transform(&StampedTransform { header, child_frame_id, pose }, is_static);
            }
            Sample::Imu { orientation, acceleration } => {
                buffer.add_imu(ImuMessage { header, orientation, acceleration });
            }
        }
    }
}
