//! Finds the rotation that makes one frame upright, from its colour image.

use crate::{
    model::{Model, UPRIGHT_INPUT_SIZE},
    types::{Frame, RgbImage, Rotation90, resize_colour},
};

/// The score by which another rotation must exceed the current one.
const MARGIN: f64 = 0.45;
/// Replaces `MARGIN` if the rotation contradicts both the published image and TF or an IMU.
const MARGIN_AGAINST_GRAVITY: f64 = 0.6;

pub struct RotationCheck {
    image: RgbImage,
    /// The rotation that restores the published image, if the frame has gravity.
    to_published: Option<Rotation90>,
    /// In the order of [`Rotation90::ALL`].
    scores: Vec<f64>,
}

impl RotationCheck {
    pub fn new(frame: &Frame) -> Self {
        Self {
            image: resize_colour(&frame.colour, UPRIGHT_INPUT_SIZE),
            to_published: frame.ground_prior.gravity.map(|_| frame.rotation().inverse()),
            scores: Vec::new(),
        }
    }

    /// Scores one more rotation, and further ones while `has_time` returns true. When all are
    /// scored, returns the further rotation that makes the frame upright: the identity if the
    /// scores are inconclusive, or if `model` cannot compute them.
    pub fn run_steps(&mut self, model: &Model, has_time: impl Fn() -> bool) -> Option<Rotation90> {
        while let Some(rotation) = Rotation90::ALL.get(self.scores.len()) {
            let Some(score) = model.score_upright(rotation.rotate_image(self.image.clone())) else {
                return Some(Rotation90::IDENTITY);
            };
            self.scores.push(score);
            if self.scores.len() < Rotation90::ALL.len() && !has_time() {
                return None;
            }
        }
        let scored = Rotation90::ALL.into_iter().zip(&self.scores);
        let (best, score) = scored.max_by(|a, b| a.1.total_cmp(b.1))?;
        let is_against_gravity = self.to_published.is_some_and(|rotation| rotation != best);
        let margin = if is_against_gravity { MARGIN_AGAINST_GRAVITY } else { MARGIN };
        Some(if score - self.scores[0] > margin { best } else { Rotation90::IDENTITY })
    }
}
