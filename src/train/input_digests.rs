//! Digests of the content of a run's inputs, which a checkpoint must match to be resumed.
//! They cover stored bytes, not decoded frames, which may differ between releases and CPUs.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use tch::{Device, Kind};

use crate::{
    bag::Recording,
    messages::Topic,
    model::{ENCODER_PREFIX, ModelMetadata, TensorMap},
    sensor::SensorConfig,
    util::files,
};

/// A SHA-256 digest for each kind of input. The keys are stored in checkpoints.
pub type InputDigests = BTreeMap<String, String>;

pub fn digest_recordings(recordings: &[Recording], sensor: &SensorConfig) -> Result<InputDigests> {
    let [mut images, mut labels, mut calibration] = std::array::from_fn(|_| Sha256::new());
    for recording in recordings {
        digest_sensor_messages(recording, &mut images)?;
        digest_labels(recording, &mut labels)?;
    }
    let calibrations = [&sensor.calibration, &sensor.depth_calibration, &sensor.right_calibration];
    for url in calibrations.into_iter().chain([&sensor.ignore_mask]) {
        let path = files::expand_home(url.trim_start_matches("file://"));
        if path.is_file() {
            calibration.update(files::read(&path)?);
        }
    }
    let digests = [("images", images), ("labels", labels), ("calibration", calibration)];
    Ok(digests.map(|(name, digest)| (name.into(), format!("{:x}", digest.finalize()))).into())
}

/// Hashes each topic separately, so that the interleaving of topics in the storage has no effect.
fn digest_sensor_messages(recording: &Recording, digest: &mut Sha256) -> Result<()> {
    let mut names = recording.get_input_topics();
    names.extend(recording.imu_topic.as_deref());
    let is_input = |topic: &Topic| names.contains(&topic.name.as_str()) || topic.as_tf().is_some();
    let mut topic_digests = BTreeMap::<String, Sha256>::new();
    recording.bag.scan("hashing", is_input, |message| {
        topic_digests.entry(message.topic.name.clone()).or_default().update(message.data);
        Ok(true)
    })?;
    topic_digests.into_values().for_each(|topic_digest| digest.update(topic_digest.finalize()));
    Ok(())
}

/// Hashes class ids, so that saving a mask again without a change has no effect.
fn digest_labels(recording: &Recording, digest: &mut Sha256) -> Result<()> {
    digest.update(serde_json::to_vec(&recording.class_names)?);
    let labelled =
        (0..recording.frame_count()).into_par_iter().filter(|&i| recording.has_labels(i));
    let digest_frame = |index| {
        let stamp = recording.get_stamp(index).0.to_le_bytes();
        Ok(Sha256::new_with_prefix(stamp).chain_update(&*recording.read_labels(index)?).finalize())
    };
    let frame_digests = labelled.map(digest_frame).collect::<Result<Vec<_>>>()?;
    frame_digests.iter().for_each(|frame_digest| digest.update(frame_digest));
    Ok(())
}

/// Omits an embedded encoder, so that a model and its export have the same digest.
pub fn digest_models<'a>(
    models: impl IntoIterator<Item = (&'a ModelMetadata, &'a TensorMap)>,
) -> Result<String> {
    let mut digest = Sha256::new();
    for (metadata, tensors) in models {
        let class_names: Vec<_> = metadata.classes.names().collect();
        digest.update(serde_json::to_vec(&(class_names, metadata.temperature))?);
        for (name, tensor) in tensors.iter().filter(|(name, _)| !name.starts_with(ENCODER_PREFIX)) {
            let values = tensor.detach().to_device(Device::Cpu).to_kind(Kind::Float).flatten(0, -1);
            digest.update(name);
            digest.update(bytemuck::cast_slice(&Vec::<f32>::try_from(values)?));
        }
    }
    Ok(format!("{:x}", digest.finalize()))
}
