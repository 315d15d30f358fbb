//! AdamW and SGD with state that can be checkpointed, which tch's optimisers do not support.
//!
//! The parameters are views of one flat tensor, so a step costs a fixed dozen or so operations.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::model::TensorMap;

const ADAM_BETAS: [f64; 2] = [0.9, 0.99];
const MAX_GRADIENT_NORM: f64 = 1.0;
/// Learning rate factor for the MM-RNNs' W, which is applied dozens of times and diverges at 1.0.
const RECURRENT_RATE_FACTOR: f64 = 0.1;
const MOMENTUM: f64 = 0.9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OptimiserKind {
    #[default]
    AdamW,
    /// With momentum.
    Sgd,
}

pub struct Optimiser {
    kind: OptimiserKind,
    parameters: Vec<Tensor>,
    flat_parameters: Tensor,
    /// Per-element learning rate factors and weight decay coefficients.
    rate_factors: Tensor,
    weight_decays: Tensor,
    /// Moving averages of the gradient and its square. SGD stores its momentum in the first.
    moments: [Tensor; 2],
    pub completed_steps: usize,
}

fn concatenate(tensors: impl Iterator<Item = Tensor>) -> Tensor {
    Tensor::cat(&tensors.map(|tensor| tensor.flatten(0, -1)).collect::<Vec<_>>(), 0)
}

impl Optimiser {
    pub fn new(kind: OptimiserKind, mut weights: TensorMap, weight_decay: f64) -> Self {
        weights.retain(|_, tensor| tensor.requires_grad());
        let _guard = tch::no_grad_guard();
        let flatten = |map_tensor: &dyn Fn(&str, &Tensor) -> Tensor| {
            concatenate(weights.iter().map(|(name, tensor)| map_tensor(name, tensor)))
        };
        let is_recurrent = |name: &str| name.ends_with("recurrent");
        let is_decayed = |name: &str, tensor: &Tensor| {
            tensor.dim() > 1 && !is_recurrent(name) && !name.ends_with("bias")
        };
        let flat = flatten(&|_, tensor| tensor.detach());
        let rate_factors = flatten(&|name, tensor| {
            tensor.full_like(if is_recurrent(name) { RECURRENT_RATE_FACTOR } else { 1.0 })
        });
        let weight_decays = flatten(&|name, tensor| {
            tensor.full_like(if is_decayed(name, tensor) { weight_decay } else { 0.0 })
        });

        let mut parameters: Vec<Tensor> = weights.into_values().collect();
        let mut offset = 0;
        for parameter in &mut parameters {
            let length = parameter.numel() as i64;
            parameter.set_data(&flat.narrow(0, offset, length).view_as(parameter));
            offset += length;
        }
        let moments = [flat.zeros_like(), flat.zeros_like()];
        Self {
            kind,
            parameters,
            flat_parameters: flat,
            rate_factors,
            weight_decays,
            moments,
            completed_steps: 0,
        }
    }

    /// Backpropagates `loss` and updates the parameters. Returns the unclipped gradient norm.
    pub fn step(&mut self, loss: &Tensor, learning_rate: f64) -> f64 {
        self.apply_gradient(&self.compute_gradient(loss), learning_rate)
    }

    /// Returns the unclipped gradient of `loss` as one flat tensor, ordered by parameter name.
    pub fn compute_gradient(&self, loss: &Tensor) -> Tensor {
        concatenate(Tensor::run_backward(&[loss], &self.parameters, false, false).into_iter())
    }

    /// Clips `gradient` and updates the parameters. Returns the unclipped gradient norm.
    pub fn apply_gradient(&mut self, gradient: &Tensor, learning_rate: f64) -> f64 {
        let _guard = tch::no_grad_guard();
        let norm = gradient.norm().double_value(&[]);
        let gradient = gradient * (MAX_GRADIENT_NORM / norm).min(1.0);

        self.completed_steps += 1;
        let decay = &self.weight_decays * &self.flat_parameters;
        let direction = match self.kind {
            OptimiserKind::AdamW => {
                let samples = [gradient.shallow_clone(), gradient.square()];
                let [mean, square] = [0, 1].map(|i| {
                    self.moments[i].lerp_(&samples[i], 1.0 - ADAM_BETAS[i])
                        / (1.0 - ADAM_BETAS[i].powf(self.completed_steps as f64))
                });
                mean / (square.sqrt() + 1e-8) + decay
            }
            OptimiserKind::Sgd => {
                self.moments[0].g_mul_scalar_(MOMENTUM).g_add_(&(gradient + decay))
            }
        };
        self.flat_parameters -= direction * &self.rate_factors * learning_rate;
        norm
    }

    pub fn get_state(&self) -> TensorMap {
        TensorMap::from([
            ("optimiser.mean".into(), self.moments[0].shallow_clone()),
            ("optimiser.square".into(), self.moments[1].shallow_clone()),
            ("optimiser.steps".into(), Tensor::from(self.completed_steps as f32)),
        ])
    }

    pub fn restore_state(&mut self, saved: &TensorMap) -> Result<()> {
        let mut state = self.get_state();
        for (name, tensor) in &mut state {
            tensor.f_copy_(saved.get(name).with_context(|| format!("missing tensor {name}"))?)?;
        }
        self.completed_steps = state["optimiser.steps"].int64_value(&[]) as usize;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tch::{Device, nn, nn::OptimizerConfig};

    use super::*;

    fn assert_matches_libtorch(kind: OptimiserKind, reference: impl OptimizerConfig) {
        let initial = Tensor::from_slice(&[0.5f32, -1.0, 2.0, 0.1]).view([2, 2]);
        let stores = [(); 2].map(|()| nn::VarStore::new(Device::Cpu));
        let [actual, expected] =
            stores.each_ref().map(|store| store.root().var_copy("weight", &initial));
        let mut optimiser = Optimiser::new(kind, stores[0].variables().into_iter().collect(), 0.05);
        let mut reference = reference.build(&stores[1], 0.1).unwrap();
        let loss = |weight: &Tensor| (weight.matmul(weight) - 1.0).square().sum(None);
        for _ in 0..20 {
            optimiser.step(&loss(&actual), 0.1);
            reference.backward_step_clip_norm(&loss(&expected), MAX_GRADIENT_NORM);
        }
        assert!(!actual.allclose(&initial, 0.0, 0.1, false));
        assert!(actual.allclose(&expected, 0.0, 1e-4, false), "got {actual}, expected {expected}");
    }

    #[test]
    fn updates_match_libtorch_optimisers() {
        let [beta1, beta2] = ADAM_BETAS;
        assert_matches_libtorch(OptimiserKind::AdamW, nn::adamw(beta1, beta2, 0.05));
        assert_matches_libtorch(OptimiserKind::Sgd, nn::sgd(MOMENTUM, 0.0, 0.05, false));
    }
}
