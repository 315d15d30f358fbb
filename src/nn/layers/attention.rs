//! Multi-head attention for the frozen encoder. Inference only: no gradients.

use std::f32::consts::LOG2_E;

use multiversion::multiversion;
use tch::{Device, Kind, Tensor};

use crate::backend::torch::for_each_bf16_row;

/// Attention scores per chunk of heads: about what stays in the CPU cache between operations.
const SCORES_PER_CHUNK: i64 = 1_500_000;

/// `qkv` is `[3, batch, heads, tokens, head_width]`: pre-scaled queries, keys and values.
pub fn compute_attention(qkv: &Tensor) -> Tensor {
    if qkv.device() != Device::Cpu || qkv.kind() != Kind::BFloat16 {
        let [query, key, value] = &[0, 1, 2].map(|i| qkv.get(i));
        let no_mask = None::<Tensor>;
        return Tensor::scaled_dot_product_attention(
            query, key, value, no_mask, 0.0, false, 1.0, false,
        );
    }
    // In bf16, libtorch's fused kernel is four times slower than this path, and its softmax alone
    // takes as long as both matrix products.
    let (size, qkv) = (qkv.size(), qkv.contiguous().flatten(1, 2));
    let chunk_size = (SCORES_PER_CHUNK / size[3].pow(2)).max(1);
    let outputs = qkv.split(chunk_size, 1).into_iter().map(|chunk| {
        let mut scores = chunk.get(0).bmm(&chunk.get(1).transpose(1, 2));
        for_each_bf16_row(&mut scores, softmax_bf16);
        scores.bmm(&chunk.get(2))
    });
    Tensor::cat(&outputs.collect::<Vec<_>>(), 0).view(&size[1..])
}

/// In-place softmax of `row`, which holds bf16 bit patterns. The maximum and the sum use integer
/// arithmetic, which is associative, so the compiler can vectorise both reductions.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl"))]
fn softmax_bf16(row: &mut [u16]) {
    // Adding 16.0 converts a weight to fixed point in the mantissa. 4096 of them sum within `u32`.
    const FIXED_POINT_UNIT: f32 = 16.0 * f32::EPSILON;
    let to_f32 = |bits: u16| f32::from_bits(u32::from(bits) << 16);
    let to_bf16 = |value: f32| ((value.to_bits() + 0x8000) >> 16) as u16;
    // Maps float bits to integers with the same ordering. The mapping is its own inverse.
    let sort_key = |bits: i16| bits ^ (bits >> 15 & i16::MAX);
    let max = row.iter().fold(i16::MIN, |max, &bits| max.max(sort_key(bits as i16)));
    let (max, mut total) = (to_f32(sort_key(max) as u16), 0.0);
    for chunk in row.chunks_mut(4096) {
        let mut fixed_sum = 0;
        for bits in chunk {
            let weight = exp2((to_f32(*bits) - max) * LOG2_E);
            *bits = to_bf16(weight);
            fixed_sum += (weight + 16.0).to_bits() - 16f32.to_bits();
        }
        total += fixed_sum as f32 * FIXED_POINT_UNIT;
    }
    let scale = total.recip();
    row.iter_mut().for_each(|bits| *bits = to_bf16(to_f32(*bits) * scale));
}

/// Approximates `2^power` for `power <= 0`, to within 0.05 ULP of bf16.
#[inline(always)]
fn exp2(power: f32) -> f32 {
    // Adding this constant rounds to an integer and leaves it in the low mantissa bits.
    const ROUNDING_BIAS: f32 = (3 << 22) as f32;
    let power = if power > -60.0 { power } else { -60.0 };
    let rounded = power + ROUNDING_BIAS;
    let remainder = power - (rounded - ROUNDING_BIAS);
    let mantissa = [0.242_611, 0.693_261, 0.999_928]
        .iter()
        .fold(0.055_172, |sum, &c| remainder.mul_add(sum, c));
    f32::from_bits(mantissa.to_bits().wrapping_add(rounded.to_bits() << 23))
}
