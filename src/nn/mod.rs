//! Neural network layers and architectures. Feature maps are `[batch, channels, height, width]`
//! unless documented otherwise.

mod encoders;
mod head;
mod layers;
mod logits;
pub mod papers;
pub mod temporal;

pub use self::{
    encoders::{
        EncoderFeatures, IMAGENET_NORMALISATION, ImageEncoder, Normalisation,
        dinov2::{Dinov2, PATCH_SIZE},
    },
    head::{
        DropoutConfig, FINE_WIDTH, HHA_PER_PATCH, HeadConfig, SCORES_PER_PATCH, SegmentationHead,
    },
    layers::{
        attention::compute_attention,
        conv_lstm::ConvLstm,
        linear::Linear,
        mmrnn::{Mmrnn, MmrnnShape, Recurrence},
    },
    logits::Logits,
};
