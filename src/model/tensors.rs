//! Serialisation of named tensors in the safetensors format.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use safetensors::{
    Dtype, SafeTensors,
    tensor::{TensorInfo, TensorView},
};
use sha2::{Digest, Sha256};
use tch::{Device, Kind, Tensor};

pub type TensorMap = BTreeMap<String, Tensor>;

pub fn compute_sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Parses tensors from the end of `bytes`, shrinking the buffer after each, so that a large file
/// is not held in memory twice.
pub fn parse(mut bytes: Vec<u8>) -> Result<TensorMap> {
    let (_, header) = SafeTensors::read_metadata(&bytes)?;
    let mut tensors = TensorMap::new();
    for name in header.offset_keys().into_iter().rev() {
        let TensorInfo { dtype, shape, data_offsets: (start, end) } =
            header.info(&name).expect("the name comes from the header");
        let kind = match dtype {
            Dtype::F32 => Kind::Float,
            Dtype::F16 => Kind::Half,
            Dtype::I64 => Kind::Int64,
            other => bail!("tensor {name} has dtype {other:?}, expected F32, F16 or I64"),
        };
        let shape: Vec<_> = shape.iter().map(|&length| length as i64).collect();
        let offset = bytes.len() - (end - start);
        tensors.insert(name, Tensor::f_from_data_size(&bytes[offset..], &shape, kind)?);
        bytes.truncate(offset);
        bytes.shrink_to_fit();
    }
    Ok(tensors)
}

pub fn serialise(
    tensors: &TensorMap,
    metadata: Option<HashMap<String, String>>,
) -> Result<Vec<u8>> {
    let bytes = |tensor: &Tensor| {
        let tensor = tensor.detach().to_device(Device::Cpu).contiguous();
        let mut bytes = vec![0; tensor.numel() * tensor.kind().elt_size_in_bytes()];
        tensor.copy_data_u8(&mut bytes, tensor.numel());
        bytes
    };
    let data: Vec<Vec<u8>> = tensors.values().map(bytes).collect();
    let mut views = Vec::new();
    for ((name, tensor), data) in tensors.iter().zip(&data) {
        let dtype = match tensor.kind() {
            Kind::Float => Dtype::F32,
            Kind::Half => Dtype::F16,
            Kind::Int64 => Dtype::I64,
            other => bail!("tensor {name} has dtype {other:?}, expected Float, Half or Int64"),
        };
        let shape = tensor.size().iter().map(|&length| length as usize).collect();
        views.push((name, TensorView::new(dtype, shape, data)?));
    }
    Ok(safetensors::serialize(views, metadata)?)
}
