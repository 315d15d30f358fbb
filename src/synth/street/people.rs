//! Geometry and limb animation of pedestrians and cyclists. Lengths are in metres.

use std::f64::consts::TAU;

use super::{
    StreetBuilder,
    StreetMaterial::{self, Rough},
    layout::ObjectRng,
};
use crate::synth::{
    scene::span,
    shape::SdfShape::{Block, Wheel},
};

const COATS: [u32; 6] = [0x30384c, 0x983430, 0xc8c4b8, 0x28282c, 0x486080, 0x686048];
const TROUSERS: [u32; 3] = [0x344460, 0x242428, 0x6c6458];
const DARK: StreetMaterial = Rough(0x28221e);

/// A joint position (y, z) in the sagittal plane.
type Joint = [f32; 2];

pub fn add_pedestrian(b: &mut StreetBuilder, rng: ObjectRng, seconds: f64) {
    let swing = get_phase(rng, seconds).sin();
    add_body(b, rng, [0.0, 1.04], [0.03, 1.52], |side| {
        let step = side * swing;
        [[0.04 + 0.18 * step, 0.62], [0.33 * step - 0.03, 0.19], [0.06 - 0.2 * step, 0.98]]
    });
}

pub fn add_cyclist(b: &mut StreetBuilder, rng: ObjectRng, seconds: f64) {
    let (sine, cosine) = get_phase(rng, seconds).sin_cos();
    let (saddle, bar, crank) = ([-0.22, 1.0], [0.42, 1.05], [-0.05, 0.3]);
    let (rear, front) = ([-0.52, 0.34], [0.55, 0.34]);
    for [y, z] in [rear, front] {
        b.add(Wheel(0.85), DARK, [span(0.0, 0.028), span(y, z), span(z, z)]);
    }
    for tube in [[rear, saddle], [rear, crank], [crank, saddle], [crank, bar], [bar, front]] {
        add_limb(b, Rough(0x50586c), 0.0, [0.022; 2], tube);
    }
    b.add_box(DARK, [span(0.0, 0.3), span(bar[0], 0.02), span(bar[1], 0.02)]);
    add_body(b, rng, saddle, [0.06, 1.46], |side| {
        let foot = [crank[0] + 0.17 * side * cosine, crank[1] + 0.05 - 0.17 * side * sine];
        [[0.13, foot[1] + 0.42], foot, bar]
    });
}

/// Phase of the gait or pedalling cycle, in radians.
fn get_phase(rng: ObjectRng, seconds: f64) -> f32 {
    (TAU * (0.9 * seconds + f64::from(rng.sample(0))).fract()) as f32
}

/// `joints` returns the knee, foot and hand positions for side -1 or 1.
fn add_body(
    b: &mut StreetBuilder,
    rng: ObjectRng,
    hip: Joint,
    shoulder: Joint,
    joints: impl Fn(f32) -> [Joint; 3],
) {
    let (coat, trousers) = (Rough(rng.choose(1, &COATS)), Rough(rng.choose(2, &TROUSERS)));
    let skin = Rough(rng.choose(3, &[0xd0a488, 0xb88868, 0x7c5840]));
    let [y, z] = shoulder;
    add_limb(b, coat, 0.0, [0.19, 0.12], [hip, [y, z - 0.03]]);
    add_limb(b, skin, 0.0, [0.08, 0.09], [[y + 0.02, z + 0.17], [y + 0.02, z + 0.23]]);
    add_limb(b, DARK, 0.0, [0.088, 0.092], [[y - 0.01, z + 0.22], [y, z + 0.26]]);
    for side in [-1.0, 1.0] {
        let [knee, foot, hand] = joints(side);
        add_limb(b, trousers, side * 0.095, [0.085; 2], [hip, knee]);
        add_limb(b, trousers, side * 0.095, [0.062; 2], [knee, foot]);
        add_limb(b, DARK, side * 0.095, [0.048; 2], [foot, [foot[0] + 0.14, foot[1] - 0.02]]);
        add_limb(b, coat, side * 0.225, [0.052; 2], [shoulder, hand]);
        add_limb(b, skin, side * 0.225, [0.04; 2], [hand, [hand[0], hand[1] - 0.08]]);
    }
}

/// Adds a rounded bar between two joints, with half-sizes `half_x` and `half_y`.
fn add_limb(
    b: &mut StreetBuilder,
    material: StreetMaterial,
    x: f32,
    [half_x, half_y]: [f32; 2],
    [from, to]: [Joint; 2],
) {
    let (dy, dz) = (to[0] - from[0], to[1] - from[1]);
    let (y, z) = (from[0] + dy / 2.0, from[1] + dz / 2.0);
    let ranges = [span(x, half_x), span(y, half_y), span(z, dy.hypot(dz) / 2.0 + half_y)];
    b.add(Block(half_x.min(half_y)), material, ranges).rotate_x((-dy).atan2(dz).to_degrees());
}
