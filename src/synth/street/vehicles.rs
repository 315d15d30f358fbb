//! Car geometry. Lengths are in metres.

use super::{StreetBuilder, StreetMaterial::*, layout::ObjectRng};
use crate::synth::{
    scene::span,
    shape::SdfShape::{Block, Tapered, Wheel},
};

const PAINTS: [u32; 8] =
    [0xb0b4b8, 0x24262c, 0xe4e4e0, 0x2c4068, 0x942424, 0x60646c, 0x8890a0, 0x384840];

/// Adds a saloon, a hatchback or a van, centred on the origin.
pub fn add_car(b: &mut StreetBuilder, rng: ObjectRng) {
    let paint = rng.choose(1, &PAINTS);
    // (half-length, beltline height, roof height, cabin y range, cabin taper along y)
    let bodies = [
        (2.25, 0.95, 1.44, [-1.8, 1.2], 0.48),
        (2.0, 0.98, 1.52, [-1.93, 1.1], 0.62),
        (2.15, 1.0, 1.56, [-2.08, 1.1], 0.68),
        (2.35, 1.15, 1.95, [-2.3, 1.6], 0.8),
    ];
    let (half, belt_z, roof_z, cabin, taper) = rng.choose(2, &bodies);
    let (length, trim) = (span(0.0, half), Rough(0x202022));
    b.add(Tapered(0.17, [0.95, 0.96]), CarPaint(paint), [span(0.0, 0.9), length, [0.24, belt_z]]);
    let cabin_z = [belt_z - 0.12, roof_z];
    b.add(Tapered(0.1, [0.78, taper]), Cabin(paint), [span(0.0, 0.85), cabin, cabin_z]);
    b.add_cuboid(trim, [span(0.0, 0.8), span(0.0, half - 0.1), [0.19, 0.42]]);
    for side in [-1.0, 1.0] {
        for axle in [0.8 - half, half - 0.85] {
            let tyre = [[side * 0.66, side * 0.91], span(axle, 0.33), span(0.33, 0.33)];
            let arch = [[side * 0.8, side * 0.895], span(axle, 0.36), span(0.39, 0.36)];
            b.add(Wheel(-1.0), Tyre, tyre);
            b.add(Wheel(-1.0), Rough(0x101010), arch);
        }
        let (x, z) = ([side * 0.48, side * 0.84], [belt_z - 0.29, belt_z - 0.13]);
        b.add(Block(0.05), CarPaint(0xa81818), [x, [0.02 - half, 0.35 - half], z]);
        b.add(Block(0.05), CarPaint(0xe8ecf0), [x, [half - 0.35, half - 0.02], z]);
        let mirror =
            [[side * 0.82, side * 1.02], span(cabin[1] - 0.4, 0.05), [belt_z, belt_z + 0.13]];
        b.add(Block(0.04), CarPaint(paint), mirror);
        // The bumper and the number plate at one end.
        let end = |overhang: f32| [side * (half - 0.4), side * (half + overhang)];
        b.add(Block(0.09), CarPaint(paint), [span(0.0, 0.88), end(0.05), [0.35, 0.58]]);
        let plate = if side < 0.0 { span(belt_z - 0.27, 0.055) } else { span(0.46, 0.055) };
        b.add_cuboid(Plate, [span(0.0, 0.26), end(0.03 + 0.03 * side), plate]);
    }
    b.add(Block(0.03), trim, [span(0.0, 0.42), [half - 0.2, half], [0.61, belt_z - 0.17]]);
}
