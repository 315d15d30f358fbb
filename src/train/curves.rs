//! Writes a stage's loss and validation metrics per step to `curves.csv` and `curves.svg`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::util::{
    chart::{self, Chart},
    files,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepMetrics {
    /// The number of completed steps.
    pub step: usize,
    pub loss: f32,
    pub learning_rate: f32,
    pub validation_miou: Option<f32>,
    pub validation_pixel_accuracy: Option<f32>,
}

pub struct TrainingCurves {
    path: PathBuf,
    pub points: Vec<StepMetrics>,
}

impl TrainingCurves {
    /// Loads `curves.csv` from `directory`, dropping the rows after the checkpoint's step.
    pub fn resume(directory: &Path, completed_steps: usize) -> Result<Self> {
        let (path, mut points) = (directory.join("curves.csv"), Vec::<StepMetrics>::new());
        if completed_steps > 0 && path.exists() {
            let rows =
                csv::Reader::from_path(&path).and_then(|mut rows| rows.deserialize().collect());
            points =
                rows.with_context(|| format!("cannot parse {}: fix or delete it", path.display()))?;
            points.retain(|point| point.step <= completed_steps);
        }
        Ok(Self { path, points })
    }

    pub fn save(&self) -> Result<()> {
        let mut rows = csv::Writer::from_writer(Vec::new());
        self.points.iter().try_for_each(|point| rows.serialize(point))?;
        files::write_atomically(&self.path, &rows.into_inner()?)?;

        let series = |name: &'static str, get_metric: fn(&StepMetrics) -> Option<f32>| {
            let points =
                self.points.iter().filter_map(|p| Some((p.step as f64, get_metric(p)?.into())));
            (name, points.collect())
        };
        let loss = vec![series("loss", |point| Some(point.loss))];
        let validation = vec![
            series("mIoU", |point| point.validation_miou),
            series("pixel accuracy", |point| point.validation_pixel_accuracy),
        ];
        let charts = [("training loss", loss), ("held-out frames, %", validation)];
        let charts = charts.map(|(y_label, series)| Chart { x_label: "step", y_label, series });
        let svg = chart::render_svg(&charts)?;
        files::write_atomically(&self.path.with_extension("svg"), svg.as_bytes())
    }
}
