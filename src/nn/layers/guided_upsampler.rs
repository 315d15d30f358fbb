//! Edge-aware 4x upsampling of a patch grid. Each output pixel is a weighted mean of the 3x3
//! surrounding cells, with attention weights from feature similarity. The weights are
//! class-agnostic, so they need little training data.

use tch::{Kind, Tensor, nn};

use super::conv::create_conv1x1;

pub const SCALE: i64 = 4;
const KEY_WIDTH: i64 = 16;
const NEIGHBOURS: i64 = 9;

pub struct GuidedUpsampler {
    embed_guide: nn::Conv2D,
    embed_cell: nn::Conv2D,
    /// Predicts attention logits directly from a cell's features.
    attention_bias: nn::Conv2D,
    /// `[SCALE * SCALE, NEIGHBOURS]`: Gaussian log-prior that favours nearer cells.
    spatial_prior: Tensor,
}

impl GuidedUpsampler {
    pub fn new(path: nn::Path, cell_width: i64, guide_width: i64) -> Self {
        let weight_count = SCALE * SCALE * NEIGHBOURS;
        let prior = (0..weight_count).map(|i| {
            let (pixel, cell) = (i / NEIGHBOURS, i % NEIGHBOURS);
            let distance = |pixel, cell| (pixel as f32 + 0.5) / SCALE as f32 + 0.5 - cell as f32;
            let distance =
                distance(pixel / SCALE, cell / 3).hypot(distance(pixel % SCALE, cell % 3));
            -2.0 * distance * distance
        });
        let prior = Tensor::from_slice(&prior.collect::<Vec<_>>()).view([-1, NEIGHBOURS]);
        Self {
            embed_guide: create_conv1x1(&path / "embed_guide", guide_width, KEY_WIDTH),
            embed_cell: create_conv1x1(&path / "embed_cell", cell_width, KEY_WIDTH),
            attention_bias: create_conv1x1(&path / "layout", cell_width, weight_count),
            spatial_prior: prior.to_device(path.device()),
        }
    }

    /// Upsamples `values`. `cells` has the resolution of `values`, and `guide` that of the result.
    pub fn forward(&self, values: &Tensor, cells: &Tensor, guide: &Tensor) -> Tensor {
        let size = values.size();
        let (batch, rows, columns) = (size[0], size[2], size[3]);
        let embedded = guide.apply(&self.embed_guide);
        let keys = embedded.adaptive_avg_pool2d([rows, columns]) + cells.apply(&self.embed_cell);
        let keys = unfold_neighbourhoods(&keys);
        let queries = (embedded.permute([0, 2, 3, 1]))
            .reshape([batch, rows, SCALE, columns, SCALE, KEY_WIDTH])
            .transpose(2, 3)
            .reshape([-1, SCALE * SCALE, KEY_WIDTH]);

        // -|query - key|^2 / 2, omitting the |query|^2 term, to which the softmax is invariant.
        let squared_norms = keys.square().sum_dim_intlist(2, false, Kind::Float).unsqueeze(1);
        let similarity = (queries.bmm(&keys.transpose(1, 2)) - squared_norms * 0.5) * 0.25;
        let bias =
            cells.apply(&self.attention_bias).permute([0, 2, 3, 1]).reshape(similarity.size());
        let weights = (similarity + bias + &self.spatial_prior).softmax(2, None);

        (weights.bmm(&unfold_neighbourhoods(values)))
            .view([batch, rows, columns, SCALE, SCALE, -1])
            .transpose(2, 3)
            .reshape([batch, rows * SCALE, columns * SCALE, -1])
            .permute([0, 3, 1, 2])
    }
}

/// Returns `[batch * rows * columns, NEIGHBOURS, channels]`, with replicate padding.
fn unfold_neighbourhoods(map: &Tensor) -> Tensor {
    let padded = map.replication_pad2d([1, 1, 1, 1]).permute([0, 2, 3, 1]).contiguous();
    let windows = padded.unfold(1, 3, 1).unfold(2, 3, 1).permute([0, 1, 2, 4, 5, 3]);
    windows.reshape([-1, NEIGHBOURS, map.size()[1]])
}
