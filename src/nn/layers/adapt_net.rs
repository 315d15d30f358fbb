//! AdaptNet (Zhou et al., section III-C): upsamples predicted features by 2 and projects them to
//! match the resolution, channel count and scale of the current frame's features.

use tch::{Tensor, nn};

use super::conv::{create_conv1x1, create_upsample_conv};

pub struct AdaptNet {
    upsample: nn::ConvTranspose2D,
    project: nn::Conv2D,
}

impl AdaptNet {
    pub fn new(path: nn::Path, in_width: i64, out_width: i64) -> Self {
        Self {
            upsample: create_upsample_conv(&path / "enlarge", in_width),
            project: create_conv1x1(&path / "project", in_width, out_width),
        }
    }

    pub fn forward(&self, predicted: &Tensor) -> Tensor {
        predicted.apply(&self.upsample).apply(&self.project)
    }
}
