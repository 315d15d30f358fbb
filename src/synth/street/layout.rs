//! Street layout at a given time. Moving objects have separate lanes or bounded separations, so
//! they never collide.

use super::{
    StreetLabel::{Cyclist, Pedestrian, Pole, Road, Sidewalk, Vegetation, Vehicle},
    StreetScene, people, roadside, vehicles,
};
use crate::synth::pattern::{choose_item, hash_to_unit};

/// x coordinate of each lane's centre. The camera's lane is at 0.
const OVERTAKING_X: f32 = -3.2;
const ONCOMING_X: f32 = -6.4;
const CYCLE_LANE_X: f32 = 2.2;
/// x coordinate of the road's centre, and the distance from it to each kerb.
const ROAD_CENTRE_X: f32 = -2.6;
const HALF_WIDTH: f32 = 7.5;
/// Generated y range relative to the camera, in metres. Objects behind it still cast shadows.
const Y_RANGE: [f64; 2] = [-30.0, 330.0];
/// Number of objects after which the appearances in a row repeat.
const ROW_PERIOD: f64 = 64.0;

/// Stateless seeded random numbers that determine one object's appearance.
#[derive(Clone, Copy)]
pub struct ObjectRng(i32);

impl ObjectRng {
    /// The element of `choices` that [`Self::sample`] selects.
    pub fn choose<T: Copy>(self, index: i32, choices: &[T]) -> T {
        choose_item(choices, self.sample(index))
    }

    /// A value in [0, 1), determined by the seed and `index`.
    pub fn sample(self, index: i32) -> f32 {
        hash_to_unit(self.0, index + 1)
    }
}

/// The y coordinate and generator of each object in a row at `start + k * spacing`.
fn generate_row(seed: i32, spacing: f64, start: f64) -> impl Iterator<Item = (f32, ObjectRng)> {
    let [first, last] = Y_RANGE.map(|end| ((end - start) / spacing).ceil() as i64);
    (first..last).map(move |index| {
        let index = index as f64;
        let rng = ObjectRng(seed * 100 + index.rem_euclid(ROW_PERIOD) as i32);
        ((start + index * spacing) as f32, rng)
    })
}

/// Builds the street at time `seconds`, when the camera has travelled `distance` metres.
pub fn build_street(seconds: f64, distance: f64) -> StreetScene {
    let mut scene = StreetScene::empty();
    for (y, _) in generate_row(0, f64::from(roadside::SECTION_LENGTH), -distance) {
        scene.add_object(Road, [0.0, y, 0.0], roadside::add_road);
    }
    for side in [1, -1] {
        add_roadside(&mut scene, side, seconds, distance);
    }
    add_traffic(&mut scene, seconds, distance);
    scene
}

/// Adds the roadside objects: on the right for `side` 1, on the left for -1.
fn add_roadside(scene: &mut StreetScene, side: i32, seconds: f64, distance: f64) {
    let from_kerb = |offset: f32| ROAD_CENTRE_X + side as f32 * (HALF_WIDTH + offset);
    let (to_road, with_traffic) = if side > 0 { (90.0, 0.0) } else { (-90.0, 180.0) };
    let row = |seed: i32, spacing, start: f64| {
        generate_row(side * seed, spacing, start + f64::from(side - 1) * 3.5 - distance)
    };
    for (y, rng) in row(1, f64::from(roadside::PLOT_WIDTH), 0.0) {
        scene.add_object(Sidewalk, [from_kerb(0.0), y, to_road], |b| roadside::add_plot(b, rng));
    }
    for (y, rng) in row(2, 15.0, 8.0).filter(|(_, rng)| rng.sample(0) < 0.6) {
        scene.add_object(Vegetation, [from_kerb(0.8), y, 0.0], |b| roadside::add_tree(b, rng));
    }
    for (y, _) in row(3, 30.0, 18.0) {
        scene.add_object(Pole, [from_kerb(0.45), y, to_road], roadside::add_lamp);
    }
    for (y, rng) in row(4, 30.0, 14.0) {
        scene.add_object(Pole, [from_kerb(0.4), y, 180.0], |b| roadside::add_sign(b, rng));
    }
    for (y, rng) in row(5, 6.0, 9.0).filter(|(_, rng)| rng.sample(0) < 0.5) {
        let pose = [from_kerb(-1.05), y + rng.sample(9), with_traffic];
        scene.add_object(Vehicle, pose, |b| vehicles::add_car(b, rng));
    }
    for (seed, offset, speed, heading) in [(6, 1.6, 1.3, 0.0), (7, 2.4, -1.5, 180.0)] {
        for (y, rng) in row(seed, 37.0, speed * seconds + 15.0 * f64::from(offset)) {
            let pose = [from_kerb(offset), y, heading];
            scene.add_object(Pedestrian, pose, |b| people::add_pedestrian(b, rng, seconds));
        }
    }
}

fn add_traffic(scene: &mut StreetScene, seconds: f64, distance: f64) {
    // Two cars in the camera's lane, whose distances from the camera oscillate.
    for (seed, gap, rate) in [(1001, 18.0, -0.4), (1002, 42.0, 0.3)] {
        let y = (gap + 7.0 * (rate * seconds).sin()) as f32;
        scene.add_object(Vehicle, [0.1, y, 0.0], |b| vehicles::add_car(b, ObjectRng(seed)));
    }
    for (seed, x, speed, spacing, start, heading) in
        [(11, OVERTAKING_X, 12.5, 55.0, 8.5, 0.0), (12, ONCOMING_X, -11.0, 34.0, 26.0, 180.0)]
    {
        for (y, rng) in generate_row(seed, spacing, start + speed * seconds - distance) {
            scene.add_object(Vehicle, [x, y, heading], |b| vehicles::add_car(b, rng));
        }
    }
    for (y, rng) in generate_row(13, 70.0, 26.0 + 5.0 * seconds - distance) {
        scene.add_object(Cyclist, [CYCLE_LANE_X, y, 0.0], |b| people::add_cyclist(b, rng, seconds));
    }
}
