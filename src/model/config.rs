//! The model configuration: the part of the model metadata that a training config specifies.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::EncoderSource;
use crate::{
    geometry::HhaSettings,
    nn::{
        HHA_PER_PATCH, HeadConfig, PATCH_SIZE, SCORES_PER_PATCH,
        papers::{
            self, PaperNetConfig, PredictorKind,
            mmrnn_vgg::{self, MmrnnVggConfig},
        },
        temporal::VideoHeadConfig,
    },
    types::Size,
};

const DEFAULT_WINDOW: usize = 5;
/// A more elongated image is stretched to this aspect ratio for the network.
const MAX_GRID_ASPECT_RATIO: u32 = 6;
const MAX_WINDOW: usize = 16;

/// A frozen-DINOv2 model sets `encoder` and `architecture`, and optionally `hha` and `video`. The
/// RPPNet paper's networks set `paper`, plus `encoder` for a pretrained CIPNet. The MM-RNNs
/// paper's network sets `vgg`, `encoder` and `hha`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelConfig {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder: Option<EncoderSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub architecture: Option<HeadConfig>,
    /// Training input sizes. Inference supports any area between the smallest and the largest.
    pub input_sizes: Vec<Size>,
    pub default_input_size: Size,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hha: Option<HhaSettings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub video: Option<VideoHeadConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paper: Option<PaperNetConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vgg: Option<MmrnnVggConfig>,
    /// Number of frames that a forecast is computed from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<usize>,
    /// The encoder gets a rendering of the depth image in place of a blank colour image. The
    /// trainer sets this if the schedule has `corruptions`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub depth_fallback: bool,
}

/// The valid combinations of a [`ModelConfig`]'s optional sections.
pub(super) enum NetworkConfig<'a> {
    FrozenEncoder(&'a EncoderSource, &'a HeadConfig),
    Paper(&'a PaperNetConfig),
    Vgg(&'a MmrnnVggConfig),
}

impl ModelConfig {
    pub(super) fn get_network(&self) -> Result<NetworkConfig<'_>> {
        Ok(match (&self.architecture, &self.paper, &self.vgg, self) {
            (Some(head), None, None, Self { encoder: Some(source), .. }) => {
                NetworkConfig::FrozenEncoder(source, head)
            }
            (None, Some(paper), None, Self { hha: None, video: None, .. }) => {
                NetworkConfig::Paper(paper)
            }
            (None, None, Some(vgg), Self { hha: Some(_), video: None, .. }) => {
                NetworkConfig::Vgg(vgg)
            }
            _ => bail!(
                "a model must set architecture and encoder; or paper, without hha or video; or vgg and hha, without video"
            ),
        })
    }

    pub fn validate(&self) -> Result<()> {
        match self.get_network()? {
            NetworkConfig::FrozenEncoder(..) => {}
            NetworkConfig::Paper(paper) => paper.validate()?,
            NetworkConfig::Vgg(vgg) => ensure!(vgg.hidden > 0, "vgg.hidden must be greater than 0"),
        }
        let is_hha_valid = self.hha.iter().all(HhaSettings::is_valid);
        ensure!(is_hha_valid, "hha requires 0 < near < far and lowest < highest");
        let is_video_valid = self.video.iter().all(|video| video.hidden > 0);
        ensure!(is_video_valid, "video.hidden must be greater than 0");
        if let Some(window) = self.window {
            let (name, is_in_range) = (&self.name, (2..=MAX_WINDOW).contains(&window));
            ensure!(
                self.can_forecast(),
                "'{name}' is a single-frame model, so window must not be set"
            );
            ensure!(is_in_range, "window must be from 2 to {MAX_WINDOW} frames, but is {window}");
        }
        let cell = self.cell_size();
        for size in &self.input_sizes {
            let is_divisible = size.width.is_multiple_of(cell) && size.height.is_multiple_of(cell);
            ensure!(is_divisible, "the sides of input size {size} must be multiples of {cell}");
        }
        self.resolve_input_size(None).map(drop)
    }

    /// Returns `requested`, or the default if `None`. Fails if it is outside the trained range.
    pub fn resolve_input_size(&self, requested: Option<Size>) -> Result<Size> {
        let size = requested.unwrap_or(self.default_input_size);
        let areas = || self.input_sizes.iter().map(|size| size.area());
        ensure!(
            areas().any(|area| area <= size.area()) && areas().any(|area| area >= size.area()),
            "input_size {size} is outside the sizes that '{}' was trained at: {}",
            self.name,
            self.input_sizes.iter().map(Size::to_string).collect::<Vec<_>>().join(", ")
        );
        Ok(size)
    }

    /// Input pixels per side of a cell of the coarsest feature map.
    pub fn cell_size(&self) -> u32 {
        self.get_cell_sizes()[0]
    }

    pub fn scores_per_cell(&self) -> u32 {
        self.get_cell_sizes()[1]
    }

    pub fn hha_per_cell(&self) -> u32 {
        self.get_cell_sizes()[2]
    }

    fn get_cell_sizes(&self) -> [u32; 3] {
        match self {
            Self { paper: Some(_), .. } => [papers::STRIDE; 3],
            Self { vgg: Some(_), .. } => {
                [mmrnn_vgg::STRIDE, mmrnn_vgg::UPSAMPLING, mmrnn_vgg::STRIDE]
            }
            _ => [PATCH_SIZE, SCORES_PER_PATCH, HHA_PER_PATCH],
        }
    }

    /// Returns a cell grid with the aspect ratio of `image` and the cell count of `input_size`.
    pub fn compute_grid_size(&self, image: Size, input_size: Size) -> Size {
        // The MM-RNN's memory grows with the square of the grid's longer side.
        let image = image.limit_aspect_ratio(MAX_GRID_ASPECT_RATIO);
        image.with_area((input_size.area() / self.cell_size().pow(2) as usize).max(1))
    }

    pub fn predictor_kind(&self) -> Option<PredictorKind> {
        self.paper.as_ref()?.predictor
    }

    pub fn uses_right_image(&self) -> bool {
        self.predictor_kind() == Some(PredictorKind::Rppnet)
    }

    pub fn can_forecast(&self) -> bool {
        self.video.is_some() || self.predictor_kind().is_some()
    }

    /// Number of frames that precede the labelled frame in a training clip.
    pub fn history_length(&self) -> usize {
        self.predictor_kind().map_or(0, |_| self.window_length())
    }

    pub fn window_length(&self) -> usize {
        self.window.unwrap_or(DEFAULT_WINDOW)
    }
}
