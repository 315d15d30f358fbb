//! Opens user-recorded bags, with labels from a topic or from a directory of masks named by stamp.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, bail, ensure};

use super::{
    AnnotationSet, LabelScheme,
    labels::{annotation_set::get_directory, class_list, roboflow},
};
use crate::{
    bag::{Recording, TopicOverrides},
    sensor::SensorConfig,
    types::{Size, Stamp, resize_nearest},
};

#[derive(Clone, Debug, Default)]
pub struct LabelledBagArgs {
    /// A directory of masks named by stamp, or a tool's export, which replaces the label topic.
    pub labels: Option<PathBuf>,
    pub classes: Option<PathBuf>,
    pub topics: TopicOverrides,
}

impl LabelledBagArgs {
    pub fn open(&self, bag: &Path, sensor: &SensorConfig) -> Result<Recording> {
        Ok(self.open_all(&[bag.to_owned()], sensor)?.remove(0))
    }

    /// Each mask in `--labels` must match the stamp of a frame in exactly one of `bags`.
    pub fn open_all(&self, bags: &[PathBuf], sensor: &SensorConfig) -> Result<Vec<Recording>> {
        let scheme = self.classes.as_deref().map(class_list::resolve_scheme).transpose()?;
        let open = |bag: &Path| Recording::open_with_topics(bag, sensor, &self.topics);
        let open_all = || bags.iter().map(|bag| open(bag)).collect::<Result<Vec<_>>>();
        let Some(path) = &self.labels else {
            let mut recordings = open_all()?;
            if let Some(scheme) = scheme {
                name_topic_labels(&mut recordings, scheme, open)?;
            }
            return Ok(recordings);
        };
        let annotations = AnnotationSet::open(path, scheme, None)?;
        ensure!(!annotations.is_empty(), "no mask in {} has been reviewed", path.display());
        let is_stretched = roboflow::is_stretched(get_directory(path))?;
        let mut recordings = open_all()?;
        attach_annotations(&mut recordings, annotations.into(), is_stretched)?;
        Ok(recordings)
    }
}

/// Applies `--classes` to the label topics. `open` opens a recording's bag again.
fn name_topic_labels(
    recordings: &mut [Recording],
    mut scheme: LabelScheme,
    open: impl Fn(&Path) -> Result<Recording>,
) -> Result<()> {
    let masks = recordings.iter().flat_map(|recording| {
        (0..recording.frame_count()).filter_map(|index| recording.read_labels(index).ok())
    });
    scheme.detect_binary_masks(masks)?;
    for recording in recordings {
        if !scheme.has_class_255() {
            recording.class_names = scheme.get_source_names();
            continue;
        }
        // Everywhere else 255 means unlabelled, so these masks are mapped as they are read.
        let (source, scheme) = (open(recording.path())?, scheme.clone());
        let get_path = |index| source.path().join(source.get_stamp(index).0.to_string());
        let labelled = (0..source.frame_count()).filter(|&index| source.has_labels(index));
        let indices: HashMap<_, _> = labelled.map(|index| (get_path(index), index)).collect();
        let paths = indices.iter().map(|(path, &index)| (source.get_stamp(index), path.clone()));
        recording.class_names = scheme.classes.to_id_names();
        recording.set_label_files(paths.collect(), move |path| {
            Ok(scheme.map_mask(source.read_labels(indices[path])?))
        });
    }
    Ok(())
}

/// With `is_stretched`, each mask is resized to its frame, whatever its aspect ratio.
fn attach_annotations(
    recordings: &mut [Recording],
    annotations: Arc<AnnotationSet>,
    is_stretched: bool,
) -> Result<()> {
    let paths = annotations.match_images(
        |name| name.parse().ok().map(Stamp),
        "is not named by a stamp in nanoseconds, as `extract` does",
    )?;
    let mut bag_by_stamp: HashMap<Stamp, PathBuf> = HashMap::new();
    for recording in recordings {
        let (mut bag_paths, mut sizes) = (HashMap::new(), HashMap::new());
        for index in 0..recording.frame_count() {
            let (stamp, bag) = (recording.get_stamp(index), recording.path());
            let Some(path) = paths.get(&stamp) else { continue };
            if let Some(other) = bag_by_stamp.insert(stamp, bag.into()).filter(|other| other != bag)
            {
                let [path, other, bag] = [path, &other, bag].map(Path::display);
                bail!("{path} matches a frame in both {other} and {bag}");
            }
            if is_stretched {
                let size = Size::from_image(recording.read_images(index)?.source_image());
                sizes.insert(path.clone(), size);
            }
            bag_paths.insert(stamp, path.clone());
        }
        recording.class_names = annotations.scheme.classes.to_id_names();
        recording.dropped_labelled_count = 0;
        let annotations = annotations.clone();
        recording.set_label_files(bag_paths, move |path| {
            let mask = annotations.read(path)?;
            Ok(sizes.get(path).map(|&size| resize_nearest(&mask, size)).unwrap_or(mask))
        });
    }
    let unmatched = paths.iter().filter(|(stamp, _)| !bag_by_stamp.contains_key(stamp));
    if let Some(path) = unmatched.map(|(_, path)| path).min() {
        bail!("{} matches no frame stamp in the given bags", path.display());
    }
    Ok(())
}
