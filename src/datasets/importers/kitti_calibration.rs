//! KITTI's calibration files: lines of `KEY: numbers`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::{datasets::text_files::read_normalised_text, types::Size};

pub struct KittiCalibration {
    path: PathBuf,
    text: String,
}

/// Calibration of a rectified stereo pair.
pub struct StereoCalibration {
    /// The left camera's fx, fy, cx and cy.
    pub intrinsics: [f32; 4],
    pub right_cx: f32,
    /// In metres.
    pub baseline: f32,
}

impl KittiCalibration {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), text: read_normalised_text(path)? })
    }

    pub fn parse_size(&self, key: &str) -> Result<Size> {
        let [width, height] = self.parse_numbers(key)?;
        let path = self.path.display();
        ensure!(width >= 1.0 && height >= 1.0, "{path}: {key} is not a valid size");
        Ok(Size::new(width as u32, height as u32))
    }

    /// Parses two 3x4 projection matrices. Both cameras are offset from the greyscale reference
    /// camera, so the baseline is the difference of their offsets.
    pub fn parse_stereo_pair(&self, left_key: &str, right_key: &str) -> Result<StereoCalibration> {
        let left = self.parse_numbers::<12>(left_key)?;
        let right = self.parse_numbers::<12>(right_key)?;
        let path = self.path.display();
        let (fx, fy, cx, cy) = (left[0], left[5], left[2], left[6]);
        ensure!(fx > 0.0 && fy > 0.0, "{path}: the focal lengths in {left_key} must be above 0");
        ensure!(
            [0, 5, 6].into_iter().all(|index| (left[index] - right[index]).abs() < 0.01),
            "{path}: {left_key} and {right_key} differ in fx, fy or cy, so are not rectified"
        );
        let baseline = (left[3] - right[3]) / fx;
        ensure!(
            baseline > 0.0,
            "{path}: {left_key} and {right_key} give a baseline of {baseline} m, expected above 0"
        );
        Ok(StereoCalibration { intrinsics: [fx, fy, cx, cy], right_cx: right[2], baseline })
    }

    fn parse_numbers<const N: usize>(&self, key: &str) -> Result<[f32; N]> {
        let path = self.path.display();
        let mut lines = (1..).zip(self.text.lines()).filter_map(|(number, line)| {
            let (name, values) = line.split_once(':')?;
            (name.trim() == key).then_some((number, values.trim()))
        });
        let (number, values) = lines.next().with_context(|| format!("{path} has no '{key}:'"))?;
        if let Some((duplicate, _)) = lines.find(|(_, other)| *other != values) {
            bail!("{path} defines {key} twice, on lines {number} and {duplicate}");
        }
        let parse_finite = |word: &str| word.parse().ok().filter(|value: &f32| value.is_finite());
        let parsed: Option<Vec<f32>> = values.split_whitespace().map(parse_finite).collect();
        parsed.and_then(|parsed| parsed.try_into().ok()).with_context(|| {
            format!("{path}, line {number}: expected {N} numbers for {key}, but found '{values}'")
        })
    }
}
