//! Frozen DINOv2 image encoder (Oquab et al., 2023), loaded from Hugging Face weights.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, Result, bail, ensure};
use tch::{Device, Kind, Tensor};

use super::{EncoderFeatures, IMAGENET_NORMALISATION, ImageEncoder, Normalisation};
use crate::nn::{Linear, compute_attention};

/// Side length of a patch, in pixels.
pub const PATCH_SIZE: u32 = 14;
const HEAD_WIDTH: i64 = 64;

struct AffineParams {
    weight: Tensor,
    bias: Tensor,
}

impl AffineParams {
    fn layer_norm(&self, x: &Tensor) -> Tensor {
        x.layer_norm(self.weight.size(), Some(&self.weight), Some(&self.bias), 1e-6, false)
    }

    /// Folds per-output scale `factors` into the weight and bias of a linear layer.
    fn scale_outputs(self, factors: &Tensor) -> Self {
        Self { weight: self.weight * factors.unsqueeze(1), bias: self.bias * factors }
    }

    fn convert_to(self, device: Device, kind: Kind) -> Self {
        let convert = |tensor: Tensor| tensor.to_device(device).to_kind(kind);
        Self { weight: convert(self.weight), bias: convert(self.bias) }
    }

    fn into_linear(self, device: Device, kind: Kind) -> Linear {
        let Self { weight, bias } = self.convert_to(device, kind);
        Linear::new(weight, bias)
    }
}

struct TransformerBlock {
    attention_norm: AffineParams,
    query_key_value: Linear,
    attention_out: Linear,
    mlp_norm: AffineParams,
    mlp_in: Linear,
    mlp_out: Linear,
}

impl TransformerBlock {
    /// `x` is `[batch, tokens, width]`.
    fn forward(&self, x: &Tensor) -> Tensor {
        let (batch, tokens) = (x.size()[0], x.size()[1]);
        let qkv = self.query_key_value.forward(&self.attention_norm.layer_norm(x));
        let qkv = qkv.view([batch, tokens, 3, -1, HEAD_WIDTH]).permute([2, 0, 3, 1, 4]);
        let attended = compute_attention(&qkv).transpose(1, 2).flatten(2, 3);
        let x = self.attention_out.forward_add(&attended, x);
        self.mlp_out.forward_add(&self.mlp_in.forward_gelu(&self.mlp_norm.layer_norm(&x)), &x)
    }
}

pub struct Dinov2 {
    patch_embedding: Linear,
    /// Includes its position embedding. `[1, 1, width]`.
    class_token: Tensor,
    /// `[1, width, side, side]`, in `f32`.
    position_table: Tensor,
    /// `position_table` resized per grid size. Never evicted: a CUDA graph may reference any entry.
    position_cache: RefCell<HashMap<[i64; 2], Tensor>>,
    blocks: Vec<TransformerBlock>,
    final_norm: AffineParams,
}

impl Dinov2 {
    /// `weights` are `f32`. The encoder computes in dtype `kind` on `device`.
    pub fn new(mut weights: HashMap<String, Tensor>, device: Device, kind: Kind) -> Result<Self> {
        let depth = weights.keys().filter(|name| name.ends_with("norm1.weight")).count();
        let mut take_tensor = |name: &str| {
            let tensor = weights.remove(name);
            tensor.with_context(|| format!("not a DINOv2 encoder: missing tensor {name}"))
        };
        let positions = take_tensor("embeddings.position_embeddings")?;
        let class_token = take_tensor("embeddings.cls_token")? + positions.narrow(1, 0, 1);
        let (patches, width) = (positions.size()[1] - 1, positions.size()[2]);
        let table = positions.narrow(1, 1, patches).transpose(1, 2);
        let position_table = table.reshape([1, width, patches.isqrt(), -1]).to_device(device);

        let mut blocks = Vec::new();
        for index in 0..depth {
            let mut take_tensor =
                |name: &str| take_tensor(&format!("encoder.layer.{index}.{name}"));
            let scales =
                [take_tensor("layer_scale1.lambda1")?, take_tensor("layer_scale2.lambda1")?];
            let mut take_layer = |name: &str| take_affine(&mut take_tensor, name);
            let query_scale = Tensor::from_slice(&[(HEAD_WIDTH as f32).sqrt().recip()]);
            let projections = [
                take_layer("attention.attention.query")?.scale_outputs(&query_scale),
                take_layer("attention.attention.key")?,
                take_layer("attention.attention.value")?,
            ];
            let query_key_value = AffineParams {
                weight: Tensor::cat(&projections.each_ref().map(|part| &part.weight), 0),
                bias: Tensor::cat(&projections.each_ref().map(|part| &part.bias), 0),
            };
            let attention_out = take_layer("attention.output.dense")?.scale_outputs(&scales[0]);
            blocks.push(TransformerBlock {
                attention_norm: take_layer("norm1")?.convert_to(device, kind),
                query_key_value: query_key_value.into_linear(device, kind),
                attention_out: attention_out.into_linear(device, kind),
                mlp_norm: take_layer("norm2")?.convert_to(device, kind),
                mlp_in: take_layer("mlp.fc1")?.into_linear(device, kind),
                mlp_out: take_layer("mlp.fc2")?.scale_outputs(&scales[1]).into_linear(device, kind),
            });
        }

        let final_norm = take_affine(&mut take_tensor, "layernorm")?.convert_to(device, kind);
        let mut projection =
            take_affine(&mut take_tensor, "embeddings.patch_embeddings.projection")?;
        let (shape, patch) = (projection.weight.size(), i64::from(PATCH_SIZE));
        ensure!(
            shape == [width, 3, patch, patch],
            "the patch projection has shape {shape:?}, expected {patch}x{patch} RGB patches"
        );
        projection.weight = projection.weight.permute([0, 2, 3, 1]).flatten(1, 3);
        // The mask token is an input of pretraining only.
        if let Some(name) = weights.keys().filter(|name| *name != "embeddings.mask_token").min() {
            bail!("unsupported DINOv2 variant: the encoder would ignore tensor {name}");
        }
        Ok(Self {
            patch_embedding: projection.into_linear(device, kind),
            class_token: class_token.to_device(device).to_kind(kind),
            position_table,
            position_cache: RefCell::default(),
            blocks,
            final_norm,
        })
    }

    /// Returns the position embeddings for `grid`, as `[1, rows * columns, width]`.
    fn get_position_embeddings(&self, grid: [i64; 2]) -> Tensor {
        let mut cache = self.position_cache.borrow_mut();
        let positions = cache.entry(grid).or_insert_with(|| {
            let table = self.position_table.upsample_bicubic2d(grid, false, None, None);
            table.flatten(2, 3).transpose(1, 2).contiguous().to_kind(self.class_token.kind())
        });
        positions.shallow_clone()
    }
}

impl ImageEncoder for Dinov2 {
    fn patch_size(&self) -> u32 {
        PATCH_SIZE
    }

    fn normalisation(&self) -> Normalisation {
        IMAGENET_NORMALISATION
    }

    fn feature_widths(&self) -> Vec<i64> {
        vec![self.class_token.size()[2]; self.blocks.len()]
    }

    /// The final layer norm is applied to the output of each of `output_blocks`.
    fn forward(&self, images: &Tensor, output_blocks: &[usize]) -> EncoderFeatures {
        let (patch, size) = (i64::from(PATCH_SIZE), images.size());
        let (batch, rows, columns) = (size[0], size[2] / patch, size[3] / patch);
        let patches = (images.to_kind(self.class_token.kind()).permute([0, 2, 3, 1]))
            .reshape([batch, rows, patch, columns, patch * 3])
            .transpose(2, 3)
            .reshape([batch, rows * columns, -1]);
        let patches =
            self.patch_embedding.forward(&patches) + self.get_position_embeddings([rows, columns]);
        let mut tokens = Tensor::cat(&[self.class_token.expand([batch, 1, -1], false), patches], 1);
        let mut outputs = Vec::new();
        for number in 1..=output_blocks[output_blocks.len() - 1] {
            tokens = self.blocks[number - 1].forward(&tokens);
            if output_blocks.contains(&number) {
                outputs.push(self.final_norm.layer_norm(&tokens).to_kind(Kind::Float));
            }
        }
        let to_map = |tokens: &Tensor, offset, [rows, columns]: [i64; 2]| {
            let tokens = tokens.narrow(1, offset, rows * columns);
            tokens.reshape([batch, rows, columns, -1]).permute([0, 3, 1, 2])
        };
        EncoderFeatures {
            maps: outputs.iter().map(|tokens| to_map(tokens, 1, [rows, columns])).collect(),
            class_token: to_map(&outputs[outputs.len() - 1], 0, [1, 1]),
        }
    }
}

fn take_affine(take: &mut impl FnMut(&str) -> Result<Tensor>, name: &str) -> Result<AffineParams> {
    let weight = take(&format!("{name}.weight"))?;
    Ok(AffineParams { weight, bias: take(&format!("{name}.bias"))? })
}
