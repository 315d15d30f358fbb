//! Class lists as delimited tables, such as Roboflow's `_classes.csv`.

use anyhow::{Context, Result, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::class_list::ListEntry;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Column titles, in lower case and without separators.
const ID_TITLES: [&str; 6] = ["pixelvalue", "id", "classid", "labelid", "index", "value"];
const NAME_TITLES: [&str; 6] = ["class", "name", "classname", "label", "labelname", "category"];
const COLOUR_TITLES: [[&str; 2]; 3] = [["r", "red"], ["g", "green"], ["b", "blue"]];

struct ColumnIndices {
    id: Option<usize>,
    name: usize,
    colour: Option<[usize; 3]>,
}

/// `None` if `text` has neither a header row, nor an id and a name in its first row. A title
/// for the names alone is a header only if `is_csv`, since it could also be the name of a class.
pub(super) fn parse_table(text: &str, is_csv: bool) -> Result<Option<Vec<ListEntry>>> {
    for delimiter in DELIMITERS {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).trim(Trim::All);
        let reader = builder.delimiter(delimiter).from_reader(text.as_bytes());
        let mut rows = reader.into_records().collect::<Result<Vec<_>, _>>()?;
        rows.retain(|row| row.iter().any(|cell| !cell.is_empty()) && !is_comment(&row[0]));
        let header =
            (1usize..).zip(&rows).find_map(|(end, row)| Some((end, parse_header(row, is_csv)?)));
        // Without a header, tab-separated rows are read as `id name` lines.
        let starts_with_id = |row: &StringRecord| row.len() == 2 && parse_byte(&row[0]).is_some();
        let (start, columns) = match header {
            Some(header) => header,
            None if delimiter != b'\t' && rows.first().is_some_and(starts_with_id) => {
                (0, ColumnIndices { id: Some(0), name: 1, colour: None })
            }
            None => continue,
        };
        let width = rows[start.saturating_sub(1)].len();
        let parse = |row: &StringRecord| {
            let has_extra_cells = row.iter().skip(width).any(|cell| !cell.is_empty());
            parse_row(row, &columns).filter(|_| !has_extra_cells).with_context(|| {
                let line = row.position().map_or(0, |position| position.line());
                let cells = Vec::from_iter(row).join(", ");
                format!("line {line}: expected a name, and numbers from 0 to 255, in {width} columns, but found '{cells}'")
            })
        };
        ensure!(rows.len() > start, "the table has a header, but no classes");
        return rows[start..].iter().map(parse).collect::<Result<_>>().map(Some);
    }
    Ok(None)
}

fn is_comment(cell: &str) -> bool {
    cell.starts_with('#') && !is_spreadsheet_error(cell)
}

fn is_spreadsheet_error(cell: &str) -> bool {
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"].contains(&cell)
}

fn parse_header(row: &StringRecord, is_csv: bool) -> Option<ColumnIndices> {
    let normalise = |cell: &str| cell.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let cells: Vec<_> = row.iter().map(normalise).collect();
    let find = |titles: &[&str]| {
        titles.iter().find_map(|title| cells.iter().position(|cell| cell == title))
    };
    let [red, green, blue] = COLOUR_TITLES.map(|titles| find(&titles));
    let colour = red.zip(green).zip(blue).map(|((red, green), blue)| [red, green, blue]);
    let (id, name) = (find(&ID_TITLES), find(&NAME_TITLES)?);
    (id.is_some() || colour.is_some() || (is_csv && cells.len() == 1)).then_some(ColumnIndices {
        id,
        name,
        colour,
    })
}

fn parse_row(row: &StringRecord, columns: &ColumnIndices) -> Option<ListEntry> {
    let get_byte = |index: usize| parse_byte(row.get(index)?);
    let id = match columns.id {
        Some(index) => Some(get_byte(index)?),
        None => None,
    };
    let colour = match columns.colour {
        Some([red, green, blue]) => Some([get_byte(red)?, get_byte(green)?, get_byte(blue)?]),
        None => None,
    };
    let name = unquote(row.get(columns.name)?);
    (!name.is_empty() && !is_spreadsheet_error(name)).then(|| ListEntry {
        id,
        name: name.into(),
        colour,
    })
}

/// Removes the quotes that the CSV reader keeps if a space precedes them.
fn unquote(cell: &str) -> &str {
    cell.trim_matches('"').trim()
}

/// Also accepts `3.0`, as data frames write an integer.
fn parse_byte(cell: &str) -> Option<u8> {
    let number: f64 = unquote(cell).parse().ok()?;
    (f64::from(number as u8) == number).then_some(number as u8)
}
