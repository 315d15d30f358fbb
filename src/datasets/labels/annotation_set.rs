//! The labels of a set of images, from mask files or from an annotation tool's JSON export.

use std::{
    collections::{BTreeSet, HashMap},
    hash::Hash,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    class_list,
    drawing::Drawing,
    json_export::{self, JsonExport},
    label_studio, mask_files,
    review::UnreviewedList,
    roboflow,
    scheme::{BACKGROUND, LabelScheme, is_unlabelled_name},
};
use crate::{
    types::{Classes, Mask, is_same_name},
    util::{files, interrupt},
};

pub struct AnnotationSet {
    pub scheme: LabelScheme,
    /// Each image's file stem, and the path of its labels. For a drawing, that is `JSON/STEM`.
    paths: Vec<(String, PathBuf)>,
    drawings: HashMap<PathBuf, Drawing>,
}

/// An empty set, for a dataset whose importer lists the mask files itself.
impl From<LabelScheme> for AnnotationSet {
    fn from(scheme: LabelScheme) -> Self {
        Self { scheme, paths: Vec::new(), drawings: HashMap::new() }
    }
}

impl AnnotationSet {
    /// Whether `directory` has the layout of an annotation tool's export.
    pub fn is_export(directory: &Path) -> bool {
        mask_files::find_voc_directory(directory).is_some()
            || roboflow::has_masks(directory)
            || match json_export::find_exports(directory) {
                Ok(exports) => !exports.is_empty(),
                Err(error) => {
                    log::warn!("importing no labels: {error:#}");
                    false
                }
            }
    }

    /// `path` is a directory or a JSON file. The class list is `scheme`, or else the one in or
    /// beside `path`, or else a JSON export's own, or else `default_scheme`.
    pub fn open(
        path: &Path,
        scheme: Option<LabelScheme>,
        default_scheme: Option<LabelScheme>,
    ) -> Result<Self> {
        let (directory, exports) = (get_directory(path), read_exports(path)?);
        let list_directories = [roboflow::list_splits(directory), vec![directory.join("..")]];
        let list_path = class_list::find_list(&list_directories.concat());
        let scheme = match (scheme, list_path) {
            (None, Some(list_path)) => Some(class_list::read_scheme(&list_path)?),
            (scheme, _) => scheme,
        };
        let mut set = if exports.is_empty() {
            let paths = mask_files::find_masks(directory)?;
            let scheme = scheme.or(default_scheme).with_context(|| {
                let (path, names) = (path.display(), class_list::FILE_NAMES.join(", "));
                format!("there is no class list ({names}) in or beside {path}: pass --classes")
            })?;
            Self::from_masks(paths, scheme)
        } else {
            Self::from_exports(exports, scheme)
        }
        .with_context(|| format!("cannot use the labels in {}", path.display()))?;
        if let Some(list) = UnreviewedList::find(directory)? {
            set.remove_unreviewed(&list)?;
        }
        Ok(set)
    }

    fn from_masks(paths: Vec<(String, PathBuf)>, mut scheme: LabelScheme) -> Result<Self> {
        let reader = scheme.clone();
        let unread = paths.iter().take_while(|_| !interrupt::is_signal_pending());
        scheme.detect_binary_masks(unread.filter_map(|(_, path)| reader.read_label_ids(path)))?;
        Ok(Self { paths, ..scheme.into() })
    }

    fn from_exports(
        exports: Vec<(PathBuf, JsonExport)>,
        list: Option<LabelScheme>,
    ) -> Result<Self> {
        let mut set = Self::from(LabelScheme::identity(collect_classes(&exports, list)?));
        for (json_path, export) in exports {
            for drawing in export.drawings {
                let file_name = drawing.image_path.rsplit(['/', '\\']).next().unwrap_or_default();
                let stem = Path::new(file_name).file_stem().unwrap_or_default().to_string_lossy();
                let path = json_path.join(file_name);
                set.paths.push((stem.into_owned(), path.clone()));
                set.drawings.insert(path, drawing);
            }
        }
        ensure!(!set.is_empty(), "no image has an annotation");
        Ok(set)
    }

    fn remove_unreviewed(&mut self, list: &UnreviewedList) -> Result<()> {
        let (mut reviewed, total) = (Vec::new(), self.paths.len());
        for (name, path) in &self.paths {
            interrupt::check_interrupt()?;
            let read_mask = || self.read(path).ok();
            let read_colours = || Some(files::read_image(path).ok()?.into_rgb8());
            let is_unreviewed =
                |name| list.is_unreviewed(name, &self.scheme.classes, read_mask, read_colours);
            if !list_original_names(name).any(is_unreviewed) {
                reviewed.push((name.clone(), path.clone()));
            }
        }
        if reviewed.len() < total {
            log::warn!(
                "skipping {} of {total} masks, which are the model's unreviewed predictions: \
                 correct them, or accept them by deleting their lines in {}",
                total - reviewed.len(),
                list.path.display()
            );
        }
        self.paths = reviewed;
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Returns the label path of each image. `find_image` maps a file stem to an image's key.
    /// Fails, with `mismatch` after the path, for labels without an image.
    pub fn match_images<Key: Eq + Hash>(
        &self,
        find_image: impl Fn(&str) -> Option<Key>,
        mismatch: &str,
    ) -> Result<HashMap<Key, PathBuf>> {
        let mut matches = HashMap::new();
        for (name, path) in &self.paths {
            let key = list_original_names(name).find_map(&find_image);
            let key = key.with_context(|| format!("{} {mismatch}", path.display()))?;
            if let Some(other) = matches.insert(key, path.clone()) {
                bail!(
                    "{} and {} label the same image: remove one",
                    other.display(),
                    path.display()
                );
            }
        }
        Ok(matches)
    }

    /// Reads the class ids for a mask file, or for a path from [`Self::match_images`].
    pub fn read(&self, path: &Path) -> Result<Mask> {
        let Some(drawing) = self.drawings.get(path) else { return self.scheme.read(path) };
        let mask = drawing.rasterise(&self.scheme.classes);
        mask.with_context(|| format!("cannot read the labels in {}", path.display()))
    }
}

/// `path`, or the directory of the file at `path`.
pub fn get_directory(path: &Path) -> &Path {
    match path.parent().filter(|_| path.is_file()) {
        Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
        parent => parent.unwrap_or(path),
    }
}

/// Returns no exports if `path` is a directory of masks.
fn read_exports(path: &Path) -> Result<Vec<(PathBuf, JsonExport)>> {
    let name = path.display();
    if !path.is_dir() {
        ensure!(
            path.is_file() && path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")),
            "--labels {name} is not a directory or a JSON file; an archive must be unpacked"
        );
        let export = json_export::read_export(path)?.with_context(|| {
            format!("{name} is not in the JSON format of COCO, LabelMe or Label Studio")
        })?;
        return Ok(vec![(path.to_owned(), export)]);
    }
    let exports = json_export::find_exports(path)?;
    if let Some(((json_path, _), masks)) = exports.first().zip(mask_files::find_voc_directory(path))
    {
        let (json_path, masks) = (json_path.display(), masks.display());
        bail!("both {json_path} and {masks} contain labels: pass one of them to --labels");
    }
    Ok(exports)
}

/// Returns `name`, and then the names from before an annotation tool renamed the file.
fn list_original_names(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(name), |name| {
        roboflow::strip_hash_suffix(name).or(label_studio::strip_hash_prefix(name))
    })
}

/// The classes of `list` or else of the exports, with `background` unless `list` has `unlabelled`.
fn collect_classes(
    exports: &[(PathBuf, JsonExport)],
    list: Option<LabelScheme>,
) -> Result<Classes> {
    let shapes = exports.iter().flat_map(|(_, export)| &export.drawings).flat_map(|d| &d.shapes);
    let used: BTreeSet<_> = shapes.map(|shape| shape.class_name.as_str()).collect();
    let Some(list) = list else {
        let declared = exports.iter().flat_map(|(_, export)| &export.class_names);
        let names = [BACKGROUND].into_iter().chain(declared.map(String::as_str)).chain(used);
        return Classes::from_names_dedup(names.filter(|name| !is_unlabelled_name(name)));
    };
    let is_special = |name: &str| is_unlabelled_name(name) || is_same_name(name, BACKGROUND);
    let is_unlisted = |name: &&str| !is_special(name) && list.classes.find_id(name).is_none();
    if let Some(name) = used.into_iter().find(is_unlisted) {
        let names = Vec::from_iter(list.classes.names()).join(", ");
        bail!("the class '{name}' is not in the class list, which has {names}");
    }
    match list.has_unlabelled_entry() || list.classes.find_id(BACKGROUND).is_some() {
        true => Ok(list.classes),
        false => Classes::from_names([BACKGROUND].into_iter().chain(list.classes.names())),
    }
}
