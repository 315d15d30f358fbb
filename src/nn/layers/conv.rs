//! Convolution layer constructors shared by the trainable networks.

use tch::{
    Tensor,
    nn::{self, ModuleT},
};

/// `[size, stride, dilation]` of a square kernel.
pub type Kernel = [i64; 3];

/// A convolution followed by batch normalisation.
#[derive(Debug)]
pub struct ConvNorm {
    conv: nn::Conv2D,
    norm: nn::BatchNorm,
}

impl ConvNorm {
    pub fn pointwise(path: nn::Path, in_width: i64, out_width: i64) -> Self {
        Self::strided(path, in_width, out_width, [1, 1, 1])
    }

    /// 3x3 convolution that preserves the spatial size.
    pub fn conv3x3(path: nn::Path, in_width: i64, out_width: i64, dilation: i64) -> Self {
        Self::strided(path, in_width, out_width, [3, 1, dilation])
    }

    /// 4x4, stride 2. The even kernel centres each output on the 2x2 input pixels that it replaces.
    pub fn downsample_conv(path: nn::Path, in_width: i64, out_width: i64) -> Self {
        Self::strided(path, in_width, out_width, [4, 2, 1])
    }

    /// Uses "same" padding, so only the stride changes the spatial size.
    pub fn strided(path: nn::Path, in_width: i64, out_width: i64, kernel: Kernel) -> Self {
        Self::with_paths([&path / "conv", &path / "norm"], in_width, out_width, kernel)
    }

    /// Like [`Self::strided`], with explicit variable-store paths for the convolution and the norm.
    pub fn with_paths(paths: [nn::Path; 2], in_width: i64, out_width: i64, kernel: Kernel) -> Self {
        let [conv_path, norm_path] = paths;
        let conv = create_conv(conv_path, [in_width, out_width], kernel, false);
        Self { conv, norm: create_batch_norm(norm_path, out_width) }
    }
}

impl ModuleT for ConvNorm {
    fn forward_t(&self, x: &Tensor, train: bool) -> Tensor {
        x.apply(&self.conv).apply_t(&self.norm, train)
    }
}

pub fn create_batch_norm(path: nn::Path, channels: i64) -> nn::BatchNorm {
    let config = nn::BatchNormConfig { ws_init: nn::Init::Const(1.0), ..Default::default() };
    nn::batch_norm2d(path, channels, config)
}

fn create_conv(path: nn::Path, widths: [i64; 2], kernel: Kernel, bias: bool) -> nn::Conv2D {
    let [size, stride, dilation] = kernel;
    let (padding, ws_init) = ((size - 1) / 2 * dilation, kaiming_uniform(widths[0] * size * size));
    let config = nn::ConvConfig { stride, dilation, padding, ws_init, bias, ..Default::default() };
    nn::conv2d(path, widths[0], widths[1], size, config)
}

/// A 1x1 convolution with a bias.
pub fn create_conv1x1(path: nn::Path, in_width: i64, out_width: i64) -> nn::Conv2D {
    create_conv(path, [in_width, out_width], [1, 1, 1], true)
}

/// A 3x3 convolution with a bias that preserves the spatial size.
pub fn create_conv3x3(path: nn::Path, in_width: i64, out_width: i64, dilation: i64) -> nn::Conv2D {
    create_conv(path, [in_width, out_width], [3, 1, dilation], true)
}

/// Sets the weight and bias of `layer` to zero, so that its initial output is zero.
pub fn zero_initialise(mut layer: nn::Conv2D) -> nn::Conv2D {
    tch::no_grad(|| layer.bs.iter_mut().chain([&mut layer.ws]).for_each(|x| drop(x.zero_())));
    layer
}

/// A 4x4 transposed convolution with stride 2, initialised to 2x bilinear upsampling.
pub fn create_upsample_conv(path: nn::Path, channels: i64) -> nn::ConvTranspose2D {
    let config =
        nn::ConvTransposeConfig { stride: 2, padding: 1, bias: false, ..Default::default() };
    let mut layer = nn::conv_transpose2d(path, channels, channels, 4, config);
    let taps = Tensor::from_slice(&[0.25f32, 0.75, 0.75, 0.25]);
    let identity = Tensor::eye(channels, tch::kind::FLOAT_CPU).view([channels, channels, 1, 1]);
    tch::no_grad(|| layer.ws.copy_(&(identity * taps.outer(&taps))));
    layer
}

/// PyTorch's default weight initialisation: uniform within `±1 / sqrt(fan_in)`.
pub fn kaiming_uniform(fan_in: i64) -> nn::Init {
    let bound = (fan_in as f64).sqrt().recip();
    nn::Init::Uniform { lo: -bound, up: bound }
}
