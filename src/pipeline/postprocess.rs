//! Postprocessing: class probabilities at the network's resolution to a mask at the camera's.
//!
//! Bilinear upsampling and argmax are fused in one pass. Between four neighbouring grid cells, a
//! class can be the argmax only if no other class exceeds it at all four. That usually leaves one
//! candidate, and the other classes are never interpolated.

use std::{ops::Range, sync::Arc};

use anyhow::{Result, ensure};
use image::GrayImage;
use rayon::prelude::*;
use tch::Tensor;

use crate::types::{Depth, Frame, Mask, Regrouping, Size, UNKNOWN, resize_nearest};

/// Each class's probability at each pixel of a grid that covers the camera's view.
pub struct ProbabilityMap {
    size: Size,
    class_count: usize,
    /// `[height, width, classes]`.
    values: Vec<f32>,
    /// A pixel whose top probability is at most this is [`UNKNOWN`].
    min_confidence: f32,
    /// `None` if masks use the model's own classes.
    class_mapping: Option<Arc<Regrouping>>,
}

/// Settings for converting a network's probabilities to a [`ProbabilityMap`].
#[derive(Clone, Default)]
pub struct PostprocessConfig {
    /// The model's softmax temperature, if it is calibrated.
    pub temperature: Option<f32>,
    pub min_confidence: f32,
    pub class_mapping: Option<Arc<Regrouping>>,
}

impl PostprocessConfig {
    /// `probabilities` are `[1, classes, height, width]`, on any device.
    pub fn to_probability_map(&self, probabilities: &Tensor) -> Result<ProbabilityMap> {
        let mut channels_last = probabilities.get(0).permute([1, 2, 0]);
        if let Some(temperature) = self.temperature {
            channels_last = (channels_last.log() / f64::from(temperature)).softmax(2, None);
        }
        let map = ProbabilityMap::from_tensor(&channels_last.to_device(tch::Device::Cpu))?;
        let Self { min_confidence, class_mapping, .. } = self.clone();
        Ok(ProbabilityMap { min_confidence, class_mapping, ..map })
    }
}

pub struct LabelImages {
    pub mask: Mask,
    /// The probability of each pixel's class, from 0 to 255.
    pub confidence: Option<GrayImage>,
}

impl LabelImages {
    fn map_to_source(self, frame: &Frame) -> Self {
        let confidence = self.confidence.map(|levels| frame.map_to_output(levels, [0].into()));
        Self { mask: frame.map_to_output(self.mask, [UNKNOWN].into()), confidence }
    }
}

impl ProbabilityMap {
    fn new(size: Size, class_count: usize, values: Vec<f32>) -> Self {
        Self { size, class_count, values, min_confidence: 0.0, class_mapping: None }
    }

    /// From `[height, width, classes]`.
    pub fn from_tensor(probabilities: &Tensor) -> Result<Self> {
        let (height, width, class_count) = probabilities.size3()?;
        let total = probabilities.sum(None).double_value(&[]);
        ensure!(total.is_finite(), "the network's output is not a number (NaN or infinite)");
        let size = Size::new(width as u32, height as u32);
        Ok(Self::new(size, class_count as usize, probabilities.reshape(-1).try_into()?))
    }

    /// Returns the grid size, and the probabilities as `[pixels, classes]`.
    pub fn to_tensor(&self) -> (Size, Tensor) {
        (self.size, Tensor::from_slice(&self.values).view([-1, self.class_count as i64]))
    }

    /// A map whose mask is [`UNKNOWN`] everywhere.
    pub fn all_unknown(class_count: usize) -> Self {
        Self::new(Size::new(1, 1), class_count, vec![0.0; class_count])
    }

    /// Makes the pixels that have no depth [`UNKNOWN`].
    pub fn clear_missing_depth(&mut self, depth: &Depth) {
        let depth = resize_nearest(depth, self.size);
        let pixels = self.values.chunks_mut(self.class_count).zip(depth.iter());
        pixels.filter(|(_, z)| **z == 0.0).for_each(|(probabilities, _)| probabilities.fill(0.0));
    }

    pub fn compute_mask(&self, size: Size) -> Mask {
        self.compute_labels(size, false).mask
    }

    /// The argmax over the model's own classes, ignoring `min_confidence` and `class_mapping`.
    pub fn compute_argmax(&self, size: Size) -> Mask {
        self.upsample_argmax(size, 0.0, false).mask
    }

    /// The confidence in the model's own classes, ignoring `class_mapping`.
    pub fn compute_class_confidence(&self, size: Size) -> GrayImage {
        self.upsample_argmax(size, 0.0, true).confidence.unwrap_or_default()
    }

    pub fn compute_labels(&self, size: Size, with_confidence: bool) -> LabelImages {
        match &self.class_mapping {
            Some(mapping) => self.compute_mapped_labels(mapping, size, with_confidence),
            None => self.upsample_argmax(size, self.min_confidence, with_confidence),
        }
    }

    /// Labels aligned with the frame's source image.
    pub fn compute_source_labels(&self, frame: &Frame, with_confidence: bool) -> LabelImages {
        self.compute_labels(frame.camera.size, with_confidence).map_to_source(frame)
    }

    /// A mask aligned with the frame's source image, using another class mapping.
    pub fn compute_mapped_mask(&self, frame: &Frame, mapping: &Regrouping) -> Mask {
        self.compute_mapped_labels(mapping, frame.camera.size, false).map_to_source(frame).mask
    }

    /// Unmapped classes are summed into one extra class, whose pixels become [`UNKNOWN`].
    fn compute_mapped_labels(
        &self,
        mapping: &Regrouping,
        size: Size,
        with_confidence: bool,
    ) -> LabelImages {
        let group_count = mapping.classes.len();
        let mut values = vec![0.0; self.size.area() * (group_count + 1)];
        let pixels = self.values.chunks(self.class_count).zip(values.chunks_mut(group_count + 1));
        pixels.for_each(|(probabilities, sums)| mapping.accumulate_groups(probabilities, sums));
        let grouped = Self::new(self.size, group_count + 1, values);
        let min_confidence = self.min_confidence.max(mapping.min_confidence);
        let mut labels = grouped.upsample_argmax(size, min_confidence, with_confidence);
        let mask_unmapped = |id: u8| if usize::from(id) == group_count { UNKNOWN } else { id };
        labels.mask.iter_mut().for_each(|id| *id = mask_unmapped(*id));
        labels
    }

    fn upsample_argmax(
        &self,
        size: Size,
        min_confidence: f32,
        with_confidence: bool,
    ) -> LabelImages {
        let argmax: Vec<u8> =
            self.values.par_chunks(self.class_count).with_min_len(1024).map(find_argmax).collect();
        let columns = compute_spans(self.size.width, size.width);
        let upsample = |rows: &InterpolationSpan| {
            self.upsample_rows(rows, &columns, &argmax, min_confidence, with_confidence)
        };
        let (ids, confidences): (Vec<_>, Vec<_>) =
            compute_spans(self.size.height, size.height).par_iter().map(upsample).unzip();
        let to_image =
            |strips: Vec<Vec<u8>>| GrayImage::from_raw(size.width, size.height, strips.concat());
        let mask = to_image(ids).expect("row spans cover the image");
        LabelImages { mask, confidence: to_image(confidences) }
    }

    /// Class ids, and optionally confidences, of the output rows between two grid rows.
    fn upsample_rows(
        &self,
        rows: &InterpolationSpan,
        columns: &[InterpolationSpan],
        argmax: &[u8],
        min_confidence: f32,
        with_confidence: bool,
    ) -> (Vec<u8>, Vec<u8>) {
        let width = columns.last().map_or(0, |span| span.pixels.end);
        let mut ids = vec![UNKNOWN; rows.pixels.len() * width];
        let mut confidences = vec![0; if with_confidence { ids.len() } else { 0 }];
        let (mut candidates, mut maxima) = (Vec::<(u8, [f32; 4])>::new(), vec![0f32; width]);
        for span in columns {
            let corners = [0, 1, 2, 3]
                .map(|i| rows.cells[i / 2] * self.size.width as usize + span.cells[i % 2]);
            let corner_ids = corners.map(|corner| argmax[corner]);
            let is_uniform = corner_ids == [corner_ids[0]; 4];
            if corner_ids.contains(&UNKNOWN) {
                continue;
            }
            if is_uniform && !with_confidence && min_confidence == 0.0 {
                ids.chunks_exact_mut(width)
                    .for_each(|row| row[span.pixels.clone()].fill(corner_ids[0]));
                continue;
            }

            let get_corner_values = |id: u8| {
                (id, corners.map(|corner| self.values[corner * self.class_count + id as usize]))
            };
            candidates.clear();
            if is_uniform {
                candidates.push(get_corner_values(corner_ids[0]));
            } else {
                let corner_maxima = corner_ids.map(|id| get_corner_values(id).1);
                let is_dominated = |values: &[f32; 4]| {
                    corner_maxima.iter().any(|other| (0..4).all(|i| values[i] < other[i]))
                };
                let classes = (0..UNKNOWN).take(self.class_count).map(get_corner_values);
                candidates.extend(classes.filter(|(_, values)| !is_dominated(values)));
            }
            for (row, y_weight) in rows.weights.iter().enumerate() {
                let pixels = row * width + span.pixels.start..row * width + span.pixels.end;
                let (ids, maxima) = (&mut ids[pixels.clone()], &mut maxima[..pixels.len()]);
                maxima.fill(0.0);
                for &(candidate, [a, b, c, d]) in &candidates {
                    let (left, right) = (a + (c - a) * y_weight, b + (d - b) * y_weight);
                    for ((id, maximum), x_weight) in
                        ids.iter_mut().zip(&mut *maxima).zip(&span.weights)
                    {
                        let probability = left + (right - left) * x_weight;
                        *id =
                            if probability > maximum.max(min_confidence) { candidate } else { *id };
                        *maximum = maximum.max(probability);
                    }
                }
                if with_confidence {
                    for (level, maximum) in confidences[pixels].iter_mut().zip(maxima) {
                        *level = (*maximum * 255.0 + 0.5) as u8;
                    }
                }
            }
        }
        (ids, confidences)
    }
}

fn find_argmax(probabilities: &[f32]) -> u8 {
    let keep_max = |best: (u8, f32), (id, &p): (u8, &f32)| if p > best.1 { (id, p) } else { best };
    (0..UNKNOWN).zip(probabilities).fold((UNKNOWN, 0.0), keep_max).0
}

/// Along one axis, the output pixels that lie between two neighbouring grid cells.
struct InterpolationSpan {
    cells: [usize; 2],
    pixels: Range<usize>,
    /// Each pixel's interpolation weight for the second cell, from 0 to 1.
    weights: Vec<f32>,
}

fn compute_spans(cells: u32, pixels: u32) -> Vec<InterpolationSpan> {
    let mut spans: Vec<InterpolationSpan> = Vec::new();
    for pixel in 0..pixels as usize {
        let position = ((pixel as f32 + 0.5) * cells as f32 / pixels as f32 - 0.5).max(0.0);
        let cell = position as usize;
        if spans.last().is_none_or(|span| span.cells[0] != cell) {
            let cells = [cell, (cell + 1).min(cells as usize - 1)];
            spans.push(InterpolationSpan { cells, pixels: pixel..pixel, weights: Vec::new() });
        }
        let span = spans.last_mut().expect("pushed above");
        span.pixels.end += 1;
        span.weights.push(position.fract());
    }
    spans
}
