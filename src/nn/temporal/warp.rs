//! Warping of feature maps, differentiable in both the values and the coordinates.

use tch::{Device, Kind, Tensor};

/// Weight of the hole-filling estimate in a fully covered pixel.
const MIN_FILL_WEIGHT: f64 = 0.02;

/// Returns each pixel's column and row, as `[1, 2, height, width]`.
pub fn create_pixel_grid([height, width]: [i64; 2], device: Device) -> Tensor {
    let [rows, columns] = [height, width].map(|side| Tensor::arange(side, (Kind::Float, device)));
    Tensor::stack(&Tensor::meshgrid_indexing(&[columns, rows], "xy"), 0).unsqueeze(0)
}

/// Returns `values` as `[1, channels, 1, 1]`, for broadcasting over a feature map.
pub fn to_channel_tensor(values: &[f32], device: Device) -> Tensor {
    Tensor::from_slice(values).to(device).view([1, -1, 1, 1])
}

pub fn get_map_size(map: &Tensor) -> [i64; 2] {
    let size = map.size();
    [size[2], size[3]]
}

pub fn resize_map(map: &Tensor, size: [i64; 2]) -> Tensor {
    map.upsample_bilinear2d(size, false, None, None)
}

#[derive(Clone, Copy)]
pub enum Interpolation {
    Linear = 0,
    Cubic = 2,
}

/// Samples `map` at `grid`: `[batch, 2, height, width]` normalised coordinates from -1 to 1.
pub fn sample_map(map: &Tensor, grid: &Tensor, interpolation: Interpolation) -> Tensor {
    const BORDER_PADDING: i64 = 1;
    map.grid_sampler(&grid.permute([0, 2, 3, 1]), interpolation as i64, BORDER_PADDING, false)
}

/// Per-pixel parameters of a forward warp. All fields except `targets` have one channel.
pub struct SplatField {
    /// Destination column and row.
    pub targets: Tensor,
    /// Area covered at the destination, in pixels.
    pub area: Tensor,
    /// Relative weight among source pixels with the same destination.
    pub priority: Tensor,
    /// Weight when filling neighbouring holes.
    pub fill_weight: Tensor,
}

/// Forward-warps `values` into a map of `size` by bilinear splatting, then fills the holes.
pub fn splat_map(values: &Tensor, field: &SplatField, size: [i64; 2]) -> Tensor {
    let SplatField { targets, area, priority, fill_weight } = field;
    let ([height, width], channels) = (size, values.size()[1]);
    let weighted = [&(values * priority), &(fill_weight * priority), priority, area];
    let weighted = Tensor::cat(&weighted, 1).view([channels + 3, -1]);

    // Out-of-bounds targets are clamped to a one-pixel border, which is cropped afterwards.
    let neighbours = |axis: i64, side: i64| {
        let position = targets.select(1, axis).reshape([1, -1]).clamp(-1.0, side as f64) + 1.0;
        let lower = position.detach().floor().clamp_max(side as f64);
        let (fraction, lower) = (position - &lower, lower.to_kind(Kind::Int64));
        [(&lower + 1, fraction.shallow_clone()), (lower, -fraction + 1.0)]
    };
    let options = (values.kind(), values.device());
    let mut sums = Tensor::zeros([channels + 3, (height + 2) * (width + 2)], options);
    let columns = neighbours(0, width);
    for (row, row_weight) in neighbours(1, height) {
        for (column, column_weight) in &columns {
            let index = (&row * (width + 2) + column).expand_as(&weighted);
            sums = sums.scatter_add_(1, &index, &(&weighted * (&row_weight * column_weight)));
        }
    }
    let sums = sums.view([1, -1, height + 2, width + 2]).narrow(2, 1, height).narrow(3, 1, width);
    let parts = sums.split_with_sizes([channels, 1, 1, 1], 1);
    let (normaliser, coverage) = ((&parts[2] + 1e-10).reciprocal(), parts[3].clamp_max(1.0));
    let premultiplied =
        Tensor::cat(&[&parts[0] * (&normaliser * &coverage), coverage.shallow_clone()], 1);
    let fill_source = downsample_map(&(&premultiplied * (&parts[1] * normaliser)));
    let background = resize_map(&fill_holes(&fill_source), size);
    let filled = background * ((-coverage + 1.0) * 0.3 + MIN_FILL_WEIGHT) + premultiplied;
    filled.narrow(1, 0, channels) / (filled.narrow(1, channels, 1) + 1e-9)
}

fn downsample_map(map: &Tensor) -> Tensor {
    map.avg_pool2d(2, 2, 0, true, false, None)
}

/// Pull-push hole filling. The last channel is coverage, which premultiplies the other channels.
fn fill_holes(premultiplied: &Tensor) -> Tensor {
    let size = get_map_size(premultiplied);
    let coarse = match size.iter().all(|&side| side > 3) {
        true => resize_map(&fill_holes(&downsample_map(premultiplied)), size),
        false => premultiplied.mean_dim([2, 3].as_slice(), true, None),
    };
    let filled = coarse * 0.1 + premultiplied;
    &filled / (filled.narrow(1, -1, 1) + 1e-9)
}
