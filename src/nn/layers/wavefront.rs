//! Wavefront evaluation of the MM-RNN recurrence. Cells on an anti-diagonal are independent, so one
//! batched matrix product advances all grids by one diagonal in all four directions.

use tch::{Device, Tensor};

/// `[flip rows, flip columns]` for each sweep direction: SE, SW, NE, NW.
const DIRECTIONS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GridBatchShape {
    pub count: i64,
    pub rows: i64,
    pub columns: i64,
}

/// Index maps between cells, ordered `[grid, row, column, direction]`, and slots, ordered
/// `[diagonal, direction, grid, 1 + row]`. Slots outside their grid hold a zero state, and a
/// padding slot before each grid's first row separates adjacent grids.
pub struct Wavefront {
    diagonal_count: i64,
    /// Padding slots map to one past the last cell index.
    cell_of_slot: Tensor,
    slot_of_cell: Tensor,
}

impl Wavefront {
    pub fn new(GridBatchShape { count, rows, columns }: GridBatchShape, device: Device) -> Self {
        let (diagonals, cell_count) = (rows + columns - 1, count * rows * columns * 4);
        let slot = |cell: i64| {
            let (direction, index) = (cell % 4, cell / 4);
            let [flip_rows, flip_columns] = DIRECTIONS[direction as usize];
            let mirror =
                |i: i64, side: i64, is_mirrored| if is_mirrored { side - 1 - i } else { i };
            let row = mirror(index / columns % rows, rows, flip_rows);
            let diagonal = row + mirror(index % columns, columns, flip_columns);
            ((diagonal * 4 + direction) * count + index / (rows * columns)) * (1 + rows) + 1 + row
        };
        let slots: Vec<i64> = (0..cell_count).map(slot).collect();
        let mut cell_of_slot = vec![cell_count; (diagonals * 4 * count * (1 + rows)) as usize];
        (0..).zip(&slots).for_each(|(cell, &slot)| cell_of_slot[slot as usize] = cell);
        let on_device = |indices: &[i64]| Tensor::from_slice(indices).to(device);
        Self {
            diagonal_count: diagonals,
            cell_of_slot: on_device(&cell_of_slot),
            slot_of_cell: on_device(&slots),
        }
    }

    /// `projected` (`U x + b`) and the result hold the hidden units of each cell. `recurrent` is
    /// `[direction, ..., hidden, hidden]`; each matrix applies to an equal-sized range of grids.
    pub fn forward(&self, projected: &Tensor, recurrent: &Tensor) -> Tensor {
        let hidden = recurrent.size()[recurrent.dim() - 1];
        let recurrent = recurrent.view([-1, hidden, hidden]);
        let cells = projected.view([-1, hidden]);
        let padding = Tensor::full([1, hidden], f64::NEG_INFINITY, (cells.kind(), cells.device()));
        let slots = Tensor::cat(&[cells, padding], 0).index_select(0, &self.cell_of_slot);

        let mut states: Vec<Tensor> = Vec::new();
        for input in slots.view([self.diagonal_count, recurrent.size()[0], -1, hidden]).unbind(0) {
            states.push(match states.last() {
                None => input.relu(),
                Some(previous) => {
                    input.baddbmm(&(previous.roll([1], [1]) + previous), &recurrent, 1, 1).relu_()
                }
            });
        }
        let states = Tensor::stack(&states, 0).view([-1, hidden]);
        states.index_select(0, &self.slot_of_cell).view_as(projected)
    }
}
