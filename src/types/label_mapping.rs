//! Maps the ids of one class list to those of another, by class name.

use super::{Classes, Mask, UNKNOWN};

pub struct LabelMapping {
    lookup_table: [u8; 256],
    /// Source names with no match in the target list. Their pixels become [`UNKNOWN`].
    pub unmatched: Vec<String>,
}

impl LabelMapping {
    pub fn new(from: &[(u16, String)], to: &Classes) -> Self {
        let (mut lookup_table, mut unmatched) = ([UNKNOWN; 256], Vec::new());
        for (id, name) in from.iter().filter(|(id, _)| *id < UNKNOWN.into()) {
            match to.find_id(name) {
                Some(target_id) => lookup_table[usize::from(*id)] = target_id,
                None => unmatched.push(name.clone()),
            }
        }
        Self { lookup_table, unmatched }
    }

    pub fn apply(&self, mut mask: Mask) -> Mask {
        mask.iter_mut().for_each(|id| *id = self.lookup_table[usize::from(*id)]);
        mask
    }
}

/// The pixel count of each class id.
pub fn count_ids(mask: &Mask) -> [u64; 256] {
    let mut counts = [0; 256];
    for run in mask.chunk_by(|a, b| a == b) {
        counts[usize::from(run[0])] += run.len() as u64;
    }
    counts
}
