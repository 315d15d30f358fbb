//! A sliding window of per-frame state, over the last frames of one continuous sequence.

use crate::types::{Frame, FrameSignature};

pub struct SlidingWindow<T> {
    capacity: usize,
    last_signature: Option<FrameSignature>,
    entries: Vec<T>,
}

impl<T> SlidingWindow<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, last_signature: None, entries: Vec::new() }
    }

    /// Advances to `frame`, and returns the seconds since the previous frame. A gap, a stamp that
    /// does not increase or a changed camera clears the window and returns `None`.
    pub fn advance_to(&mut self, frame: &Frame) -> Option<f64> {
        let current = FrameSignature::from_frame(frame);
        let seconds = self.last_signature.as_ref().and_then(|last| current.seconds_since(last));
        if seconds.is_none() {
            self.clear();
        }
        self.last_signature = Some(current);
        seconds
    }

    pub fn push(&mut self, entry: T) {
        if self.entries.len() == self.capacity {
            self.entries.remove(0);
        }
        self.entries.push(entry);
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.capacity);
    }

    /// Oldest first.
    pub fn entries(&self) -> &[T] {
        &self.entries
    }
}
