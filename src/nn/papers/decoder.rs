//! Decodes feature maps to logits at the input resolution.

use tch::{Tensor, nn};

use crate::nn::layers::conv::{create_conv1x1, create_conv3x3, create_upsample_conv};

pub enum PaperDecoder {
    /// A 1x1 classifier followed by 4x4 transposed convolutions with stride 2.
    Deconvolutions(nn::Conv2D, Vec<nn::ConvTranspose2D>),
    /// DeepLab's ASPP: the sum of four atrous classifiers at stride 8, upsampled bilinearly.
    Aspp(Vec<nn::Conv2D>),
}

impl PaperDecoder {
    pub fn new_deconvolutions(path: nn::Path, width: i64, class_count: i64, stride: u32) -> Self {
        let classifier = create_conv1x1(&path / "classifier", width, class_count);
        let upsampler = |i| create_upsample_conv(&path / "doubling" / i, class_count);
        Self::Deconvolutions(classifier, (0..stride.ilog2()).map(upsampler).collect())
    }

    pub fn new_aspp(path: nn::Path, width: i64, class_count: i64) -> Self {
        let classifier = |rate| create_conv3x3(&path / rate, width, class_count, rate);
        Self::Aspp([6, 12, 18, 24].map(classifier).into())
    }

    pub fn forward(&self, features: &Tensor) -> Tensor {
        match self {
            Self::Deconvolutions(classifier, upsamplers) => {
                upsamplers.iter().fold(features.apply(classifier), |x, layer| x.apply(layer))
            }
            Self::Aspp(classifiers) => {
                let logits: Tensor = classifiers.iter().map(|layer| features.apply(layer)).sum();
                let size = [2, 3].map(|axis| 8 * logits.size()[axis]);
                logits.upsample_bilinear2d(size, false, None, None)
            }
        }
    }
}
