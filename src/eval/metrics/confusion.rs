//! The confusion matrix and the metrics derived from it.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::types::{Classes, Mask};

/// In percent. Means are over the classes present in the ground truth.
#[derive(Debug, Serialize)]
pub struct SegmentationMetrics {
    pub miou: f64,
    pub pixel_accuracy: f64,
    pub class_accuracy: f64,
    pub classes: Vec<ClassMetrics>,
}

/// `iou` and `accuracy` are `None` for a class absent from the ground truth.
#[derive(Debug, Serialize)]
pub struct ClassMetrics {
    pub name: String,
    pub pixels: u64,
    pub iou: Option<f64>,
    pub accuracy: Option<f64>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfusionMatrix<'a> {
    classes: Cow<'a, Classes>,
    /// Pixel counts, indexed `[true id][predicted id]`. The last column counts unknown predictions.
    counts: Vec<Vec<u64>>,
}

impl<'a> ConfusionMatrix<'a> {
    pub fn new(classes: &'a Classes) -> Self {
        let counts = vec![vec![0; classes.len() + 1]; classes.len()];
        Self { classes: Cow::Borrowed(classes), counts }
    }

    /// Skips pixels that are unlabelled in `truth`. An unknown prediction counts as an error.
    pub fn add_frame(&mut self, truth: &Mask, predicted: &Mask) {
        assert_eq!(truth.dimensions(), predicted.dimensions());
        let unknown_column = self.classes.len();
        for (&truth, &predicted) in truth.iter().zip(predicted.iter()) {
            if let Some(row) = self.counts.get_mut(usize::from(truth)) {
                row[usize::from(predicted).min(unknown_column)] += 1;
            }
        }
    }

    pub fn merge(&mut self, other: &ConfusionMatrix) -> Result<()> {
        ensure!(self.classes == other.classes, "the confusion matrices have different classes");
        let pairs = self.counts.iter_mut().flatten().zip(other.counts.iter().flatten());
        pairs.for_each(|(total, count)| *total += count);
        Ok(())
    }

    /// Returns one row per true class: pixel counts per predicted class, then the unknown count.
    pub fn to_rows(&self) -> Vec<Vec<u64>> {
        self.counts.clone()
    }

    /// Returns `None` until a labelled pixel has been added.
    pub fn compute_metrics(&self) -> Option<SegmentationMetrics> {
        let percent = |part: u64, total: u64| 100.0 * part as f64 / total as f64;
        let score = |(id, row): (usize, &Vec<u64>)| {
            let (correct, pixels) = (row[id], row.iter().sum::<u64>());
            let predicted: u64 = self.counts.iter().map(|row| row[id]).sum();
            ClassMetrics {
                name: self.classes[id].name.clone(),
                pixels,
                iou: (pixels > 0).then(|| percent(correct, pixels + predicted - correct)),
                accuracy: (pixels > 0).then(|| percent(correct, pixels)),
            }
        };
        let classes: Vec<ClassMetrics> = self.counts.iter().enumerate().map(score).collect();
        let present_count = classes.iter().filter(|class| class.pixels > 0).count();
        let mean = |metric: fn(&ClassMetrics) -> Option<f64>| {
            classes.iter().filter_map(metric).sum::<f64>() / present_count as f64
        };
        let correct = self.counts.iter().enumerate().map(|(id, row)| row[id]).sum();
        let pixel_accuracy = percent(correct, classes.iter().map(|class| class.pixels).sum());
        let (miou, class_accuracy) = (mean(|class| class.iou), mean(|class| class.accuracy));
        let metrics = SegmentationMetrics { miou, pixel_accuracy, class_accuracy, classes };
        (present_count > 0).then_some(metrics)
    }
}
