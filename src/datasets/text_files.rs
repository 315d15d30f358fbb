//! Reads the text files of a dataset.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::util::files;

/// Reads a text file and normalises its line endings to `\n`.
pub fn read_normalised_text(path: &Path) -> Result<String> {
    Ok(files::read_text(path)?.replace("\r\n", "\n").replace('\r', "\n"))
}

/// [`parse_list`] on a file, which must have at least one entry.
pub fn read_list<T>(
    path: &Path,
    parse: impl Fn(&[&str]) -> Option<T>,
    expected: &str,
) -> Result<Vec<T>> {
    let rows = parse_list(path, &read_normalised_text(path)?, parse, expected)?;
    ensure!(!rows.is_empty(), "{} has no entries", path.display());
    Ok(rows)
}

/// Splits each line into words and calls `parse`, skipping blank lines and `#` comments.
pub fn parse_list<T>(
    path: &Path,
    text: &str,
    parse: impl Fn(&[&str]) -> Option<T>,
    expected: &str,
) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let words: Vec<&str> =
            line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        if !words.is_empty() {
            let path = path.display();
            let context =
                || format!("{path}, line {number}: expected {expected}, but found '{line}'");
            rows.push(parse(&words).with_context(context)?);
        }
    }
    Ok(rows)
}
