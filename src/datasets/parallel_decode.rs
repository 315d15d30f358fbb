//! Decodes batches of files in parallel while the previous batch is written.

use anyhow::Result;
use rayon::prelude::*;

use crate::util::{interrupt, progress};

/// At most two batches are in memory, independent of the dataset size.
const BATCH_SIZE: usize = 8;

/// Calls `write` in the order of `items`, and stops at the first error in that order.
pub fn read_and_write<Item: Sync, Decoded: Send>(
    items: &[Item],
    read: impl Fn(&Item) -> Result<Decoded> + Sync,
    mut write: impl FnMut(Decoded) -> Result<()>,
) -> Result<()> {
    let progress = progress::create_step_bar("importing", items.len());
    let mut decoded: Vec<Result<Decoded>> = Vec::new();
    for batch in items.chunks(BATCH_SIZE).chain([&[][..]]) {
        interrupt::check_interrupt()?;
        let previous = std::mem::take(&mut decoded);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| decoded = batch.par_iter().map(&read).collect());
            previous.into_iter().try_for_each(|item| write(item?).map(|()| progress.inc(1)))
        })?;
    }
    Ok(())
}
