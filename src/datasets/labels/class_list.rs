//! Class lists for user labels: a list of names, a table, a CVAT label map, or a built-in dataset's.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{class_table, cvat, roboflow};
use crate::{
    datasets::{
        LabelScheme,
        importers::{camvid, cityscapes},
        text_files::{read_list, read_normalised_text},
    },
    types::{Class, Classes},
};

/// The names under which a class list is found, in order of precedence.
pub const FILE_NAMES: [&str; 6] = [
    cvat::LABEL_MAP_FILE,
    "classes.txt",
    "class_names.txt",
    roboflow::CLASS_LIST_FILE,
    "classes.csv",
    "labels.txt",
];

/// The first line of LabelMe's `labels.txt`. It has the id -1, which is 255 in a mask.
pub(super) const LABELME_IGNORE: &str = "__ignore__";

/// One class of a list. Either all of a list's entries have an id or a colour, or none has.
pub(super) struct ListEntry {
    pub id: Option<u8>,
    pub name: String,
    pub colour: Option<[u8; 3]>,
}

pub fn find_list(directories: &[PathBuf]) -> Option<PathBuf> {
    let mut paths = directories.iter().flat_map(|path| FILE_NAMES.map(|name| path.join(name)));
    paths.find(|path| path.is_file())
}

pub fn get_built_in(name: &Path) -> Option<LabelScheme> {
    match name.to_str()?.to_lowercase().as_str() {
        "camvid" => Some(camvid::build_scheme()),
        "cityscapes" => Some(LabelScheme::identity(cityscapes::build_classes())),
        _ => None,
    }
}

/// Returns the built-in scheme called `name`, or else reads the file at that path.
pub fn resolve_scheme(name: &Path) -> Result<LabelScheme> {
    get_built_in(name).map_or_else(|| read_scheme(name), Ok)
}

pub fn read_scheme(path: &Path) -> Result<LabelScheme> {
    let (text, context) = (read_normalised_text(path)?, || path.display().to_string());
    let is_cvat = |line: &str| !line.trim().starts_with('#') && cvat::parse_line(line).is_some();
    let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    let entries = if text.lines().any(is_cvat) {
        let parse = |words: &[&str]| {
            let Class { name, colour } = cvat::parse_line(&words.join(" "))?;
            Some(ListEntry { id: None, name, colour: Some(colour) })
        };
        read_list(path, parse, "name:red,green,blue")?
    } else if let Some(entries) = class_table::parse_table(&text, is_csv).with_context(context)? {
        entries
    } else {
        read_list(path, parse_line, "a name, or an id from 0 to 255, a space and a name")?
    };
    build_scheme(entries).with_context(context)
}

fn build_scheme(mut entries: Vec<ListEntry>) -> Result<LabelScheme> {
    if entries.first().is_some_and(|entry| entry.name == LABELME_IGNORE && entry.id.is_none()) {
        entries.remove(0);
    }
    for ListEntry { name, .. } in &entries {
        ensure!(!name.contains(char::is_control), "the name {name:?} has a control character");
    }
    if entries.iter().any(|entry| entry.id.is_some()) {
        entries.sort_by_key(|entry| entry.id);
        ensure!(
            entries[0].id == Some(0) && entries.is_sorted_by(|a, b| a.id < b.id),
            "ids must be on every line or on none, be unique, and start from 0"
        );
    }
    let classes = Classes::from_names(entries.iter().map(|entry| &entry.name))?;
    let to_class = |(index, (entry, class)): (usize, (&ListEntry, &Class))| {
        let colour = entry.colour.unwrap_or(class.colour);
        (entry.id.unwrap_or(index as u8), Class { name: class.name.clone(), colour })
    };
    let list: Vec<_> = entries.iter().zip(classes.iter()).enumerate().map(to_class).collect();
    LabelScheme::from_list(&list, entries[0].colour.is_some())
}

/// Parses `[id] name`. `None` for a table row such as `road,car` or `road 128 64 128`.
fn parse_line(words: &[&str]) -> Option<ListEntry> {
    let id = words[0].parse::<i64>().ok().map(u8::try_from).transpose().ok()?;
    let name = &words[usize::from(id.is_some())..];
    let number_count = name.iter().filter(|word| word.parse::<f64>().is_ok()).count();
    let name = name.join(" ");
    let is_name = !name.is_empty() && number_count < 2 && !name.contains([',', ';', ':', '=', '"']);
    is_name.then_some(ListEntry { id, name, colour: None })
}
