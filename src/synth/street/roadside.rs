//! Geometry of the road and the roadside objects. Lengths are in metres.

use super::{
    StreetBuilder, StreetLabel,
    StreetMaterial::{self, *},
    layout::ObjectRng,
};
use crate::synth::{
    scene::span,
    shape::SdfShape::{Block, Cone, Foliage, Tapered},
};

/// Length of a road section: a multiple of the periods of the dashed lane markings.
pub const SECTION_LENGTH: f32 = 90.0;
/// The frontage of one house.
pub const PLOT_WIDTH: f32 = 15.0;
/// Overlap of adjacent slabs, so that rounding errors leave no gap.
const OVERLAP: f32 = 0.01;
const KERB_HEIGHT: f32 = 0.12;
const SIDEWALK_WIDTH: f32 = 3.0;
const STEEL: StreetMaterial = Rough(0x7c8084);
const WALLS: [u32; 8] =
    [0xd8cfb8, 0x9c6450, 0xe0dcd4, 0xc8b088, 0x8c5c4c, 0xb0aca4, 0xd4b8a0, 0xa88868];
const GREENS: [u32; 4] = [0x587038, 0x486434, 0x687c3c, 0x506c40];

pub fn add_road(b: &mut StreetBuilder) {
    b.add_cuboid(Asphalt, [[-12.0, 12.0], [-SECTION_LENGTH - OVERLAP, 0.0], [-0.2, 0.0]]);
}

/// Adds a house and the sidewalk in front of it, with the kerb at y = 0.
pub fn add_plot(b: &mut StreetBuilder, rng: ObjectRng) {
    let x_range = span(0.0, PLOT_WIDTH / 2.0 + OVERLAP);
    let (kerb, slabs) = (Paving(0xb0aea8, [1.0, 9.0]), Paving(0x9c968e, [0.5, 0.5]));
    b.add_cuboid(kerb, [x_range, [-0.18, 0.0], [-0.1, KERB_HEIGHT + 0.01]]);
    b.add_cuboid(slabs, [x_range, [-SIDEWALK_WIDTH, -0.1], [-0.1, KERB_HEIGHT]]);
    b.label = StreetLabel::Vegetation.into();
    b.add_cuboid(Leaves(0x607040), [x_range, [-150.0, -SIDEWALK_WIDTH], [-0.1, KERB_HEIGHT]]);
    b.add(Foliage, Leaves(GREENS[1]), [span(0.0, 11.0), [-34.0, -20.0], [-6.0, 11.0]]);
    if rng.sample(0) < 0.4 {
        return add_house(b, rng, PLOT_WIDTH / 2.0, -SIDEWALK_WIDTH);
    }
    for (bush, x) in (20..).zip([-5.5, -1.0, 5.0]) {
        let (radius, top) = (1.0 + rng.sample(bush), 1.8 + 3.0 * rng.sample(bush + 5));
        let green = Leaves(rng.choose(bush + 10, &GREENS));
        b.add(Foliage, green, [span(x, radius), span(-5.3, radius), [-0.5, top]]);
    }
    if rng.sample(0) < 0.7 {
        add_hedge(b, rng)
    } else {
        add_fence(b, rng)
    }
    add_house(b, rng, PLOT_WIDTH / 2.0 - 1.8, -SIDEWALK_WIDTH - 3.5);
}

fn add_house(b: &mut StreetBuilder, rng: ObjectRng, half: f32, front: f32) {
    b.label = StreetLabel::Building.into();
    let top = rng.choose(1, &[6.4, 6.4, 9.4, 9.4, 12.4]);
    let bounds =
        |eaves: f32, z| [span(0.0, half + eaves), [front - 10.0 - eaves, front + eaves], z];
    b.add_cuboid(Facade(rng.choose(2, &WALLS)), bounds(0.0, [0.0, top]));
    b.add_cuboid(Rough(0x787470), bounds(0.04, [0.0, 0.6]));
    b.add_cuboid(Rough(0xc4c0b8), bounds(0.08, [3.15, 3.3]));
    b.add_cuboid(Rough(0xb8b4ac), bounds(0.35, [top, top + 0.2]));
    let tiles = Paving(rng.choose(3, &[0x84503c, 0x54545c, 0x6c4c40]), [0.3, 0.35]);
    b.add(Tapered(0.0, [0.7, 0.02]), tiles, bounds(0.4, [top + 0.2, top + 3.8]));
    let chimney = [span(2.0, 0.4), span(front - 3.0, 0.3), [top, top + 4.0]];
    b.add_cuboid(Rough(0x805848), chimney);
    b.add(Cone(1.0), STEEL, [span(half - 0.3, 0.06), span(front + 0.1, 0.06), [0.0, top]]);
    b.add_cuboid(Rough(0xc8c4bc), [span(0.0, 0.85), [front, front + 0.06], [0.0, 2.85]]);
    let door = Rough(rng.choose(4, &[0x4c3424, 0x28384c, 0x304434]));
    b.add_cuboid(door, [span(0.0, 0.65), [front, front + 0.07], [KERB_HEIGHT, 2.65]]);
}

fn add_hedge(b: &mut StreetBuilder, rng: ObjectRng) {
    let (green, y) = (Leaves(rng.choose(5, &GREENS)), -SIDEWALK_WIDTH - 0.55);
    b.add(Block(0.2), green, [span(0.0, PLOT_WIDTH / 2.0), span(y, 0.4), [-0.2, 1.3]]);
    for shrub in -6..=6 {
        let top = 1.7 + 0.4 * rng.sample(50 + shrub);
        b.add(Foliage, green, [span(1.1 * shrub as f32, 1.1), span(y, 0.7), [-0.2, top]]);
    }
}

fn add_fence(b: &mut StreetBuilder, rng: ObjectRng) {
    b.label = StreetLabel::Fence.into();
    let paint = Rough(rng.choose(5, &[0x846c50, 0xc8c8c0, 0x5c4c3c]));
    let y = -SIDEWALK_WIDTH;
    for z in [0.4, 1.1] {
        b.add_cuboid(paint, [span(0.0, PLOT_WIDTH / 2.0), span(y - 0.08, 0.02), span(z, 0.05)]);
    }
    for x in (-37..=37).map(|picket| 0.2 * picket as f32) {
        b.add_cuboid(paint, [span(x, 0.055), span(y - 0.05, 0.01), [KERB_HEIGHT, 1.4]]);
    }
}

pub fn add_tree(b: &mut StreetBuilder, rng: ObjectRng) {
    let (green, height) = (Leaves(rng.choose(1, &GREENS)), 5.0 + 1.5 * rng.sample(2));
    b.add(Cone(0.55), Rough(0x504438), [span(0.0, 0.2), span(0.0, 0.2), [0.0, height]]);
    for clump in 0..12 {
        let [x, y, z, size] = [10, 30, 50, 70].map(|base| 2.0 * rng.sample(base + clump) - 1.0);
        let (spread, radius) = (1.7 - 0.8 * z.abs(), 1.25 + 0.35 * size);
        let z_range = span(height + 1.8 * z, 0.85 * radius);
        b.add(Foliage, green, [span(x * spread, radius), span(y * spread, radius), z_range]);
    }
}

fn add_post(b: &mut StreetBuilder, radius: f32, top: f32) {
    b.add(Cone(0.7), STEEL, [span(0.0, radius), span(0.0, radius), [0.0, top]]);
}

pub fn add_lamp(b: &mut StreetBuilder) {
    add_post(b, 0.1, 7.0);
    b.add(Block(0.03), STEEL, [span(0.0, 0.04), [0.0, 1.5], [7.05, 7.13]]).rotate_x(9.0);
    b.add(Block(0.06), STEEL, [span(0.0, 0.15), [1.3, 2.1], [7.13, 7.29]]);
}

pub fn add_sign(b: &mut StreetBuilder, rng: ObjectRng) {
    add_post(b, 0.05, 3.0);
    b.label = StreetLabel::Sign.into();
    let face =
        rng.choose(1, &[Sign(0xc02828, 0xf0f0f0, 0x202020), Sign(0xf0f0f0, 0x2050a8, 0xf0f0f0)]);
    let shape = rng.choose(2, &[Cone(1.0), Cone(1.0), Block(0.0)]);
    b.add(shape, face, [span(0.0, 0.36), span(0.07, 0.36), span(2.75, 0.012)]).rotate_x(90.0);
}
