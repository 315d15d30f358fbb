//! The wavefront implementation compared with a cell-by-cell loop of eq. 9, both in `f64`.

use std::collections::{BTreeMap, HashMap};

use scene_labeler::nn::{Mmrnn, MmrnnShape, Recurrence};
use tch::{Device, IndexOp, Tensor, nn};

use crate::support::{make_random_tensor, make_rng, max_abs_difference};

const LEVEL_COUNT: i64 = 2;
const CHANNELS: [i64; 2] = [6, 2];
const HIDDEN_SIZE: i64 = 5;
const OUTPUT_SIZE: i64 = 3;
/// (row step, column step) for the south-east, south-west, north-east and north-west sweeps.
const DIRECTIONS: [(i64, i64); 4] = [(1, 1), (1, -1), (-1, 1), (-1, -1)];

type Parameters = BTreeMap<String, Tensor>;

/// Randomizes all parameters, because the initial W is symmetric and equal in all directions.
fn make_random_layer(recurrence: Recurrence) -> (Mmrnn, Parameters) {
    let mut store = nn::VarStore::new(Device::Cpu);
    let shape = MmrnnShape {
        level_count: LEVEL_COUNT,
        input_widths: CHANNELS.into(),
        hidden_width: HIDDEN_SIZE,
        output_width: OUTPUT_SIZE,
    };
    let layer = Mmrnn::new(store.root(), &shape, recurrence);
    store.double();
    let (mut parameters, mut rng) = (Parameters::from_iter(store.variables()), make_rng(1));
    for parameter in parameters.values_mut() {
        let values = make_random_tensor(&parameter.size(), &mut rng) * 0.5;
        tch::no_grad(|| parameter.copy_(&values));
    }
    (layer, parameters)
}

/// Hidden states h of one sweep direction over one `[rows, columns, channels]` grid.
fn compute_hidden_states(
    x: &Tensor,
    (u, w, b): (Tensor, Option<Tensor>, Tensor),
    (down, right): (i64, i64),
) -> HashMap<(i64, i64), Tensor> {
    let sweep_indices =
        |length: i64, step| (0..length).map(move |i| if step > 0 { i } else { length - 1 - i });
    let mut h: HashMap<_, Tensor> = HashMap::new();
    for row in sweep_indices(x.size()[0], down) {
        for column in sweep_indices(x.size()[1], right) {
            let mut total = x.i((row, column)).matmul(&u) + &b;
            for predecessor in [(row - down, column), (row, column - right)] {
                if let Some((state, w)) = h.get(&predecessor).zip(w.as_ref()) {
                    total = state.matmul(w) + total;
                }
            }
            h.insert((row, column), total.relu());
        }
    }
    h
}

/// Output o for one image at one level, as `[cells, output]`.
fn compute_reference_image(
    p: &Parameters,
    recurrence: Recurrence,
    level: i64,
    grids: &[Tensor],
) -> Tensor {
    let (rows, columns, _) = grids[0].size3().unwrap();
    let mixture_weights = p["mixture"].get(level).flatten(0, -1).softmax(0, None);
    let modality = |(m, x): (i64, &Tensor)| {
        let weight_index = if recurrence == Recurrence::Separate { m } else { 0 };
        let mut totals: Vec<_> =
            (0..rows * columns).map(|_| p["output_bias"].i((level, m, 0))).collect();
        for (d, direction) in (0..).zip(DIRECTIONS) {
            let u =
                p[&format!("input.{m}.weight")].get(level).narrow(1, d * HIDDEN_SIZE, HIDDEN_SIZE);
            let b =
                p[&format!("input.{m}.bias")].i((level, 0)).narrow(0, d * HIDDEN_SIZE, HIDDEN_SIZE);
            let w = (recurrence != Recurrence::None)
                .then(|| p["recurrent"].i((d, level, weight_index)));
            let v = p["output"].i((level, weight_index)).narrow(0, d * HIDDEN_SIZE, HIDDEN_SIZE);
            let h = compute_hidden_states(x, (u, w, b), direction);
            for (cell, total) in (0..).zip(&mut totals) {
                *total = h[&(cell / columns, cell % columns)].matmul(&v) + &*total;
            }
        }
        Tensor::stack(&totals, 0).softmax(1, None) * mixture_weights.get(m)
    };
    (0..).zip(grids).map(modality).reduce(|a, b| a + b).unwrap()
}

fn compute_reference_batch(
    parameters: &Parameters,
    recurrence: Recurrence,
    inputs: &[Tensor],
) -> Tensor {
    let (levels, batch, rows, columns, _) = inputs[0].size5().unwrap();
    let mut images = Vec::new();
    for level in 0..levels {
        for image in 0..batch {
            let mut grids: Vec<_> = inputs.iter().map(|x| x.i((level, image))).collect();
            if recurrence == Recurrence::Concatenated {
                grids = vec![Tensor::cat(&grids, 2)];
            }
            images.push(compute_reference_image(parameters, recurrence, level, &grids));
        }
    }
    Tensor::stack(&images, 0).view([levels, batch, rows, columns, OUTPUT_SIZE])
}

fn assert_matches_reference(recurrence: Recurrence) {
    let ((layer, parameters), mut rng) = (make_random_layer(recurrence), make_rng(2));
    for case @ (batch, rows, columns) in [(2, 3, 5), (3, 4, 2), (2, 1, 6), (2, 5, 1), (1, 3, 3)] {
        let inputs = CHANNELS.map(|channels| {
            make_random_tensor(&[LEVEL_COUNT, batch, rows, columns, channels], &mut rng)
                .set_requires_grad(true)
        });
        let actual = layer.forward(&inputs, |x| x.softmax(-1, None));
        let expected = compute_reference_batch(&parameters, recurrence, &inputs);
        assert!(max_abs_difference(&actual, &expected) < 1e-12, "values of {case:?}");

        let names = parameters.keys().map(String::as_str).chain(["colour", "depth"]);
        let leaves: Vec<&Tensor> = parameters.values().chain(&inputs).collect();
        let output_gradient = make_random_tensor(&actual.size(), &mut rng);
        let [actual, expected] = [actual, expected].map(|output| {
            Tensor::run_backward(&[(output * &output_gradient).sum(None)], &leaves, false, false)
        });
        for (name, (actual, expected)) in names.zip(actual.iter().zip(&expected)) {
            assert!(max_abs_difference(actual, expected) < 1e-11, "gradient of {name}, {case:?}");
            let mixes_one_stream = name == "mixture" && recurrence == Recurrence::Concatenated;
            assert!(mixes_one_stream || actual.norm().double_value(&[]) > 1e-4, "{name} is unused");
        }
    }
}

#[test]
fn shared_recurrence_matches_reference_values_and_gradients() {
    assert_matches_reference(Recurrence::Shared);
}

#[test]
fn separate_recurrence_matches_reference_values_and_gradients() {
    assert_matches_reference(Recurrence::Separate);
}

#[test]
fn concatenated_recurrence_matches_reference_values_and_gradients() {
    assert_matches_reference(Recurrence::Concatenated);
}

#[test]
fn no_recurrence_matches_reference_values_and_gradients() {
    assert_matches_reference(Recurrence::None);
}

#[test]
fn shared_recurrence_uses_one_w_and_v_for_both_modalities() {
    let count_w_and_v = |recurrence| {
        let (_, parameters) = make_random_layer(recurrence);
        ["recurrent", "output"].map(|name| parameters.get(name).map_or(0, |p| p.numel() as i64))
    };
    let (w, v) =
        (LEVEL_COUNT * 4 * HIDDEN_SIZE * HIDDEN_SIZE, LEVEL_COUNT * 4 * HIDDEN_SIZE * OUTPUT_SIZE);
    assert_eq!(count_w_and_v(Recurrence::Shared), [w, v]);
    assert_eq!(count_w_and_v(Recurrence::Separate), [2 * w, 2 * v]);
    assert_eq!(count_w_and_v(Recurrence::None), [0, v]);
}
